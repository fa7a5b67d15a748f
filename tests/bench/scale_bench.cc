// How time and memory grow: whole compilations of generated models, each beside one ten times its size.

#include <sys/wait.h>
#include <unistd.h>

#include "client/display/table.h"
#include "core/config/quantity.h"
#include "core/formats/tflite/builder.h"
#include "os/files.h"
#include "os/flags.h"
#include "tests/bench/measure.h"
#include "tests/programs/process.h"

namespace carina::test {
namespace {

using tflite::ModelBuilder;

struct Series {
  const char* name;
  int size;  // Of the smaller model.
  Bytes (*make)(int size);
};

template <typename Step>
Bytes Chain(const ModelBuilder::Shape& input, int steps, Step step) {
  ModelBuilder b;
  int x = b.Input(input);
  for (int k = 0; k < steps; ++k) x = step(b, x);
  return b.Finish({x});
}

Bytes Convolutions(int operators) {
  return Chain({1, 16, 16, 16}, operators, [](ModelBuilder& b, int x) { return b.Conv(x, 16, {3, 3}); });
}

Bytes ResidualBlocks(int operators) {
  return Chain({1, 16, 16, 16}, operators / 5, [](ModelBuilder& b, int x) {
    return b.Binary("ADD", x, b.Conv(b.Unary("TANH", b.Depthwise(b.Conv(x, 48), {3, 3})), 16));
  });
}

Bytes CpuAndNpuInTurn(int operators) {
  return Chain({1, 16, 16, 16}, operators / 2, [](ModelBuilder& b, int x) {
    const int result = b.Add("CUSTOM", {b.Conv(x, 16)}, b.Like(tflite::ElementType::kInt8, b[x].shape));
    b.subgraph().operators.back().custom_code = "Unknown";
    return result;
  });
}

// Only legalisation finds that no NPU compares int64 data.
int RefusedLate(ModelBuilder& b, int wide) {
  return b.Add("CAST", {wide}, {.type = ElementType::kBool, .shape = b[wide].shape});
}

Bytes FallingBackInTurn(int operators) {
  ModelBuilder b;
  const int floor = b.Input({1, 16}, ElementType::kInt32);
  int x = b.Input({1, 16}, ElementType::kInt32);
  for (int k = 0; k < operators; ++k) {
    const int wide = b.Add("CAST", {b.Binary("MAXIMUM", x, floor)}, {.type = ElementType::kInt64, .shape = {1, 16}});
    x = b.Add("CAST", {RefusedLate(b, wide)}, b[floor]);
  }
  return b.Finish({x});
}

// Equal operators become one operation, so that a refusal names only the first.
Bytes FallingBackAlike(int operators) {
  ModelBuilder b;
  const int wide = b.Input({1, 16}, ElementType::kInt64);
  int x = RefusedLate(b, wide);
  for (int k = 1; k < operators; ++k) x = b.Add("LOGICAL_OR", {b.Add("CUSTOM", {x}, b[x]), RefusedLate(b, wide)}, b[x]);
  return b.Finish({x});
}

Bytes Batch(int images) {
  return Chain({images, 16, 16, 16}, 4,
               [](ModelBuilder& b, int x) { return b.Binary("ADD", x, b.Conv(b.Depthwise(x, {3, 3}), 16)); });
}

Bytes ManyFilters(int megabytes) {
  return Chain({1, 4, 4, 1000}, megabytes, [](ModelBuilder& b, int x) { return b.Conv(x, 1000); });
}

Bytes OneFilter(int megabytes) {
  return Chain({1, 10'000}, 1, [&](ModelBuilder& b, int x) { return b.FullyConnected(x, 100 * megabytes); });
}

constexpr Series kSeries[] = {{"1,000 convolutions", 1000, Convolutions},
                              {"1,000 operators in residual blocks", 1000, ResidualBlocks},
                              {"1,000 operators on CPU and NPU in turn", 1000, CpuAndNpuInTurn},
                              {"1,000 operators that fall back in turn", 1000, FallingBackInTurn},
                              {"1,000 equal operators that fall back", 1000, FallingBackAlike},
                              {"A batch of 50 in residual blocks", 50, Batch},
                              {"10 MB in filters of 1 MB", 10, ManyFilters},
                              {"10 MB in one filter", 10, OneFilter}};

// In a process of its own, so that this one stays small.
void WriteModel(const std::string& path, const Series& series, int size) {
  const pid_t child = fork();
  if (child == 0) {
    WriteFile(path, TextOf(series.make(size)));
    _exit(0);
  }
  waitpid(child, nullptr, 0);
}

void Run(int runs, const std::string& only) {
  const TempFolder folder;
  client::Table table({"Model", "Accelerator", ">Time", ">Tenfold", ">Ratio", ">Memory", ">Tenfold", ">Ratio"});
  for (const Series& series : kSeries) {
    if (std::string_view(series.name).find(only) == std::string_view::npos) continue;
    WriteModel(folder / "small", series, series.size);
    WriteModel(folder / "large", series, 10 * series.size);
    for (const char* accelerator : {"ethos-u55-128", "ethos-u85-256"}) {
      Cost small, large;
      for (int run = 0; run < runs; ++run) {
        Measure({CARINA_PROGRAM, "compile", folder / "small", "-a", accelerator, "-o", folder / "out.tflite"}, small);
        Measure({CARINA_PROGRAM, "compile", folder / "large", "-a", accelerator, "-o", folder / "out.tflite"}, large);
      }
      if (small.failed || large.failed) throw Error("'{}' does not compile for {}", series.name, accelerator);
      table.Add({series.name, accelerator, FormatSeconds(small.seconds), FormatSeconds(large.seconds),
                 fmt::format("{:.1f}", large.seconds / small.seconds), FormatBytes(small.peak_bytes),
                 FormatBytes(large.peak_bytes),
                 fmt::format("{:.1f}", static_cast<double>(large.peak_bytes) / static_cast<double>(small.peak_bytes))});
    }
  }
  fmt::print("{}", table.ToText());
}

}  // namespace
}  // namespace carina::test

int main(int argc, char** argv) try {
  unsetenv("CARINA_SERVER");
  int runs = 3;
  std::string only;
  carina::Flags flags;
  flags.Text("--only", "TEXT", only, "Take only the models whose names have this in them");
  flags.Count("--runs", runs, 1, 1000, "Of each compilation, of which the quickest counts (default: 3)");
  if (flags.Parse("./dev bench scale", "Shows how time and memory grow", "", {argv + 1, argv + argc}))
    carina::test::Run(runs, only);
} catch (const std::exception& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
