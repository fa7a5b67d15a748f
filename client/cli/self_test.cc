#include "core/self_test/self_test.h"

#include <fmt/format.h>

#include <filesystem>

#include "client/cli/options.h"
#include "client/cli/verb.h"
#include "client/display/terminal.h"
#include "os/files.h"
#include "proto/convert/targets.h"
#include "proto/convert/task.h"

namespace carina::client {
namespace {

class SelfTestVerb : public Verb {
 public:
  void Declare(Flags& flags) override {
    flags.Text("-o,--output", "DIR", folder_, "The folder for the C files");
    target_.DeclareChip(flags);
    target_.DeclareSystem(flags);
  }

  int Run() override {
    if (folder_.empty() || folder_ == kStandardOutput) throw UsageError("say where the C files go, with -o DIR");
    const v1::CompileOptions options = target_.Options();
    if (options.board().empty() && options.accelerator().empty())
      throw UsageError("say which NPU the board has, with --board or --accelerator-config");
    const v1::Target target = TargetOf(options);
    if (const std::string text = AssumptionsOf(target); !text.empty()) PrintWarning(text);

    Executor executor(1);
    const std::vector<CompiledProbe> probes = CompileProbes(OptionsOf(MakeTask(options, target)), executor);
    const std::vector<SourceFile> sources = SelfTestFiles(probes, target.system_config(), target.memory_mode());
    std::vector<OutputFile> files;
    files.reserve(sources.size());
    for (const SourceFile& source : sources)
      files.push_back({std::filesystem::path(folder_) / source.name, source.text});
    WriteFiles(files);
    fmt::print(
        "Wrote {} probes for an {} to {}.\nBuild its C files with Arm's Ethos-U driver, and run them on the board.\n",
        probes.size(), target.accelerator(), Printable(folder_));
    return 0;
  }

 private:
  std::string folder_;
  TargetFlags target_;
};

const VerbEntry& kSelfTestVerb =
    RegisterVerb<SelfTestVerb>("self-test", "Write a C program that checks a board's NPU against the simulator",
                               "  carina self-test --board himax-we2 -o self_test\n");

}  // namespace
}  // namespace carina::client
