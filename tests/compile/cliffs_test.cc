// Sweeps one parameter of an operator at a time. A small step in it must not make a large one in the cycles.

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>

#include "core/formats/tflite/builder.h"
#include "tests/compile/compiling.h"

namespace carina {
namespace {

using tflite::ModelBuilder;

// The models of a sweep differ in one parameter, and little in the work that they have to do.
struct Sweep {
  const char* name;
  std::vector<int64_t> parameters;
  std::function<int(ModelBuilder& b, int64_t p)> add;
};

tflite::WindowSpec Dilated(int64_t height, int64_t width, int64_t dilation, int64_t stride = 1) {
  return {height, width, stride, stride, tflite::kSame, tflite::kNoActivation, dilation, dilation};
}

int Mean(ModelBuilder& b, const ModelBuilder::Shape& shape, const std::vector<int64_t>& axes) {
  return b.Reduce("MEAN", b.Input(shape), axes);
}

int PoolOfTiles(ModelBuilder& b, const char* type, int64_t side) {
  return b.Pool(type, b.Input({1, 96, 96, 16}), {side, side, side, side});
}

std::vector<Sweep> Sweeps() {
  using B = ModelBuilder;
  const std::vector<int64_t> dilations = {2, 3, 6, 8, 9, 12, 13, 18, 32}, doublings = {2, 4, 8, 16, 32, 64, 128, 256};
  const std::vector<int64_t> lengths = {8, 64, 256, 1024, 4096, 32768, 65536}, tiles = {2, 3, 4, 8, 16, 32};
  return {
      {"dilation", dilations, [](B& b, int64_t p) { return b.Conv(b.Input({1, 33, 33, 32}), 32, Dilated(3, 3, p)); }},
      {"depthwise dilation", dilations,
       [](B& b, int64_t p) { return b.Depthwise(b.Input({1, 33, 33, 32}), Dilated(3, 3, p)); }},
      {"dilation with a stride",
       {2, 3, 4, 9, 13, 18},
       [](B& b, int64_t p) { return b.Conv(b.Input({1, 48, 48, 16}), 32, Dilated(3, 3, p, 2)); }},
      {"dilation along a row", doublings,
       [](B& b, int64_t p) { return b.Conv(b.Input({1, 1, 400, 32}), 32, Dilated(1, 3, p)); }},
      {"dilation along a column", doublings,
       [](B& b, int64_t p) { return b.Conv(b.Input({1, 400, 1, 32}), 32, Dilated(3, 1, p)); }},
      {"stride", {2, 3, 4, 5}, [](B& b, int64_t p) { return b.Conv(b.Input({1, 120, 120, 16}), 32, {3, 3, p, p}); }},
      {"depthwise stride",
       {2, 3, 4, 5},
       [](B& b, int64_t p) { return b.Depthwise(b.Input({1, 120, 120, 16}), {5, 5, p, p}); }},
      {"kernel width", {63, 64, 65}, [](B& b, int64_t p) { return b.Conv(b.Input({1, 1, 2000, 1}), 16, {1, p}); }},
      {"kernel height", {63, 64, 65}, [](B& b, int64_t p) { return b.Conv(b.Input({1, 2000, 1, 1}), 16, {p, 1}); }},
      {"maximum of tiles", tiles, [](B& b, int64_t p) { return PoolOfTiles(b, "MAX_POOL_2D", p); }},
      {"average of tiles", tiles, [](B& b, int64_t p) { return PoolOfTiles(b, "AVERAGE_POOL_2D", p); }},
      {"pool size",
       {3, 5, 9, 17},
       [](B& b, int64_t p) { return b.Pool("MAX_POOL_2D", b.Input({1, 20, 20, 64}), {p, p}); }},
      {"depth of a mean", {1, 2, 3, 8, 64}, [](B& b, int64_t p) { return Mean(b, {1, 256, 400 / p, p}, {1, 2}); }},
      {"size of a mean", {128, 163, 164, 256}, [](B& b, int64_t p) { return Mean(b, {p, 400}, {0, 1}); }},
      {"mean of rows", lengths, [](B& b, int64_t p) { return Mean(b, {65536 / p, p}, {1}); }},
      {"mean of columns", {1, 2, 8, 64, 4096}, [](B& b, int64_t p) { return Mean(b, {65536 / p, p}, {0}); }},
      {"maximum of rows",
       {64, 1024, 32768, 65536},
       [](B& b, int64_t p) { return b.Reduce("REDUCE_MAX", b.Input({65536 / p, p}), {1}); }},
      {"transpose",
       {2, 3, 4, 8, 16, 64, 1024, 8192},
       [](B& b, int64_t p) { return b.Transpose(b.Input({32768 / p, p}), {1, 0}); }},
  };
}

TEST(Cliffs, NeighbouringParametersTakeLikeCycles) {
  // Where the hardware's own form ends, the next best can take a few times as long. A cliff is tens of times.
  constexpr double kMostStep = 3.5;
  for (const char* accelerator : {"ethos-u55-128", "ethos-u65-256", "ethos-u85-256"}) {
    for (const Sweep& sweep : Sweeps()) {
      double before = 0;
      for (const int64_t parameter : sweep.parameters) {
        SCOPED_TRACE(testing::Message() << sweep.name << ' ' << parameter << " on " << accelerator);
        ModelBuilder b;
        const Report report = Try(b.Finish({sweep.add(b, parameter)}), OptionsFor(accelerator)).report;
        ASSERT_EQ(report.npu_runs, 1);
        const auto cycles = static_cast<double>(report.cycles);
        if (before > 0) {
          EXPECT_LE(std::max(cycles / before, before / cycles), kMostStep);
        }
        before = cycles;
      }
    }
  }
}

TEST(Cliffs, TheFormsThatAvoidThemAreExact) {
  for (const Sweep& sweep : Sweeps()) {
    SCOPED_TRACE(sweep.name);
    ModelBuilder b;
    Sound(b.Finish({sweep.add(b, sweep.parameters[sweep.parameters.size() - 2])}), OptionsFor("ethos-u55-128"));
  }
}

}  // namespace
}  // namespace carina
