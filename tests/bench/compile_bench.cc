// Times whole processes, from start to exit, and their peak memory; optionally beside a peer with Vela's command line.

#include <algorithm>
#include <map>

#include "client/display/table.h"
#include "client/library/compiler.h"
#include "core/config/quantity.h"
#include "core/formats/tflite/example.h"
#include "os/files.h"
#include "os/flags.h"
#include "tests/bench/measure.h"
#include "tests/programs/process.h"

namespace carina::test {
namespace {

constexpr const char* kAccelerators[] = {"ethos-u55-128", "ethos-u65-512", "ethos-u85-256"};

class CompileBench {
 public:
  void Declare(Flags& flags) {
    flags.Text("--models", "DIR", folder_, "Every .tflite file below it (default: the example network)");
    flags.Text("--only", "REGEX", only_, "Only the networks whose name has a match");
    flags.Text("--peer", "PROGRAM", peer_, "A compiler with Vela's command line, to run in turn with ours");
    flags.Count("--runs", runs_, 1, 1000, "Of each compilation, of which the quickest counts (default: 3)");
    flags.Text("--threads", "N", threads_, "Ours (default: one for each core)");
  }

  void Run() {
    for (const auto& [name, path] : Models()) {
      for (const char* accelerator : kAccelerators) Compare(name, path, accelerator);
    }
    fmt::print("{}\n{}", table_.ToText(), TimeByPass().ToText());
    if (speed_ups_.empty()) return;
    fmt::print(
        "\nOver {} pairs, by geometric mean: {:.1f} times as fast (at least {:.1f}), in {:.2f} of the memory (at most "
        "{:.2f})\n",
        speed_ups_.size(), GeometricMean(speed_ups_), std::ranges::min(speed_ups_), GeometricMean(memory_shares_),
        std::ranges::max(memory_shares_));
  }

 private:
  std::map<std::string, std::string> Models() const {
    if (folder_.empty()) WriteFile(scratch_ / "example.tflite", TextOf(ExampleNetwork()));
    return FindModels(folder_.empty() ? scratch_.path().string() : folder_, only_);
  }

  void Compare(const std::string& name, const std::string& path, const std::string& accelerator) {
    Cost ours;
    Cost theirs;
    for (int run = 0; run < runs_; ++run) {
      Measure(
          {CARINA_PROGRAM, "compile", path, "-a", accelerator, "--threads", threads_, "-o", scratch_ / "out.tflite"},
          ours);
      if (peer_.empty()) continue;
      Measure({peer_, path, "--accelerator-config", accelerator, "--output-dir", scratch_ / "peer"}, theirs);
    }
    if (!ours.failed) compiled_.emplace_back(path, accelerator);
    const auto time = [](const Cost& cost) { return cost.failed ? "failed" : FormatSeconds(cost.seconds); };
    client::Table::Row row = {name, accelerator, time(ours), FormatBytes(ours.peak_bytes)};
    if (!peer_.empty()) row.insert(row.end(), {time(theirs), FormatBytes(theirs.peak_bytes)});
    if (!peer_.empty() && !ours.failed && !theirs.failed) {
      speed_ups_.push_back(theirs.seconds / ours.seconds);
      memory_shares_.push_back(static_cast<double>(ours.peak_bytes) / static_cast<double>(theirs.peak_bytes));
      row.push_back(fmt::format("{:.1f}x", speed_ups_.back()));
    }
    table_.Add(row);
  }

  // Of all the compilations together, once more in this process and on one thread.
  client::Table TimeByPass() const {
    std::map<std::string, double> seconds;
    double total = 0;
    const auto add = [&](const v1::Progress& progress) {
      for (const v1::Pass& pass : progress.passes()) {
        seconds[pass.name()] += pass.milliseconds() / 1000;
        total += pass.milliseconds() / 1000;
      }
    };
    for (const auto& [path, accelerator] : compiled_) {
      v1::CompileOptions options;
      options.set_accelerator(accelerator);
      client::MakeLocalCompiler(1)->Compile({.model = MappedFile(path).bytes()}, options, {.on_progress = add});
    }
    client::Table table({"Pass", ">Time", ">Share"});
    for (const auto& [name, time] : seconds)
      table.Add({name, FormatSeconds(time), fmt::format("{:.1f}%", 100 * time / total)});
    return table;
  }

  std::string folder_, only_, peer_, threads_ = "0";
  int runs_ = 3;
  TempFolder scratch_;
  client::Table table_{{"Network", "Accelerator", ">Time", ">Memory", ">Peer's time", ">Peer's memory", ">Speed-up"}};
  std::vector<std::pair<std::string, std::string>> compiled_;  // A model's path, and an accelerator.
  std::vector<double> speed_ups_, memory_shares_;
};

}  // namespace
}  // namespace carina::test

int main(int argc, char** argv) try {
  unsetenv("CARINA_SERVER");
  carina::test::CompileBench bench;
  carina::Flags flags;
  bench.Declare(flags);
  if (flags.Parse("./dev bench compile", "Times whole compilations", "", {argv + 1, argv + argc})) bench.Run();
} catch (const std::exception& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
