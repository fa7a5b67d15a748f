#include <algorithm>
#include <boost/algorithm/string/split.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <set>

#include "carina/v1/verdicts.pb.h"
#include "client/cli/gates.h"
#include "client/cli/options.h"
#include "client/cli/verb.h"
#include "client/display/terminal.h"
#include "client/display/verdicts.h"
#include "client/library/model_file.h"
#include "core/config/board.h"
#include "core/config/config.h"
#include "core/config/quantity.h"
#include "core/config/spelling.h"
#include "core/formats/tosa/model.h"
#include "os/files.h"
#include "proto/convert/report.h"
#include "proto/convert/targets.h"
#include "proto/convert/text.h"

namespace carina::client {
namespace {

std::vector<std::string> SplitAtCommas(const std::string& text) {
  std::vector<std::string> items;
  boost::split(items, text, [](char letter) { return letter == ','; });
  for (std::string& item : items) boost::trim(item);
  return items;
}

// The fewest MACs, then the simplest family, then the least SRAM.
auto SizeRank(const v1::Verdict& verdict) {
  const Accelerator& accelerator = ResolveAccelerator(verdict.job().target().accelerator());
  return std::tuple(accelerator.macs, accelerator.product, verdict.job().total_sram_bytes());
}

class SweepVerb : public Verb {
 public:
  void Declare(Flags& flags) override {
    flags.Text("MODEL", "FILE", model_path_, "A .tflite, .tosa or .onnx file");
    flags.Add({"-a,--accelerator-config", "NAME,...", "NPUs, or families such as u55 (default: all)",
               [this](const std::string& names) { AddAccelerators(names); }, true, "", NamesOf(Accelerators())});
    flags.Add({"--board", "NAME,...", "Presets or files of boards, or 'all'",
               [this](const std::string& names) { AddBoards(names); }, true, "", NamesOf(Boards())});
    flags.Add({"--arena-cache-size", "BYTES,...", "SRAM budgets to try on each (default: what --max-sram leaves)",
               [this](const std::string& sizes) { AddBudgets(sizes); }, true});
    target_.DeclareRest(flags);
    gates_.Declare(flags);
    flags.Switch("--json", json_, "Print JSON");
    flags.Switch("--csv", csv_, "Print CSV");
    server_.Declare(flags);
  }

  int Run() override {
    if (json_ && csv_) throw UsageError("choose one of --json and --csv");
    const ModelFile model(model_path_);
    const std::vector<v1::CompileOptions> targets = Targets(tosa::IsTosa(model.bytes()));
    const v1::Sweep sweep = Judge(server_.Connect()->Estimate(server_.RequestFor(model.bytes(), model_path_), targets));
    ThrowIfAllFailedAlike(sweep);
    std::set<std::string> warned = {""};
    for (const v1::Verdict& verdict : sweep.results()) {
      if (const std::string text = AssumptionsOf(verdict.job().target()); warned.insert(text).second)
        PrintWarning(text);
    }
    fmt::print("{}", json_ ? ToJson(sweep, true)
                           : (csv_ ? VerdictCsv(sweep.results()) : VerdictTable("Target", sweep.results())));
    if (!json_ && !csv_ && gates_.any()) {
      fmt::print("\n{}\n", sweep.smallest() < 0 ? "No target fits."
                                                : "Smallest that fits: " + sweep.results(sweep.smallest()).name());
    }
    // A target may refuse the model while another takes it, but a fault of the compiler or the server is no verdict.
    const int worst = WorstStatus(sweep.results());
    return sweep.smallest() < 0 || worst == kInternalStatus || worst == kServerStatus ? worst : 0;
  }

 private:
  void AddAccelerators(const std::string& names) {
    for (const std::string& name : SplitAtCommas(names)) {
      const size_t before = chips_.size();
      for (const Accelerator& each : Accelerators()) {
        const std::string_view family = each.name.substr(0, each.name.rfind('-'));
        if (name == "all" || SameName(name, family) || SameName("ethos-" + name, family)) {
          chips_.emplace_back().set_accelerator(std::string(each.name));
        }
      }
      if (chips_.size() == before) chips_.emplace_back().set_accelerator(std::string(ResolveAccelerator(name).name));
    }
  }

  void AddBoards(const std::string& names) {
    for (const std::string& name : names == "all" ? NamesOf(Boards()) : SplitAtCommas(names)) {
      SetBoard(name, chips_.emplace_back());
    }
  }

  void AddBudgets(const std::string& sizes) {
    for (const std::string& size : SplitAtCommas(sizes)) {
      budgets_.push_back(ParseBytes(size));
      // The commas of "262,144" and "1,5MiB" do not make a list.
      if (budgets_.back() < 1000 && size != sizes) {
        throw UsageError("'{}' is ambiguous: commas separate budgets here, as in 128KiB,1.5MiB", sizes);
      }
    }
  }

  std::vector<v1::CompileOptions> Targets(bool is_tosa) {
    if (chips_.empty()) AddAccelerators("all");
    const v1::CompileOptions common = target_.Options(is_tosa ? "model.npz" : "");
    std::vector<v1::CompileOptions> targets;
    for (v1::CompileOptions chip : chips_) {
      chip.MergeFrom(common);
      if (const std::optional<int64_t> limit = gates_.max_sram_bytes(); limit && budgets_.empty()) {
        const v1::Target board = chip.board().empty() ? v1::Target() : TargetOf(chip);
        chip.set_sram_size(board.has_sram_size_bytes() ? std::min(*limit, board.sram_size_bytes()) : *limit);
      }
      if (budgets_.empty()) targets.push_back(chip);
      for (const int64_t budget : budgets_) targets.emplace_back(chip).set_arena_cache_size(budget);
    }
    return targets;
  }

  v1::Sweep Judge(const std::vector<v1::EstimateResponse>& responses) const {
    v1::Sweep sweep;
    sweep.set_smallest(-1);
    for (const v1::EstimateResponse& response : responses) {
      const v1::CompileOptions& options = response.job().options();
      v1::Verdict& verdict = *sweep.add_results();
      verdict.set_name((options.board().empty() ? options.accelerator() : options.board()) +
                       (budgets_.size() > 1 ? " in " + FormatBytes(options.arena_cache_size()) : ""));
      *verdict.mutable_job() = response.job();
      RequireFigures(response.report(), "a sweep");
      if (response.report().npu_runs() == 0 && response.job().cpu_operator_count() > 0)
        verdict.add_misses("nothing runs on the NPU");
      for (const std::string& miss : gates_.Misses(response.report())) verdict.add_misses(miss);
      verdict.set_passed(response.job().code() == 0 && verdict.misses().empty());
      if (verdict.passed() && (sweep.smallest() < 0 || SizeRank(verdict) < SizeRank(sweep.results(sweep.smallest())))) {
        sweep.set_smallest(response.index());
      }
    }
    return sweep;
  }

  // A damaged model or configuration needs one message, not a table of them.
  static void ThrowIfAllFailedAlike(const v1::Sweep& sweep) {
    const v1::Job& first = sweep.results(0).job();
    const auto code = static_cast<Code>(first.code());
    if (code == Code::kOk || code == Code::kFailedPrecondition) return;
    const auto alike = [&](const v1::Verdict& verdict) { return verdict.job().message() == first.message(); };
    if (std::ranges::all_of(sweep.results(), alike)) throw StatusError(code, "{}", first.message());
  }

  std::string model_path_;
  std::vector<v1::CompileOptions> chips_;
  std::vector<int64_t> budgets_;
  bool json_ = false, csv_ = false;
  TargetFlags target_;
  Gates gates_;
  ServerFlags server_;
};

const VerbEntry& kSweepVerb =
    RegisterVerb<SweepVerb>("sweep", "Compare one model across NPUs, boards or SRAM budgets",
                            "  carina sweep model.tflite --max-latency 5ms --max-sram 256KiB\n"
                            "  carina sweep model.tflite --board all --csv\n"
                            "  carina sweep model.tflite -a u55-128 --arena-cache-size 128KiB,256KiB,512KiB\n");

}  // namespace
}  // namespace carina::client
