#include "client/cli/options.h"
#include "client/cli/verb.h"
#include "client/display/summary.h"
#include "client/display/terminal.h"
#include "core/os/files.h"
#include "proto/convert/text.h"

namespace carina::client {
namespace {

class CompileVerb : public Verb {
 public:
  void Declare(Flags& flags) override {
    flags.Text("MODEL", "FILE", model_path_, "A .tflite or .tosa file");
    flags.Text("-o,--output", "FILE", output_path_, "The compiled model: .tflite, or .npz for the raw format");
    target_.Declare(flags);
    flags.Text("--report", "FILE", report_path_, "Write the report as JSON");
    gates_.Declare(flags);
    flags.Switch("--json", json_, "Print the report as JSON instead of the summary");
    flags.Switch("--layers", layers_, "Print a row for each layer");
    flags.Switch("-q,--quiet", quiet_, "Print only warnings and errors");
    server_.Declare(flags);
    flags.Text("--dump-ir", "DIR", dump_folder_, "Write the program after each pass; in process only");
  }

  int Run() override {
    CheckUsage();
    const v1::CompileOptions options = target_.Options(output_path_);
    const MappedFile model(model_path_);
    const Compilation result =
        server_.Connect()->Compile(server_.RequestFor(model.bytes(), model_path_), options, MakeObserver());

    const std::vector<std::string> misses = gates_.Misses(result.report);
    const std::string json = json_ || !report_path_.empty() ? ToJson(result.report, true) : "";
    std::vector<OutputFile> files;
    if (!report_path_.empty()) files.push_back({report_path_, json});
    if (!output_path_.empty() && misses.empty()) files.push_back({output_path_, result.artifact});
    WriteFiles(files);

    if (json_) fmt::print("{}", json);
    if (!json_ && layers_) fmt::print("{}\n", LayerTableOf(result.report));
    if (!json_ && !quiet_) fmt::print("{}", SummaryOf(result.report));
    std::fflush(stdout);
    for (const std::string& miss : misses) PrintError(miss);
    return misses.empty() ? 0 : kGateStatus;
  }

 private:
  void CheckUsage() const {
    if (output_path_.empty() && report_path_.empty() && !json_ && !layers_ && !gates_.any()) {
      throw UsageError("say where the compiled model goes, with -o FILE");
    }
    if (!dump_folder_.empty() && server_.is_remote()) throw UsageError("--dump-ir does not work with a server");
    CheckDistinct({model_path_}, {output_path_, report_path_});
  }

  Observer MakeObserver() {
    Observer observer;
    observer.on_progress = [this](const v1::Progress& progress) { PrintProgress(progress, quiet_); };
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

  std::string model_path_, output_path_, report_path_, dump_folder_;
  bool json_ = false, layers_ = false, quiet_ = false;
  int dumps_ = 0;
  TargetFlags target_;
  ServerFlags server_;
  Gates gates_;
};

const VerbEntry& kCompileVerb =
    RegisterVerb<CompileVerb>("compile", "Compile a model for an NPU",
                              "  carina compile model.tflite -o model_npu.tflite --accelerator-config ethos-u55-128\n"
                              "  carina compile model.tflite -o model_npu.tflite --board openmv-hp --max-latency 5ms\n"
                              "  carina compile model.tosa -o model.npz -a u85-256 --arena-cache-size 256KiB\n");

}  // namespace
}  // namespace carina::client
