#include <boost/algorithm/string/trim.hpp>

#include "client/cli/options.h"
#include "client/cli/verb.h"
#include "client/display/comparison.h"
#include "core/config/ini.h"
#include "core/config/quantity.h"
#include "core/formats/tflite/file.h"
#include "os/files.h"
#include "proto/convert/compare.h"
#include "proto/convert/text.h"

namespace carina::client {
namespace {

double ParsePercentage(const std::string& text) {
  const double share = ParseRatio(text);
  if (!text.ends_with('%') && share != 0) throw UsageError("write '{}' as a percentage, such as 2%", text);
  return share;
}

class DiffVerb : public Verb {
 public:
  void Declare(Flags& flags) override {
    flags.Text("BEFORE", "FILE", before_path_, "A report from --report, or a model to compile");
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
    const v1::Report before = ReportOf(before_path_);
    const v1::Comparison comparison = Compare(before, ReportOf(after_path_), threshold_);
    fmt::print("{}", json_ ? ToJson(comparison, true) : ComparisonText(comparison, markdown_));
    return comparison.regressed() ? kGateStatus : 0;
  }

 private:
  v1::Report ReportOf(const std::string& path) const {
    const MappedFile file(path);
    const std::string_view content = TextOf(file.bytes());
    try {
      if (!boost::trim_copy(WithoutInvisibles(std::string(content.substr(0, 64)))).starts_with('{')) {
        const v1::CompileOptions options = target_.Options(tflite::IsTflite(file.bytes()) ? "" : "model.npz");
        return server_.Connect()->Compile(server_.RequestFor(file.bytes(), path), options).report;
      }
      v1::Report report;
      FromJson(ValidUtf8(WithoutInvisibles(std::string(content))), report, UnknownFields::kIgnore);
      if (!report.has_target()) throw InputError("this JSON is not a report of 'carina compile'");
      return report;
    } catch (const Error&) {
      const StatusError error = CurrentStatus();
      throw StatusError(error.code(), "{}: {}", path, error.what());
    }
  }

  std::string before_path_, after_path_;
  std::optional<double> threshold_;
  bool markdown_ = false, json_ = false;
  TargetFlags target_;
  ServerFlags server_;
};

const VerbEntry& kDiffVerb = RegisterVerb<DiffVerb>("diff", "Show two reports or models side by side",
                                                    "  carina diff main.json branch.json --threshold 2% --markdown\n"
                                                    "  carina diff old.tflite new.tflite --board openmv-hp\n");

}  // namespace
}  // namespace carina::client
