// On a U55 or U65 the NPU writes one operand of a product as a weight stream, and convolves with it.

#include <gtest/gtest.h>

#include <cmath>

#include "core/formats/tflite/builder.h"
#include "tests/compile/compiling.h"

namespace carina {
namespace {

using tflite::ElementType;
using tflite::ModelBuilder;

struct Product {
  int64_t batch, rows, length, columns;
  int64_t right_zero_point = 3;
  bool is_right_transposed = true;
  ElementType type = ElementType::kInt8;
};

Bytes ModelOf(const Product& p) {
  ModelBuilder b;
  const int left = b.Input({p.batch, p.rows, p.length}, p.type);
  const int right = b.Input(p.is_right_transposed ? ModelBuilder::Shape{p.batch, p.columns, p.length}
                                                  : ModelBuilder::Shape{p.batch, p.length, p.columns},
                            p.type);
  if (p.type == ElementType::kInt8) b[right].quantization.zero_points = {p.right_zero_point};
  // A scale at which the sums of random data seldom saturate, so that a wrong weight shows.
  tflite::Tensor result = b.Like(p.type, {p.batch, p.rows, p.columns});
  const float spread = p.type == ElementType::kInt8 ? 400 : 100'000;
  result.quantization.scales = {b[left].quantization.scales[0] * b[right].quantization.scales[0] * spread *
                                std::sqrt(static_cast<float>(p.length))};
  return b.Finish(
      {b.Add("BATCH_MATMUL", {left, right}, result, {"BatchMatMulOptions", {{"adj_y", p.is_right_transposed}}})});
}

// Checks the artifact, and gives its cycles as a share of those of the elementwise form.
double ShareOfCycles(const Product& product, const std::string& accelerator, const std::string& mode = "Shared_Sram") {
  const Bytes model = ModelOf(product);
  CompileOptions options = OptionsFor(accelerator, mode);
  const auto cycles = static_cast<double>(Sound(model, options).report.cycles);
  options.disabled_passes = {"weight-streams"};
  return cycles / static_cast<double>(Try(model, options).report.cycles);
}

TEST(WrittenWeights, AreExactAndFasterOnEveryU55AndU65) {
  for (const char* accelerator :
       {"ethos-u55-32", "ethos-u55-64", "ethos-u55-128", "ethos-u55-256", "ethos-u65-256", "ethos-u65-512"}) {
    // Whole groups and blocks; then a rest of each kind, and several streams.
    EXPECT_LT(ShareOfCycles({2, 40, 32, 32}, accelerator), 0.3) << accelerator;
    EXPECT_LT(ShareOfCycles({1, 40, 51, 147, -7, false}, accelerator), 0.3) << accelerator;
  }
}

// At this length the streams have 32 outputs, and then 1.
TEST(WrittenWeights, MayLeaveACoreWithoutChannels) {
  EXPECT_LT(ShareOfCycles({1, 40, 2000, 33}, "ethos-u65-512"), 0.5);
}

TEST(WrittenWeights, TakeAnyZeroPoint) {
  for (const int64_t zero_point : {-128, -1, 0, 126, 127})
    EXPECT_LT(ShareOfCycles({1, 40, 20, 12, zero_point}, "ethos-u55-128"), 0.5) << zero_point;
}

TEST(WrittenWeights, WorkWithDedicatedSram) {
  EXPECT_LT(ShareOfCycles({3, 30, 48, 40}, "ethos-u65-256", "Dedicated_Sram"), 0.5);
}

TEST(WrittenWeights, ServeProductsOfInt16) {
  EXPECT_LT(ShareOfCycles({.batch = 2, .rows = 40, .length = 35, .columns = 20, .type = ElementType::kInt16},
                          "ethos-u55-128"),
            0.8);
}

TEST(WrittenWeights, AreUsedAsFarAsASliceReaches) {
  EXPECT_LT(ShareOfCycles({1, 12, 4064, 9}, "ethos-u55-128"), 1);
  EXPECT_EQ(ShareOfCycles({1, 12, 4065, 9}, "ethos-u55-128"), 1);
}

TEST(WrittenWeights, AreLeftWhereTheyDoNotPay) {
  EXPECT_EQ(ShareOfCycles({1, 1, 64, 64}, "ethos-u55-128"), 1);
  EXPECT_EQ(ShareOfCycles({1, 40, 32, 32}, "ethos-u85-256"), 1);
}

}  // namespace
}  // namespace carina
