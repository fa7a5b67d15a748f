// The operators that the NPU runs only by a detour, each against a plain formula or the CPU's kernel.

#include <gmock/gmock.h>

#include <algorithm>
#include <bit>

#include "core/formats/tflite/builder.h"
#include "tests/frontend/harness.h"

namespace carina::test {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using tflite::ModelBuilder;
using enum tflite::ElementType;

tflite::Tensor FloatTensor(Values shape) { return {.type = kFloat32, .shape = std::move(shape)}; }

tflite::Tensor Scaled(tflite::ElementType type, Values shape, float scale, int64_t zero_point = 0) {
  return {.type = type, .shape = std::move(shape), .quantization = {{scale}, {zero_point}}};
}

int ScaledInput(ModelBuilder& b, tflite::ElementType type, Values shape, float scale, int64_t zero_point = 0) {
  const int input = b.Input(std::move(shape), type);
  b[input].quantization = {{scale}, {zero_point}};
  return input;
}

// Returns the operations that the island became.
std::vector<std::string> ExpectSameAsOnCpu(const Bytes& file, const std::vector<Values>& inputs = {}) {
  const ImportedFile model(file), on_cpu(file, {.cpu_operator_types = {"DEQUANTIZE"}});
  EXPECT_THAT(model.Names(), Not(Contains("host")));
  EXPECT_THAT(on_cpu.Names(), Contains("host"));
  const std::vector<Values> given = inputs.empty() ? model.RandomInputs() : inputs;
  EXPECT_TRUE(model.Run(given) == on_cpu.Run(given));
  return model.Names();
}

Bytes Int16Island(const std::string& function, float from, float to) {
  ModelBuilder b;
  const int real = b.Add("DEQUANTIZE", {ScaledInput(b, kInt16, {65536}, from)}, FloatTensor({65536}));
  return b.Finish({b.Add("QUANTIZE", {b.Add(function, {real}, FloatTensor({65536}))}, Scaled(kInt16, {65536}, to))});
}

TEST(FloatIsland, OfInt16IsExactForEveryInput) {
  const Values all = Sequence(INT16_MIN, INT16_MAX);
  EXPECT_THAT(ExpectSameAsOnCpu(Int16Island("NEG", 1e-4F, 1e-4F), {all}), ElementsAre("sub"));
  EXPECT_THAT(ExpectSameAsOnCpu(Int16Island("RELU", 1e-4F, 5e-5F), {all}), ElementsAre("rescale"));
  ExpectSameAsOnCpu(Int16Island("SQRT", 0.0723F, 0.00149F), {all});
  ExpectSameAsOnCpu(Int16Island("FLOOR", 1e-4F, 1e-4F), {all});
}

TEST(FloatIsland, ThatIsTooIrregularStaysOnTheCpu) {
  const ImportedFile model(Int16Island("SIN", 0.1F, 1.0F / 32768));
  EXPECT_THAT(std::get<Host>(model.graph().operations.back().op).reason, HasSubstr("the CPU is quicker"));
}

TEST(FloatIsland, OfInt16IsOneTableIfItMayBeOffByOne) {
  const ImportedFile model(Int16Island("GELU", 1e-4F, 2e-4F), {.allow_inexact = true});
  EXPECT_THAT(model.Names(), ElementsAre("rescale"));
  EXPECT_THAT(model.imported().inexact, testing::SizeIs(1));
}

TEST(FloatIsland, MayMoveItsDataBeforeAndAfterAFunction) {
  ModelBuilder b;
  int x = b.Add("DEQUANTIZE", {b.Input({5, 7})}, FloatTensor({5, 7}));
  x = b.Add("TRANSPOSE", {x, b.Ints({1, 0})}, FloatTensor({7, 5}));
  x = b.Add("MUL", {x, b.Add("COS", {x}, FloatTensor({7, 5}))}, FloatTensor({7, 5}));
  x = b.Add("PAD", {x, b.Constant({.type = kInt32, .shape = {2, 2}}, {1, 0, 0, 2})}, FloatTensor({8, 7}));
  ExpectSameAsOnCpu(b.Finish({b.Add("QUANTIZE", {x}, Scaled(kInt8, {8, 7}, 0.02F, -9))}));
}

TEST(FloatIsland, MayEndInAComparisonOfTwoTensors) {
  for (const char* relation : {"EQUAL", "LESS", "GREATER_EQUAL"}) {
    ModelBuilder b;
    const int left = b.Add("DEQUANTIZE", {ScaledInput(b, kInt8, {256, 1}, 0.25F, 3)}, FloatTensor({256, 1}));
    const int right = b.Add("DEQUANTIZE", {ScaledInput(b, kUint8, {256}, 0.1F, 100)}, FloatTensor({256}));
    ExpectSameAsOnCpu(b.Finish({b.Add(relation, {left, right}, {.type = kBool, .shape = {256, 256}})}),
                      {Sequence(-128, 127), Sequence(0, 255)});
  }
}

TEST(FloatIsland, MayEndInAThreshold) {
  for (const char* relation : {"GREATER", "LESS_EQUAL"}) {
    ModelBuilder b;
    const int real = b.Add("DEQUANTIZE", {ScaledInput(b, kInt16, {65536}, 1e-3F)}, FloatTensor({65536}));
    const int half = b.Constant({.type = kInt32, .shape = {}}, {std::bit_cast<int32_t>(0.5F)});
    b[half].type = kFloat32;
    const Bytes file = b.Finish({b.Add(relation, {real, half}, {.type = kBool, .shape = {65536}})});
    EXPECT_EQ(ExpectSameAsOnCpu(file, {Sequence(INT16_MIN, INT16_MAX)}).size(), 1);
  }
}

TEST(FloatIsland, MayEndInTheFirstOfEqualExtremes) {
  ModelBuilder b;
  const int real = b.Add("DEQUANTIZE", {ScaledInput(b, kInt8, {2, 3}, 0.5F)}, FloatTensor({2, 3}));
  const int y =
      b.Add("ARG_MAX", {b.Add("ABS", {real}, FloatTensor({2, 3})), b.Ints({1})}, {.type = kInt32, .shape = {2}});
  EXPECT_THAT(ImportedFile(b.Finish({y})).Run({{1, -7, 7, 3, 2, -4}}), ElementsAre(1, 2));
}

TEST(Detour, AnInt16ActivationWithoutAKernelIsTheNearestValue) {
  const Values all = Sequence(INT16_MIN, INT16_MAX);
  for (const char* function : {"GELU", "HARD_SWISH"}) {
    ModelBuilder b;
    const int y = b.Add(function, {ScaledInput(b, kInt16, {65536}, 2e-4F)}, Scaled(kInt16, {65536}, 2.1e-4F));
    const ImportedFile on_cpu(Int16Island(function, 2e-4F, 2.1e-4F), {.cpu_operator_types = {"DEQUANTIZE"}});
    EXPECT_TRUE(ImportedFile(b.Finish({y})).Run({all}) == on_cpu.Run({all})) << function;
  }
}

TEST(Detour, AnInt16SquaredDifferenceHalvesItsOperandsFirst) {
  ModelBuilder b;
  const int x = ScaledInput(b, kInt16, {3}, 1), y = ScaledInput(b, kInt16, {3}, 1);
  const Bytes file = b.Finish({b.Add("SQUARED_DIFFERENCE", {x, y}, Scaled(kInt16, {3}, 0x1p18F))});
  EXPECT_THAT(ImportedFile(file).Run({{32767, 1024, -32768}, {-32768, -1024, -32768}}), ElementsAre(16384, 16, 0));
}

TEST(Detour, AnInt8ConcatenationRescalesItsInputs) {
  ModelBuilder b;
  const int x = ScaledInput(b, kInt8, {2}, 0.25F, 5), y = ScaledInput(b, kInt8, {3}, 0.5F, -1);
  const int joined = b.Add("CONCATENATION", {x, y}, Scaled(kInt8, {5}, 0.25F, 5));
  EXPECT_THAT(ImportedFile(b.Finish({joined})).Run({{-128, 9}, {-1, 9, 100}}), ElementsAre(-128, 9, 5, 25, 127));
}

TEST(Detour, AWindowMovesToEveryStartAndStaysInside) {
  ModelBuilder slice, update;
  const int input = slice.Input({7, 6});
  const int window =
      slice.Add("SLICE", {input, slice.Input({2}, kInt32), slice.Ints({2, 1})}, slice.Like(kInt8, {2, 1}));
  const std::vector<int> operands = {update.Input({7, 6}), update.Input({2, 1}), update.Input({2}, kInt32)};
  const ImportedFile sliced(slice.Finish({window}));
  const ImportedFile updated(update.Finish({update.Add("DYNAMIC_UPDATE_SLICE", operands, update.Like(kInt8, {7, 6}))}));
  EXPECT_THAT(sliced.Names(), Not(Contains("host")));
  EXPECT_THAT(updated.Names(), Not(Contains("host")));
  for (const int64_t row : {INT32_MIN, -1, 0, 1, 2, 3, 4, 5, 6, INT32_MAX}) {
    for (int64_t column = -1; column <= 6; ++column) {
      const int64_t first = 6 * std::clamp<int64_t>(row, 0, 5) + std::clamp<int64_t>(column, 0, 5);
      Values expected = Sequence(0, 41);
      EXPECT_THAT(sliced.Run({expected, {row, column}}), ElementsAre(first, first + 6));
      expected[first] = -128;
      expected[first + 6] = 127;
      EXPECT_EQ(updated.Run({Sequence(0, 41), {-128, 127}, {row, column}}), expected);
    }
  }
}

TEST(Detour, TheCpuCopiesASmallWindowOfALargeTensor) {
  ModelBuilder b;
  const int input = b.Input({1000, 64});
  const int y = b.Add("SLICE", {input, b.Input({2}, kInt32), b.Ints({2, 64})}, b.Like(kInt8, {2, 64}));
  EXPECT_THAT(ImportedFile(b.Finish({y})).First<Host>().reason, HasSubstr("quicker"));
}

TEST(Detour, TopKTakesTheFirstOfEqualValuesFirst) {
  for (const auto& [type, lowest] : {std::pair{kInt8, -128}, {kUint8, 0}, {kInt16, -32768}}) {
    for (const int output : {0, 1}) {
      ModelBuilder b;
      const int input = b.Input({4}, type);
      const std::vector<int> outputs = {b.Add("TOPK_V2", {input, b.Ints({4})}, b[input]),
                                        b.AddTensor({.type = kInt32, .shape = {4}})};
      b.subgraph().operators.back().outputs = outputs;
      EXPECT_EQ(ImportedFile(b.Finish({outputs[output]})).Run({{lowest, 127, 127, lowest}}),
                (output == 0 ? Values{127, 127, lowest, lowest} : Values{1, 2, 0, 3}));
    }
  }
}

TEST(Detour, OneHotIsOffWhereAnIndexIsOutOfRange) {
  ModelBuilder b;
  const std::vector<int> operands = {b.Input({3}, kInt32), b.Ints({2}), b.Constant({}, {127}), b.Constant({}, {-128})};
  const int y = b.Add("ONE_HOT", operands, {.shape = {2, 3}}, {"OneHotOptions", {{"axis", 0}}});
  EXPECT_THAT(ImportedFile(b.Finish({y})).Run({{1, -1, 0}}), ElementsAre(-128, -128, 127, 127, -128, -128));
}

TEST(Detour, AnInt64ThatMayNotFitIsComparedOnTheCpu) {
  ModelBuilder b;
  const int index = b.Add("ARG_MAX", {b.Input({2, 3}), b.Ints({1})}, {.type = kInt64, .shape = {2}});
  const auto equals = [&](int64_t value) {
    return b.Add("EQUAL", {index, b.Constant({.type = kInt64}, {value})}, {.type = kBool, .shape = {2}});
  };
  const int near = equals(1), far = equals((int64_t{1} << 32) + 1);
  EXPECT_THAT(ImportedFile(b.Finish({near})).Names(), Not(Contains("host")));
  EXPECT_THAT(ImportedFile(b.Finish({far})).Names(), Contains("host"));
}

}  // namespace
}  // namespace carina::test
