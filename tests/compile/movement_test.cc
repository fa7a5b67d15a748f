// The passes that arrange channels and move data give the reference's results, in a fraction of the cycles.

#include <gtest/gtest.h>

#include "core/formats/tflite/builder.h"
#include "tests/compile/compiling.h"

namespace carina {
namespace {

using tflite::ElementType;
using tflite::ModelBuilder;

// The model's cycles as a share of those without the passes.
double ShareLeftBy(const std::vector<std::string>& passes, const Bytes& model, const std::string& accelerator) {
  CompileOptions options = OptionsFor(accelerator);
  const auto cycles = static_cast<double>(Sound(model, options).report.cycles);
  options.disabled_passes.assign(passes.begin(), passes.end());
  return cycles / static_cast<double>(Try(model, options).report.cycles);
}

int Shuffled(ModelBuilder& b, int map) {
  const ModelBuilder::Shape s = b[map].shape;
  return b.Reshape(b.Transpose(b.Reshape(map, {1, s[1], s[2], 2, s[3] / 2}), {0, 1, 2, 4, 3}), s);
}

int ShuffledAsPlanes(ModelBuilder& b, int map) {
  const ModelBuilder::Shape s = b[map].shape;
  const int planes = b.Reshape(b.Transpose(map, {0, 3, 1, 2}), {2, s[3] / 2, s[1] * s[2]});
  return b.Transpose(b.Reshape(b.Transpose(planes, {1, 0, 2}), {1, s[3], s[1], s[2]}), {0, 2, 3, 1});
}

// The schedule's verifier follows the gaps of so tall a map in another way.
TEST(Interleaving, AVeryTallResultIsSound) {
  ModelBuilder b;
  const Bytes model = b.Finish({b.TransposeConv(b.Input({1, 33000, 2, 4}), 2, {2, 2, 2, 2})});
  for (const char* accelerator : {"ethos-u55-128", "ethos-u65-512", "ethos-u85-256"}) {
    CompileOptions options = OptionsFor(accelerator);
    options.optimise = Optimise::kSize;
    EXPECT_EQ(Sound(model, options).report.cpu_operators.size(), 0) << accelerator;
  }
}

TEST(Channels, AShuffleBeforeAConvolutionTakesNoLayer) {
  for (const auto shuffle : {Shuffled, ShuffledAsPlanes}) {
    ModelBuilder b;
    const int alone = b.Pool("MAX_POOL_2D", b.Depthwise(shuffle(b, b.Input({1, 9, 7, 24})), {3, 3}), {2, 2});
    const Bytes model = b.Finish({b.Conv(alone, 10, {3, 1})});
    EXPECT_EQ(Sound(model, OptionsFor("ethos-u55-128")).report.layers.size(), 3);
  }
}

TEST(Channels, AResidualBranchWritesInTheOrderOfItsShortcut) {
  ModelBuilder b;
  const int x = Shuffled(b, b.Input({1, 9, 7, 24})), branch = b.Conv(x, 24, {3, 3});
  const Bytes model = b.Finish({b.Conv(b.Binary("ADD", x, branch), 8)});
  EXPECT_EQ(Sound(model, OptionsFor("ethos-u55-128")).report.layers.size(), 3);
}

TEST(Channels, UnitsThatPassHalfOfTheirChannelsOnAreMostlyArithmetic) {
  for (const ElementType type : {ElementType::kInt8, ElementType::kUint8, ElementType::kInt16}) {
    ModelBuilder b;
    int x = b.Input({1, 12, 10, 48}, type);
    for (int unit = 0; unit < 4; ++unit) {
      const int past = b.Slice(x, {0, 0, 0, 0}, {1, 12, 10, 24});
      const int through = b.Conv(b.Slice(x, {0, 0, 0, 24}, {1, 12, 10, 24}), 24);
      b[through].quantization = b[past].quantization;
      x = Shuffled(b, b.Concatenate({past, through}, 3));
    }
    const Bytes model = b.Finish({x});
    EXPECT_LT(ShareLeftBy({"channels", "mac-copies"}, model, "ethos-u55-128"), 0.25);
    EXPECT_LT(ShareLeftBy({"channels"}, model, "ethos-u55-128"), 1);
  }
}

TEST(MacCopies, TransposeAnySizeAndWidthOfElement) {
  const std::pair<ModelBuilder::Shape, std::vector<int64_t>> cases[] = {
      {{67, 93}, {1, 0}},
      {{1, 3, 41, 50}, {0, 2, 3, 1}},
      {{1, 41, 50, 3}, {0, 3, 1, 2}},
      {{2, 19, 15, 33}, {0, 3, 1, 2}},
  };
  for (const auto& [shape, order] : cases) {
    for (const ElementType type : {ElementType::kInt8, ElementType::kInt16, ElementType::kInt32}) {
      ModelBuilder b;
      const Bytes model = b.Finish({b.Transpose(b.Input(shape, type), order)});
      const double most = type == ElementType::kInt32 ? 0.6 : 0.35;
      EXPECT_LT(ShareLeftBy({"mac-copies"}, model, "ethos-u55-128"), most) << shape[1] << ' ' << NameOf(type);
      EXPECT_LE(ShareLeftBy({"mac-copies"}, model, "ethos-u85-256"), 1) << shape[1] << ' ' << NameOf(type);
    }
  }
}

TEST(MacCopies, InterleaveWhatWouldBeWrittenElementByElement) {
  ModelBuilder b;
  const int real = b.Input({30, 41, 1}), imaginary = b.Input({30, 41, 1});
  b[imaginary].quantization = b[real].quantization;
  EXPECT_LT(ShareLeftBy({"mac-copies"}, b.Finish({b.Concatenate({real, imaginary}, 2)}), "ethos-u55-128"), 0.25);
}

TEST(GroupPixels, AStemReadsPairsOfPixels) {
  for (const ElementType type : {ElementType::kInt8, ElementType::kUint8}) {
    ModelBuilder b;
    const Bytes model = b.Finish({b.Conv(b.Input({1, 48, 64, 3}, type), 16, {6, 6, 2, 2})});
    EXPECT_LT(ShareLeftBy({"group-pixels"}, model, "ethos-u55-128"), 0.7);
  }
}

TEST(GroupPixels, ADepthwiseLayerOfTwoChannelsMakesSeveralPixelsAtOnce) {
  ModelBuilder b;
  const Bytes model = b.Finish({b.Depthwise(b.Input({1, 32, 128, 2}), {3, 3})});
  EXPECT_LT(ShareLeftBy({"group-pixels"}, model, "ethos-u55-128"), 0.5);
}

// Gives the newest layer weights of zero, but where `is_live` holds for their index.
void KeepWeights(ModelBuilder& b, bool (*is_live)(int64_t index)) {
  tflite::Tensor weights = b[b.subgraph().operators.back().inputs[1]];
  std::vector<int64_t> values;
  for (const uint8_t byte : weights.data) values.push_back(is_live(std::ssize(values)) ? byte : 0);
  weights.name.clear();
  const int kept = b.Constant(weights, values);
  b.subgraph().operators.back().inputs[1] = kept;
}

// The depth of the first layer, which has 32 channels of which 7 vary, when a kernel of this side reads them.
int64_t DepthBefore(int64_t side, bool reads_all) {
  ModelBuilder b;
  const int inner = b.Conv(b.Input({1, 6, 5, 4}), 32);
  KeepWeights(b, [](int64_t index) { return index / 4 % 5 == 0; });
  const int result = b.Conv(b.Depthwise(inner, {1, 1}), 8, {side, side});
  if (!reads_all) KeepWeights(b, [](int64_t index) { return index % 2 == 0; });
  return Sound(b.Finish({result}), OptionsFor("ethos-u55-128")).report.layers.front().output_shape.back();
}

TEST(DeadChannels, ConstantOnesGoIntoTheBiasesOfTheirReader) { EXPECT_EQ(DepthBefore(1, true), 8); }

TEST(DeadChannels, ConstantOnesStayBeforePadding) { EXPECT_EQ(DepthBefore(3, true), 32); }

TEST(DeadChannels, UnreadOnesGo) { EXPECT_EQ(DepthBefore(3, false), 16); }

}  // namespace
}  // namespace carina
