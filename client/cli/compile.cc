#include "client/cli/build.h"
#include "client/cli/verb.h"
#include "client/display/summary.h"
#include "client/display/terminal.h"
#include "os/files.h"
#include "proto/convert/text.h"

namespace carina::client {
namespace {

class CompileVerb : public Verb {
 public:
  void Declare(Flags& flags) override {
    build_.DeclareFiles(flags);
    build_.DeclareSettings(flags);
    flags.Switch("--json", json_, "Print the report as JSON instead of the summary");
    flags.Switch("--layers", layers_, "Print a row for each layer");
    flags.Switch("--passes", passes_, "Print each pass as it ends, with its time and its changes");
    flags.Switch("-q,--quiet", quiet_, "Print only warnings and errors");
    server_.Declare(flags);
    flags.Text("--dump-ir", "DIR", dump_folder_, "Write the program after each pass; in process only");
  }

  int Run() override {
    if (!build_.has_purpose() && !json_ && !layers_)
      throw UsageError("say where the compiled model goes, with -o FILE");
    if (!dump_folder_.empty() && server_.is_remote()) throw UsageError("--dump-ir does not work with a server");
    std::FILE* const text = StreamForText(build_.output_paths(), json_);
    const auto [report, misses] = build_.Run(*server_.Connect(), server_, v1::PRIORITY_INTERACTIVE, MakeObserver());
    if (json_) fmt::print("{}", ToJson(report, true));
    if (!json_ && layers_) fmt::print(text, "{}\n", LayerTableOf(report));
    if (!json_ && !quiet_) fmt::print(text, "{}", SummaryOf(report, text));
    std::fflush(stdout);
    for (const std::string& miss : misses) PrintError(miss);
    return misses.empty() ? 0 : kGateStatus;
  }

 private:
  Observer MakeObserver() {
    Observer observer;
    observer.on_progress = [this](const v1::Progress& progress) {
      if (passes_) PrintPasses(progress);
      PrintDiagnostics(progress, quiet_);
    };
    observer.on_queue = [this](const v1::QueueState& state) {
      if (quiet_ || state.running() || state.jobs_ahead() == 0) return;
      PrintNote(fmt::format("waiting behind {} jobs", state.jobs_ahead()));
    };
    if (dump_folder_.empty()) return observer;
    observer.on_dump = [this](std::string_view pass, std::string_view text) {
      WriteFile(fmt::format("{}/{:02}-{}.txt", dump_folder_, dumps_++, pass), text);
    };
    return observer;
  }

  std::string dump_folder_;
  bool json_ = false, layers_ = false, passes_ = false, quiet_ = false;
  int dumps_ = 0;
  Build build_;
  ServerFlags server_;
};

const VerbEntry& kCompileVerb =
    RegisterVerb<CompileVerb>("compile", "Compile a model for an NPU",
                              "  carina compile model.tflite -o model_npu.tflite --accelerator-config ethos-u55-128\n"
                              "  carina compile model.tflite -o model_npu.tflite --board openmv-hp --max-latency 5ms\n"
                              "  carina compile model.tosa -o model.npz -a u85-256 --arena-cache-size 256KiB\n");

}  // namespace
}  // namespace carina::client
