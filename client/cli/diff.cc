#include <boost/algorithm/string/trim.hpp>

#include "client/cli/compiled_file.h"
#include "client/cli/options.h"
#include "client/cli/verb.h"
#include "client/display/comparison.h"
#include "client/display/terminal.h"
#include "core/config/ini.h"
#include "core/config/quantity.h"
#include "core/formats/npz/npz.h"
#include "core/formats/tflite/file.h"
#include "os/files.h"
#include "proto/convert/compare.h"
#include "proto/convert/targets.h"
#include "proto/convert/text.h"

namespace carina::client {
namespace {

double ParsePercentage(const std::string& text) {
  const double share = ParseRatio(text);
  if (!text.ends_with('%') && share != 0) throw UsageError("write '{}' as a percentage, such as 2%", text);
  return share;
}

// Names the file in any complaint, and keeps the complaint's exit status.
template <typename Work>
auto InSide(const std::string& path, const Work& work) {
  try {
    return work();
  } catch (const Error&) {
    const StatusError error = CurrentStatus();
    throw StatusError(error.code(), "{}: {}", path, error.what());
  }
}

// One of the two files: a report, a compiled file, or else a model.
struct Side {
  explicit Side(const std::string& name) : path(name), file(name) {
    const std::string_view text = TextOf(file.bytes());
    if (boost::trim_copy(WithoutInvisibles(std::string(text.substr(0, 64)))).starts_with('{')) {
      InSide(path, [&] {
        FromJson(ValidUtf8(WithoutInvisibles(std::string(text))), report.emplace(), UnknownFields::kIgnore);
        if (!report->has_target()) throw InputError("this JSON is not a report of 'carina compile'");
      });
    } else if (tflite::IsTflite(file.bytes()) || IsNpz(file.bytes())) {
      artifact = InSide(path, [&] { return verify::LoadArtifact(file.bytes()); });
      if (!IsCompiled(*artifact)) artifact.reset();
    }
  }

  // Null unless it is a compiled file that uses an NPU.
  const Accelerator* accelerator() const { return artifact ? artifact->accelerator : nullptr; }

  std::string path;
  MappedFile file;
  std::optional<v1::Report> report;
  std::optional<verify::Artifact> artifact;  // If it is a compiled file.
};

bool NamesATarget(const v1::CompileOptions& options) {
  return !options.board().empty() || !options.accelerator().empty() || !options.config_files().empty() ||
         !options.system_config().empty() || !options.memory_mode().empty();
}

class DiffVerb : public Verb {
 public:
  void Declare(Flags& flags) override {
    flags.Text("BEFORE", "FILE", before_path_,
               "A report from --report, a compiled file of any compiler, or a model to compile");
    flags.Text("AFTER", "FILE", after_path_, "Likewise");
    flags.Value("--threshold", "PERCENT", threshold_, ParsePercentage,
                "Gate: how much cycles, latency, SRAM and flash may grow. CPU operators then may not");
    flags.Switch("--markdown", markdown_, "Print Markdown, for a pull request");
    flags.Switch("--json", json_, "Print JSON");
    target_.Declare(flags);
    server_.Declare(flags);
  }

  int Run() override {
    if (json_ && markdown_) throw UsageError("choose one of --json and --markdown");
    const Side before(before_path_), after(after_path_);
    const v1::Report old_report = ReportOf(before, after);
    const v1::Comparison comparison = Compare(old_report, ReportOf(after, before), threshold_);
    fmt::print("{}", json_ ? ToJson(comparison, true) : ComparisonText(comparison, markdown_));
    return comparison.regressed() ? kGateStatus : 0;
  }

 private:
  // What the options leave open comes from the two sides, so that like is compared with like.
  v1::Report ReportOf(const Side& side, const Side& other) const {
    if (side.report) return *side.report;
    const ByteView bytes = side.file.bytes();
    return InSide(side.path, [&] {
      const v1::CompileOptions given = target_.Options(tflite::IsTflite(bytes) ? "" : "model.npz");
      const Side& known = side.accelerator() != nullptr ? side : other;
      const v1::CompileOptions options = known.artifact ? OptionsForFile(*known.artifact, given) : given;
      if (!side.artifact) return server_.Connect()->Compile(server_.RequestFor(bytes, side.path), options).report;

      const bool takes_reports_target =
          other.report && !NamesATarget(given) && other.report->target().accelerator() == options.accelerator();
      const v1::Target target = takes_reports_target ? other.report->target() : TargetOf(options);
      v1::Report report = ReportOfFile(*side.artifact, std::ssize(bytes), target);
      if (given.board().empty()) return report;
      for (const std::string& obstacle : ObstaclesOfFile(*side.artifact, std::ssize(bytes), target))
        PrintWarning(fmt::format("{} will not run on {}: {}", side.path, given.board(), obstacle));
      return report;
    });
  }

  std::string before_path_, after_path_;
  std::optional<double> threshold_;
  bool markdown_ = false, json_ = false;
  TargetFlags target_;
  ServerFlags server_;
};

const VerbEntry& kDiffVerb = RegisterVerb<DiffVerb>("diff", "Show two reports, compiled files or models side by side",
                                                    "  carina diff main.json branch.json --threshold 2% --markdown\n"
                                                    "  carina diff old.tflite new.tflite --board openmv-hp\n"
                                                    "  carina diff model_vela.tflite model.tflite --board openmv-hp\n");

}  // namespace
}  // namespace carina::client
