// However many operators fall back to the CPU, the passes run only a few times.

#include <gmock/gmock.h>

#include <algorithm>

#include "core/formats/tflite/builder.h"
#include "tests/compile/compiling.h"

namespace carina {
namespace {

using tflite::ModelBuilder;

// Adds an operator that a U55 cannot run, and gives its result.
using Refused = int (*)(ModelBuilder& b, int input);

int AtImport(ModelBuilder& b, int x) { return b.Add("CUMSUM", {x, b.Ints({0})}, b[x]); }

int InLegalise(ModelBuilder& b, int x) { return b.Binary("DIV", x, x); }

// It would take a layer for each image of the batch.
int InLower(ModelBuilder& b, int x) { return b.Pool("MAX_POOL_2D", x, {2, 2}); }

// How often the passes start, for operators that follow each other, or that are equal.
int64_t Tries(Refused add, const tflite::Tensor& input, int count, bool are_equal) {
  ModelBuilder b;
  std::vector<int> results = {b.Input(input.shape, input.type)};
  for (int k = 0; k < count; ++k) results.push_back(add(b, are_equal ? results.front() : results.back()));
  const CompileResult result = Try(b.Finish(results), OptionsFor("ethos-u55-128"));
  EXPECT_EQ(result.message, "");
  EXPECT_THAT(result.report.cpu_operators, testing::SizeIs(count));
  return std::ranges::count(result.report.passes, "import", &PassReport::name);
}

TEST(Fallback, ARunMayReadPartOfAnOutputAndThenWriteTheRest) {
  ModelBuilder b;
  const int first = b.Conv(b.Input({1, 4, 4, 8}), 16);
  const int second = b.Binary("ADD", first, b.Unary("TANH", b.Conv(first, 16)));
  b[second].quantization = b[first].quantization;
  CompileOptions options = OptionsFor("ethos-u55-128");
  options.cpu_operator_types = {"TANH"};
  Sound(b.Finish({b.Concatenate({first, second}, 1)}), options);
}

TEST(Fallback, AtImportNeedsNoSecondTry) {
  for (const bool are_equal : {false, true}) EXPECT_EQ(Tries(AtImport, {.shape = {8}}, 200, are_equal), 1);
}

TEST(Fallback, InLegaliseTakesAsManyTriesForAnyNumberOfOperators) {
  for (const int count : {3, 200}) {
    EXPECT_EQ(Tries(InLegalise, {.type = ElementType::kInt32, .shape = {8}}, count, false), 2);
    EXPECT_EQ(Tries(InLegalise, {.type = ElementType::kInt32, .shape = {8}}, count, true), 4);
  }
}

TEST(Fallback, InLowerTakesAsManyTriesAsInLegalise) {
  EXPECT_EQ(Tries(InLower, {.shape = {50'001, 2, 2, 1}}, 5, false), 2);
  EXPECT_EQ(Tries(InLower, {.shape = {50'001, 2, 2, 1}}, 5, true), 4);
}

TEST(Fallback, LeavesEqualOperatorsOnTheNpuMerged) {
  ModelBuilder b;
  const int x = b.Input({8}, ElementType::kInt32), map = b.Input({1, 8, 8, 4});
  const int first = InLower(b, map), product = b.Binary("MUL", first, InLower(b, map));
  const Bytes model = b.Finish({InLegalise(b, x), InLegalise(b, x), InLegalise(b, x), product});

  const Report report = Try(model, OptionsFor("ethos-u55-128")).report;

  EXPECT_THAT(report.cpu_operators, testing::SizeIs(3));
  EXPECT_EQ(std::ranges::count(report.layers, "MAX_POOL_2D", &LayerReport::source_type), 1);
}

}  // namespace
}  // namespace carina
