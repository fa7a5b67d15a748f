#include "core/driver/middle.h"

#include <algorithm>

#include "core/graph/legalise/legalise.h"
#include "core/graph/output_unit/output_unit.h"
#include "core/graph/passes/edges.h"
#include "core/graph/passes/passes.h"
#include "core/layers/channels/dead_channels.h"
#include "core/layers/channels/fold_channels.h"
#include "core/layers/channels/group_pixels.h"
#include "core/layers/lower/lower.h"
#include "core/layers/lower/quick_copies.h"

namespace carina {
namespace {

using Refusals = std::map<int, Unsupported>;

// One try at the pipeline, with a given set of operators on the CPU. A pass goes on after a refusal, so a try finds
// many. A survey is a try that only looks for them: it merges no equal operations, since only the first of those would
// be refused, and the next one only in the next try.
class Attempt {
 public:
  Attempt(const Source& source, int subgraph, const CompileOptions& options, PassRunner& runner, bool is_survey)
      : source_(source), subgraph_(subgraph), options_(options), runner_(runner), is_survey_(is_survey) {}

  // Returns the operators that must go to the CPU for the next try; none if this one succeeded.
  Refusals Run(const ImportOptions& import_options) {
    OnGraph("import", [&] {
      imported_ = source_.Import(subgraph_, import_options);
      return fmt::format("{} operators became {} operations", source_.operator_count(subgraph_),
                         graph().operations.size());
    });
    if (subgraph_ == 0 && !source_.module().is_translated &&
        (options_.input_layout == EdgeLayout::kNchw || options_.output_layout == EdgeLayout::kNchw)) {
      OnGraph("edge-layouts", [&] { return ConvertEdges(); });
    }
    Rewrite("simplify", SinkRules());
    Rewrite("tables", TableRules(simplifies()));
    Rewrite("fuse", FuseRules(simplifies()));
    // No pass may look at the budget or at what to optimise. Those only pick among the schedules of one program.
    const Prices prices(options_.target);
    OnGraph("dead-channels", [&] { return fmt::format("{} dropped", DropDeadChannels(graph())); });
    OnGraph("channels", [&] { return fmt::format("{} values remade", FoldChannelOrders(graph(), prices)); });
    Rewrite("fill-array", FillArrayRules());
    OnGraph("group-pixels", [&] { return fmt::format("{} convolutions", GroupPixels(graph(), prices)); });
    Rewrite("activations", ActivationRules());
    Rewrite("output-unit", OutputUnitRules(options_.target.mode != MemoryMode::kDedicatedSram));
    Rewrite("split-windows", SplitWindowRules());
    Rewrite("legalise", LegaliseRules(simplifies(), runner_.IsEnabled("weight-streams")));
    if (!refusals_.empty()) return refusals_;
    OnGraph("order", [&] { return std::string(OrderOperations(graph()) ? "reordered" : ""); });
    OnProgram("lower", [&] {
      result_.program = Lower(graph(), *options_.target.accelerator, source_.has_cpu(), refusals_,
                              runner_.IsEnabled("mac-copies") ? &prices : nullptr);
      return fmt::format("{} steps", result_.program.steps.size());
    });
    if (refusals_.empty()) {
      OnProgram("quick-copies", [&] {
        return fmt::format("{} copies became max pools", CopyByMaxPools(result_.program, *options_.target.accelerator));
      });
    }
    if (refusals_.empty() && FeaturesOf(*options_.target.accelerator).chains) {
      OnProgram("chain", [&] { return fmt::format("{} layers joined", FormChains(result_.program, options_.target)); });
    }
    return refusals_;
  }

  // After the try that succeeded.
  LoweredSubgraph Finish() {
    for (std::string& note : imported_.notes) runner_.Diagnose(Severity::kNote, std::move(note));
    for (std::string& warning : imported_.warnings) runner_.Diagnose(Severity::kWarning, std::move(warning));
    for (const Operation& operation : graph().operations) {
      const auto* host = std::get_if<Host>(&operation.op);
      if (host == nullptr || !source_.has_cpu()) continue;
      OperatorNote& note = result_.cpu_operators.emplace_back(source_.Describe(subgraph_, host->source_operator));
      note.reason = host->reason;
      note.remedy = host->remedy;
      if (!std::ranges::binary_search(imported_.covered_by_warning, host->source_operator))
        runner_.Diagnose(Severity::kWarning, Sentence(note, "stays on the CPU"));
    }
    result_.inexact_operators = std::move(imported_.inexact);
    for (const OperatorNote& note : result_.inexact_operators)
      runner_.Diagnose(Severity::kWarning, Sentence(note, "is inexact"));
    return std::move(result_);
  }

 private:
  Graph& graph() { return imported_.graph; }
  // The later passes simplify what they build, so they must know.
  bool simplifies() const { return runner_.IsEnabled("simplify"); }

  static std::string Sentence(const OperatorNote& note, std::string_view what) {
    return fmt::format("op {}{} {} '{}' {}: {}{}{}", note.index,
                       note.subgraph > 0 ? fmt::format(" of subgraph {}", note.subgraph) : "", note.type, note.name,
                       what, note.reason, note.remedy.empty() ? "" : "; ", note.remedy);
  }

  void OnGraph(std::string_view pass, const std::function<std::string()>& work) {
    const auto verified = [&] {
      std::string changes = work();
      Verify(graph());
      return changes;
    };
    runner_.Run(pass, verified, [&] { return ToString(graph()); });
  }

  void OnProgram(std::string_view pass, const std::function<std::string()>& work) {
    const auto verified = [&] {
      std::string changes = work();
      if (refusals_.empty()) Verify(result_.program);
      return changes;
    };
    runner_.Run(pass, verified, [&] { return ToString(result_.program); });
  }

  void Rewrite(std::string_view pass, const std::vector<Rule>& rules) {
    OnGraph(pass, [&] {
      RewriteResult result = ApplyRules(graph(), *options_.target.accelerator, rules, simplifies() && !is_survey_);
      refusals_.merge(result.refusals);
      return ToString(result);
    });
  }

  std::string ConvertEdges() {
    const auto ignores_layout = [&](const Host& host) {
      const std::string& type = source_.function(subgraph_).operators[host.source_operator].type;
      return type == "QUANTIZE" || type == "DEQUANTIZE" || type == "CAST";
    };
    result_.nchw_tensors = UseNchwAtEdges(graph(), options_.input_layout == EdgeLayout::kNchw,
                                          options_.output_layout == EdgeLayout::kNchw, ignores_layout);
    return fmt::format("{} tensors became NCHW", result_.nchw_tensors.size());
  }

  const Source& source_;
  int subgraph_;
  const CompileOptions& options_;
  PassRunner& runner_;
  bool is_survey_;
  Imported imported_;
  LoweredSubgraph result_;
  Refusals refusals_;
};

}  // namespace

LoweredSubgraph LowerSubgraph(const Source& source, int subgraph, const CompileOptions& options, PassRunner& runner) {
  ImportOptions import_options{.allow_inexact = options.allow_inexact,
                               .cpu_operator_types = options.cpu_operator_types,
                               .force_symmetric_weights = options.force_symmetric_weights};
  // Nearly every model needs one try or two. After those, surveys keep the number of tries from growing with the model.
  constexpr int kTriesBeforeSurveys = 2;
  for (int tries = 0;; ++tries) {
    const bool is_survey = tries >= kTriesBeforeSurveys && tries % 2 == 0;
    Attempt attempt(source, subgraph, options, runner, is_survey);
    const Refusals refusals = attempt.Run(import_options);
    if (refusals.empty() && is_survey) continue;
    if (refusals.empty()) return attempt.Finish();
    const size_t kept_before = import_options.kept.size();
    for (const auto& [index, refusal] : refusals)
      import_options.kept.emplace(index, Refusal{refusal.what(), refusal.remedy()});
    CARINA_CHECK(import_options.kept.size() > kept_before, "operator {} is refused although it is on the CPU",
                 refusals.begin()->first);
  }
}

}  // namespace carina
