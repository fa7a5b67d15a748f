// Models that a long run once shrank a failure to. Each is tried on every accelerator.

#include <gtest/gtest.h>

#include "core/formats/tflite/builder.h"
#include "tests/fuzz/models/trial.h"

namespace carina::fuzz {
namespace {

using tflite::ModelBuilder;

void ExpectExact(const Bytes& model, const std::vector<std::string>& cpu_operator_types = {}) {
  for (const Accelerator& accelerator : Accelerators()) {
    const Trial trial = RunPlainTrial(model, accelerator, cpu_operator_types);
    EXPECT_EQ(trial.verdict, Trial::Verdict::kExact) << accelerator.name << ' ' << trial.kind << ": " << trial.message;
  }
}

TEST(Regression, CopyWhoseColumnsSkipRowsOfItsOwnBuffer) {
  ModelBuilder b;
  ExpectExact(b.Finish({b.Resize("RESIZE_NEAREST_NEIGHBOR", b.Input({2, 7, 4, 1}), 19, 10, true)}));
}

TEST(Regression, ResizeWhoseFirstBlockEndsOnAnInput) {
  ModelBuilder b;
  const int x = b.Unary("RELU", b.Input({1, 3, 8, 7}));
  ExpectExact(b.Finish({b.Resize("RESIZE_NEAREST_NEIGHBOR", x, 5, 15, true)}));
}

TEST(Regression, CopyThatBothRepeatsAndReverses) {
  ModelBuilder b;
  const int x = b.Input({1, 5, 1, 1});
  tflite::Tensor same = b[x];
  same.name.clear();
  const int reversed = b.Add("REVERSE_V2", {x, b.Ints({1})}, same);
  same.shape = {1, 5, 1, 3};
  ExpectExact(b.Finish({b.Add("TILE", {reversed, b.Ints({1, 1, 1, 3})}, same)}));
}

TEST(Regression, QuotientsThatAreShiftedPast31Bits) {
  ModelBuilder b;
  const int x = b.Input({1, 16, 16, 8}, tflite::ElementType::kUint8);
  ExpectExact(b.Finish({b.Binary("DIV", x, b.Input({1, 16, 16, 8}, tflite::ElementType::kUint8))}));
}

TEST(Regression, BorderOfATransposedPad) {
  ModelBuilder b;
  ExpectExact(b.Finish({b.Transpose(b.Pad(b.Input({1, 1, 1, 1}), {0, 1, 0, 0}, {0, 3, 1, 0}), {0, 3, 2, 1})}));
}

TEST(Regression, ViewThatTheCpuReadsFirstAndTheNpuLater) {
  ModelBuilder b;
  const int view = b.Transpose(b.Input({1, 1, 2, 3}), {0, 3, 1, 2});
  ExpectExact(b.Finish({b.Binary("ADD", view, b.Conv(view, 2))}), {"CONV_2D"});
}

TEST(Regression, PieceOfATensorThatTheCpuHasReadIsCopiedElsewhere) {
  ModelBuilder b;
  const int x = b.Input({1, 3, 1, 6});
  tflite::Tensor same = b[x];
  same.name.clear();
  same.shape = {1, 3, 1, 3};
  const int piece = b.Add("STRIDED_SLICE", {x, b.Ints({0, 0, 0, 0}), b.Ints({1, 3, 1, 6}), b.Ints({1, 1, 1, 2})}, same,
                          {"StridedSliceOptions", {}});
  const int on_cpu = b.Conv(b.Concatenate({piece, piece}, 2), 8);
  const int pooled = b.Pool("MAX_POOL_2D", piece, {3, 2});
  ExpectExact(b.Finish({b.Unary("RELU", on_cpu), pooled, b.Slice(x, {0, 0, 0, 1}, {1, 3, 1, 4})}), {"CONV_2D"});
}

TEST(Regression, OutputThatTwoRunsFillWhereBricksHaveLain) {
  ModelBuilder b;
  const int x = b.Pool("MAX_POOL_2D", b.Input({1, 1, 5, 17}), {3, 3});
  const int sum = b.Binary("ADD", x, b.Conv(b.Depthwise(b.Conv(x, 34), {3, 3}), 17));
  tflite::Tensor past = b[x];
  past.name.clear();
  past.shape = {1, 1, 10, 17};
  const int variable = b.Variable(b.Constant(past, std::vector<int64_t>(170)));
  const int early = b.Concatenate({b.Read(variable, past), x}, 2);
  b.Assign(variable, b.Slice(early, {0, 0, 5, 0}, past.shape));
  const int late = b.Binary("ADD", early, early);
  ExpectExact(b.Finish({sum, b.Concatenate({late, early}, 0)}), {"ADD"});
}

TEST(Regression, MeanOverABatchAsLargeAsTheHeight) {
  ModelBuilder b;
  ExpectExact(b.Finish({b.Reduce("MEAN", b.Input({3, 3, 1, 1}), {0})}));
}

TEST(Regression, ConvolutionThatReversesItsChannels) {
  ModelBuilder b;
  const int x = b.Conv(b.Input({1, 4, 5, 8}), 24);
  tflite::Tensor same = b[x];
  same.name.clear();
  ExpectExact(b.Finish({b.Add("REVERSE_V2", {x, b.Ints({3})}, same)}));
}

TEST(Regression, WindowsFarLargerThanTheirInput) {
  for (const char* pool : {"AVERAGE_POOL_2D", "MAX_POOL_2D"}) {
    ModelBuilder b;
    ExpectExact(b.Finish({b.Pool(pool, b.Input({1, 5, 7, 2}), {INT32_MAX, 30000})}));
  }
  ModelBuilder b;
  ExpectExact(
      b.Finish({b.Conv(b.Input({1, 5, 7, 2}), 3, {.height = 3, .width = 3, .dilation_height = (1 << 28) + 1})}));
}

}  // namespace
}  // namespace carina::fuzz
