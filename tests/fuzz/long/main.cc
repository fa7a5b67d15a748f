// carina-fuzz: long runs of random models.

#include <unistd.h>

#include <array>
#include <climits>
#include <csignal>
#include <map>
#include <tuple>

#include "core/formats/npz/npz.h"
#include "os/files.h"
#include "os/flags.h"
#include "tests/fuzz/models/trial.h"

namespace carina::fuzz {
namespace {

// Made before each trial, since a signal handler may not format.
std::string crash_report;

void ReportCrash(int signal) {
  std::ignore = write(STDOUT_FILENO, crash_report.data(), crash_report.size());
  std::raise(signal);
}

void ReportCrashes() {
  // The handler needs a stack of its own to report an overflow of the other.
  static std::array<char, 1 << 16> memory;
  const stack_t stack{.ss_sp = memory.data(), .ss_size = memory.size()};
  sigaltstack(&stack, nullptr);
  struct sigaction action = {};
  action.sa_handler = ReportCrash;
  action.sa_flags = SA_ONSTACK | SA_RESETHAND;
  for (const int signal : {SIGSEGV, SIGABRT, SIGFPE, SIGBUS, SIGALRM}) sigaction(signal, &action, nullptr);
}

// In the layout of the conformance cases, with the artifact and its options beside it.
void WriteCase(const std::filesystem::path& folder, const Trial& trial) {
  WriteFile(folder / "model.tflite", TextOf(trial.model));
  WriteFile(folder / "options.txt", trial.options + '\n');
  if (!trial.artifact.empty()) {
    WriteFile(folder / (IsNpz(trial.artifact) ? "artifact.npz" : "artifact.tflite"), TextOf(trial.artifact));
  }
  if (trial.inferences.empty()) return;
  // A sample starts from fresh state, as only the first inference does.
  const auto& [inputs, outputs, skipped] = trial.inferences.front();
  for (size_t k = 0; k < inputs.size(); ++k) WriteFile(folder / fmt::format("sample0.in{}.bin", k), TextOf(inputs[k]));
  for (size_t k = 0; k < outputs.size(); ++k)
    WriteFile(folder / fmt::format("sample0.out{}.bin", k), TextOf(outputs[k]));
}

int Main(std::span<char* const> arguments) {
  int first = 0, count = 1000, reductions = 10;
  bool verbose = false;
  std::string cases, failures;
  Flags flags;
  flags.Count("--seed", first, 0, INT_MAX / 2, "The first seed");
  flags.Count("--count", count, 1, INT_MAX / 2, "How many models; 1000 by default");
  flags.Count("--reduce", reductions, 0, INT_MAX, "How many failures to shrink; 10 by default");
  flags.Text("--cases", "DIR", cases, "Write every judged model as a conformance case");
  flags.Text("--failures", "DIR", failures, "Write the failures likewise");
  flags.Switch("--verbose", verbose,
               "Count what schedules use, and why models go unjudged or operators stay on the CPU");
  if (!flags.Parse("carina-fuzz", "Compile random models, and check each against the interpreter",
                   "  carina-fuzz --seed 1000 --count 100000 --failures failed\n", arguments)) {
    return 0;
  }

  ReportCrashes();
  int failed = 0, unjudged = 0;
  std::map<std::string, int> reasons;
  for (int seed = first; seed < first + count; ++seed) {
    crash_report = fmt::format("FAULT seed {} crashed or hung\n", seed);
    alarm(300);
    Recipe recipe = DrawRecipe(seed);
    Trial trial = RunTrial(recipe);
    const std::string name = fmt::format("seed{}", seed);
    for (const std::string& remark : trial.remarks) ++reasons[remark];
    if (trial.verdict == Trial::Verdict::kUnjudged) {
      ++unjudged;
      ++reasons["unjudged: " + trial.message];
      continue;
    }
    const bool is_plain_case =
        trial.has_model_edges && !trial.inferences.empty() && trial.inferences[0].skipped.empty();
    if (!cases.empty() && is_plain_case) WriteCase(std::filesystem::path(cases) / name, trial);
    if (trial.verdict == Trial::Verdict::kExact) continue;
    if (failed++ < reductions) {
      recipe = Reduce(recipe, trial.kind);
      trial = RunTrial(recipe);
    }
    fmt::print("{}", ReportFailure(recipe, trial));
    std::fflush(stdout);
    if (!failures.empty()) WriteCase(std::filesystem::path(failures) / name, trial);
  }
  for (const auto& [reason, times] : verbose ? reasons : decltype(reasons)()) fmt::print("{:6} {}\n", times, reason);
  fmt::print("{} exact, {} failed, {} unjudged\n", count - failed - unjudged, failed, unjudged);
  return failed == 0 ? 0 : 1;
}

}  // namespace
}  // namespace carina::fuzz

int main(int argc, char** argv) {
  try {
    return carina::fuzz::Main({argv + 1, argv + argc});
  } catch (const carina::Error& error) {
    fmt::print(stderr, "error: {}\n", error.what());
    return carina::kUsageStatus;
  }
}
