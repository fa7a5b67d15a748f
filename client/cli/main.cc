#include "client/cli/options.h"
#include "client/cli/verb.h"
#include "client/display/terminal.h"
#include "core/config/spelling.h"
#include "proto/convert/status.h"
#include "proto/convert/text.h"

namespace carina::client {
namespace {

void PrintVerbs(std::FILE* stream) {
  fmt::print(stream, "Carina compiles neural networks for Arm Ethos-U NPUs.\nUsage: carina VERB [OPTIONS]\n\nVerbs:\n");
  for (const VerbEntry* verb : Verbs()) fmt::print(stream, "  {:<12}{}\n", verb->name, verb->summary);
  fmt::print(stream,
             "\nExample:\n  carina compile model.tflite -o model_npu.tflite --accelerator-config ethos-u55-128\n\n"
             "'carina VERB --help' shows the options of a verb.\n");
}

int RunVerb(std::string_view name, std::span<char* const> arguments) {
  std::vector<std::string> names;
  for (const VerbEntry* entry : Verbs()) {
    names.push_back(entry->name);
    if (entry->name != name) continue;
    const std::unique_ptr<Verb> verb = entry->make();
    Flags flags;
    verb->Declare(flags);
    if (!flags.Parse("carina " + entry->name, entry->summary, entry->examples, arguments)) return 0;
    const int status = verb->Run();
    FinishStandardOutput();
    return status;
  }
  throw UsageError("unknown verb '{}'; {}", name, DidYouMean(name, names));
}

// Ctrl-C needs no handler: files appear whole or not at all, and a server cancels the job of a closed connection.
int Main(std::span<char* const> arguments) {
  if (arguments.empty()) {
    PrintVerbs(stderr);
    return kUsageStatus;
  }
  const std::string_view first = arguments[0];
  try {
    if (first == "--version") {
      fmt::print("carina {}\n", Version());
    } else if (first == "--help" || first == "-h" || first == "help") {
      PrintVerbs(stdout);
    } else {
      return RunVerb(first, arguments.subspan(1));
    }
    return 0;
  } catch (const UsageError& error) {
    PrintError(error.what());
    return kUsageStatus;
  } catch (const std::exception&) {
    const StatusError error = CurrentStatus();
    PrintError(error.what());
    return ExitStatusOf(error.code());
  }
}

}  // namespace
}  // namespace carina::client

int main(int argc, char** argv) { return carina::client::Main({argv + 1, argv + argc}); }
