#include <gtest/gtest.h>

#include "core/formats/tflite/builder.h"
#include "tests/compile/compiling.h"

namespace carina {
namespace {

// Cheap layers, each with a LEAKY_RELU, on maps of 64 KiB.
Bytes LeakyNetwork() {
  tflite::ModelBuilder b;
  int x = b.Input({1, 64, 64, 8});
  for (int layer = 0; layer < 3; ++layer) {
    x = b.Conv(x, 16);
    tflite::Tensor result = b.Like(tflite::ElementType::kInt8, b[x].shape);
    result.quantization.scales = {0.57F * b[x].scale()};
    x = b.Add("LEAKY_RELU", {x}, result, {"LeakyReluOptions", {{"alpha", 0.1}}});
  }
  return b.Finish({b.Conv(x, 4)});
}

TEST(TwoLines, RunInStripesAndBeatTheTableInLittleSram) {
  CompileOptions options = OptionsFor("ethos-u65-256", "Dedicated_Sram");
  options.sram_budget_bytes = 48 * 1024;
  const int64_t with_lines = Sound(LeakyNetwork(), options).report.cycles;
  options.disabled_passes = {"output-unit"};
  EXPECT_LT(with_lines, Sound(LeakyNetwork(), options).report.cycles * 9 / 10);
}

}  // namespace
}  // namespace carina
