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

TEST(SlopedChannels, TakeAWholePreluBeforeItsProductIsChanged) {
  tflite::ModelBuilder b;
  const int x = b.Input({1, 32, 32, 32}), slopes = b.RandomConstant({32});
  b[slopes].quantization.scales = {0.013F};
  const Bytes model = b.Finish({b.Add("PRELU", {x, slopes}, b.Like(tflite::ElementType::kInt8, b[x].shape))});
  CompileOptions options = OptionsFor("ethos-u55-128");
  const int64_t as_a_whole = Sound(model, options).report.cycles;
  options.disabled_passes = {"activations"};
  EXPECT_LT(as_a_whole, Sound(model, options).report.cycles * 2 / 3);
}

TEST(ChannelConstants, SpeedUpABatchNormalisation) {
  tflite::ModelBuilder b;
  const int scaled = b.Binary("MUL", b.Conv(b.Input({1, 32, 32, 8}), 32), b.RandomConstant({32}));
  const Bytes model = b.Finish({b.Conv(b.Binary("ADD", scaled, b.RandomConstant({32})), 8)});
  CompileOptions options = OptionsFor("ethos-u55-128");
  const int64_t with_layers = Sound(model, options).report.cycles;
  options.disabled_passes = {"output-unit"};
  // A sum with 16-bit factors alone would save a sixth.
  EXPECT_LT(with_layers, Sound(model, options).report.cycles * 2 / 3);
}

}  // namespace
}  // namespace carina
