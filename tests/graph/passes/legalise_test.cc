#include "core/graph/legalise/legalise.h"

#include <gmock/gmock.h>

#include <functional>

#include "core/layers/lower/lower.h"
#include "tests/graph/support/graphs.h"

namespace carina::test {
namespace {

using Sketch = std::function<ValueId(GraphSketch&)>;
using enum DataType;
using enum Elementwise::Kind;

// Each is a form that one family or both cannot run as it stands.
std::vector<std::pair<std::string, Sketch>> Forms() {
  const auto binary = [](Elementwise::Kind kind, DataType type, DataType result) -> Sketch {
    return [=](GraphSketch& b) {
      const ValueId first = b.In({3, 5, 7}, type);
      return b.Binary(kind, first, b.In({5, 1}, type), result);
    };
  };
  const auto shift = [](Elementwise::Kind kind, DataType type, Rounding rounding) -> Sketch {
    return [=](GraphSketch& b) {
      const std::vector<int64_t> amounts = {0, 1, 3, 8 * SizeOf(type) - 1};
      return b.Binary(kind, b.In({40, 4}, type), b.Constant({type, {4}}, amounts), type, {.rounding = rounding});
    };
  };
  const auto reduce = [](Reduce::Kind kind, const Shape& shape, int axis, DataType type, DataType result) -> Sketch {
    return [=](GraphSketch& b) { return b.Reduced(kind, b.In(shape, type), axis, 0, result); };
  };
  const auto conv = [](const Shape& shape, int64_t depth, Window window, int64_t groups) -> Sketch {
    return [=](GraphSketch& b) { return b.Convolve(b.In(shape), depth, window, groups, 1); };
  };
  const auto pool = [](Pool::Kind kind, const Shape& shape, Window window) -> Sketch {
    return [=](GraphSketch& b) { return b.Pooled(kind, b.In(shape), window, 1); };
  };
  const auto bilinear = [](DataType type, ResizeAxis axis, int64_t size, int bits) -> Sketch {
    return [=](GraphSketch& b) {
      return b.Add(Resize{Resize::Kind::kBilinear, b.In({1, 3, 3, 2}, type), axis, axis,
                          Scaling({1, bits}, Rounding::kAwayFromZero)},
                   {type, {1, size, size, 2}});
    };
  };
  return {
      {"taps_that_no_output_reads",
       [](GraphSketch& b) { return b.Convolve(b.In({1, 9, 5, 3}), 4, {{3, 1, 200, 197}, {2, 1, 1, 0}}, 1, 197); }},
      {"large_strides", conv({2, 13, 17, 3}, 5, {{5, 4, 1, 2}, {3, 6, 1, 1}}, 1)},
      {"large_strides_depthwise", conv({1, 13, 17, 3}, 3, {{5, 4, 1, 2}, {3, 6, 2, 1}}, 3)},
      {"small_dilations", conv({1, 13, 17, 3}, 5, {{2, 1, 3, 2}, {3, 2, 4, 1}}, 1)},
      {"large_dilation", conv({1, 2, 150, 2}, 3, {{2}, {3, 1, 17, 17}}, 1)},
      {"tall_kernel", conv({1, 72, 3, 2}, 3, {{70, 1, 1, 2}, {2}}, 1)},
      {"windows_in_padding", conv({1, 4, 5, 2}, 3, {{2, 1, 1, 3}, {}}, 1)},
      {"groups", conv({1, 4, 5, 6}, 9, {{2}, {2}}, 3)},
      {"depth_multiplier", conv({1, 4, 5, 19}, 38, {{2}, {2}}, 19)},
      {"large_padded_average", pool(Pool::Kind::kAverage, {1, 11, 12, 3}, {{9, 1, 1, 4}, {9, 2, 1, 4}})},
      {"max_pool_with_large_strides", pool(Pool::Kind::kMax, {1, 11, 12, 3}, {{3, 5, 1, 1}, {6, 4, 1, 2}})},
      {"tall_max_pool", pool(Pool::Kind::kMax, {1, 301, 2, 3}, {{300}, {2}})},
      {"arg_min", reduce(Reduce::Kind::kArgMin, {5, 9}, 1, kUint8, kInt64)},
      {"arg_max_of_int32", reduce(Reduce::Kind::kArgMax, {3, 9, 4}, 1, kInt32, kInt32)},
      {"min_of_int16", reduce(Reduce::Kind::kMin, {3, 9, 4}, 1, kInt16, kInt16)},
      {"sum_to_int32", reduce(Reduce::Kind::kSum, {3, 9, 4}, 0, kInt8, kInt32)},
      {"greater", binary(kGreater, kInt32, kInt8)},
      {"greater_equal", binary(kGreaterEqual, kUint8, kInt8)},
      {"xor", binary(kXor, kInt16, kInt16)},
      {"floor_shift", shift(kShiftRight, kInt32, Rounding::kFloor)},
      {"symmetric_shift", shift(kShiftRight, kInt32, Rounding::kAwayFromZero)},
      {"logical_shift_of_int32", shift(kShiftRightLogical, kInt32, Rounding::kNatural)},
      {"logical_shift_of_int8", shift(kShiftRightLogical, kInt8, Rounding::kNatural)},
      {"narrow_left_shift", shift(kShiftLeft, kInt16, Rounding::kNatural)},
      {"division_by_7", [](GraphSketch& b) { return b.Binary(kDiv, b.In({20, 30}, kInt32), 7, kInt32); }},
      {"division_by_minus_64", [](GraphSketch& b) { return b.Binary(kDiv, b.In({20, 30}, kInt32), -64, kInt32); }},
      {"int32_clamp",
       [](GraphSketch& b) { return b.Rescaled(b.In({20}, kInt16), 0, kInt32, {.zero_point = 70000, .min = 60000}); }},
      {"bilinear_by_phases", bilinear(kInt8, {4, 2, -1}, 6, 4)},
      {"bilinear_in_two_passes", bilinear(kInt8, {16, 1, 0}, 33, 8)},
      {"bilinear_of_any_ratio", bilinear(kInt16, {1024, 439, -292}, 7, 20)},
      {"division_by_each_constant",
       [](GraphSketch& b) {
         const std::vector<int64_t> divisors = {1, 2, -3, 7, 64, -1000, 65537, (1 << 30) + 1, INT32_MAX, -INT32_MAX};
         const ValueId dividends = b.In({500, 10}, kInt32);
         return b.Binary(kDiv, dividends, b.Constant({kInt32, {10}}, divisors), kInt32);
       }},
      {"tall_int16_kernel",
       [](GraphSketch& b) {
         const ValueId input = b.In({1, 170, 2, 16}, kInt16);
         std::vector<int64_t> weights(size_t{2} * 160 * 16, -128);
         for (size_t k = 0; k < weights.size() / 2; ++k) weights[k] = static_cast<int64_t>(k * 37 % 255) - 127;
         const Requant requant{{int64_t{1} << 33, -5}, {{23456, 34}, {17001, 29}}, Rounding::kNatural};
         return b.Add(Conv{input, b.Constant({kInt8, {2, 160, 1, 16}}, weights), 0, 0, 1, {{160}, {}}, requant},
                      {kInt16, {1, 11, 2, 2}});
       }},
      {"average_of_a_whole_int16_map",
       [](GraphSketch& b) { return b.Pooled(Pool::Kind::kAverage, b.In({1, 260, 260, 1}, kInt16), {{260}, {260}}); }},
      {"padded_average_of_many_int16",
       [](GraphSketch& b) {
         return b.Pooled(Pool::Kind::kAverage, b.In({1, 30, 30, 2}, kInt16), {{30, 3, 1, 29}, {30, 3, 1, 29}}, 29);
       }},
      {"int16_conv_with_zero_points",
       [](GraphSketch& b) {
         std::vector<int64_t> weights(size_t{3} * 9 * 2);
         for (size_t k = 0; k < weights.size(); ++k) weights[k] = static_cast<int64_t>(k * 37 % 255) - 127;
         const ValueId input = b.In({1, 4, 5, 2}, kInt16);
         const Requant requant{{900, -5, 0}, {{1234567891, 39}}, Rounding::kNatural, 20000};
         const Window window{{3, 1, 1, 1}, {3, 1, 1, 1}};
         return b.Add(Conv{input, b.Constant({kInt8, {3, 3, 3, 2}}, weights), -30000, 0, 1, window, requant},
                      {kInt16, {1, 4, 5, 3}});
       }},
      {"int16_sums_beyond_32_bits_with_a_long_multiplier",
       [](GraphSketch& b) {
         const ValueId input = b.In({1, 3, 2, 900}, kInt16);
         const ValueId weights = b.Constant({kInt8, {2, 1, 1, 900}}, std::vector<int64_t>(1800, 127));
         return b.Add(Conv{input, weights, INT16_MIN, 0, 1, {}, Scaling({1234567891, 47}, Rounding::kNatural)},
                      {kInt16, {1, 3, 2, 2}});
       }},
      {"int16_sum_with_a_zero_point",
       [](GraphSketch& b) {
         return b.Reduced(Reduce::Kind::kSum, b.In({1, 40, 3}, kInt16), 1, 9000, kInt16,
                          Scaling({1234567891, 35}, Rounding::kNatural));
       }},
      {"int16_matmul_with_zero_points",
       [](GraphSketch& b) {
         const ValueId left = b.In({2, 3, 9}, kInt16);
         return b.Add(MatMul{left, b.In({2, 5, 9}, kInt16), -700, 20001, Scaling({23456, 33}, Rounding::kNatural)},
                      {kInt16, {2, 3, 5}});
       }},
      {"int16_matmul",
       [](GraphSketch& b) {
         const ValueId left = b.In({2, 3, 40}, kInt16);
         return b.Add(MatMul{left, b.In({2, 5, 40}, kInt16), 0, 0, Scaling({23456, 33}, Rounding::kNatural)},
                      {kInt16, {2, 3, 5}});
       }},
  };
}

TEST(Legalise, KeepsResultsAndLeavesOnlyWhatLowers) {
  for (const std::string_view accelerator : {"ethos-u55-128", "ethos-u85-256"}) {
    for (const auto& [name, sketch] : Forms()) {
      SCOPED_TRACE(fmt::format("{} on {}", name, accelerator));
      GraphSketch b;
      const Graph before = b.Finish({sketch(b)}), after = Rewritten(before, LegaliseRules(), accelerator);
      EXPECT_TRUE(SameResults(before, after));
      std::map<int, Unsupported> refusals;
      npu::Verify(Lower(after, *FindAccelerator(accelerator), true, refusals));
      EXPECT_THAT(refusals, testing::IsEmpty());
    }
  }
}

TEST(Legalise, SaysWhyAU55CannotDivideByATensor) {
  GraphSketch b;
  const ValueId x = b.In({4}, kInt32);
  const Graph graph = b.Finish({b.Binary(kDiv, x, b.In({4}, kInt32), kInt32)});
  EXPECT_THAT([&] { Rewritten(graph, LegaliseRules()); },
              testing::ThrowsMessage<Unsupported>(testing::HasSubstr("divides only by constants")));
  EXPECT_THAT(OpNames(Rewritten(graph, LegaliseRules(), "ethos-u85-128")), testing::ElementsAre("div"));
}

void ExpectRefused(GraphSketch& b, ValueId result, const std::string& words) {
  const Graph graph = b.Finish({result});
  EXPECT_THAT([&] { Rewritten(graph, LegaliseRules()); },
              testing::ThrowsMessage<Unsupported>(testing::HasSubstr(words)));
}

// Of int16 data and weights of 127, scaled to an int32.
ValueId ScaledSum(GraphSketch& b, int64_t depth, int64_t bias) {
  const ValueId weights = b.Constant({kInt8, {1, 1, 1, depth}}, std::vector<int64_t>(depth, 127));
  return b.Add(Conv{.input = b.In({1, 1, 1, depth}, kInt16),
                    .weights = weights,
                    .requant = {{bias}, {{1 << 14, 22}}, Rounding::kNatural}},
               {kInt32, {1, 1, 1, 1}});
}

void ExpectExact(GraphSketch& b, ValueId result, std::string_view accelerator = "ethos-u55-128") {
  const Graph before = b.Finish({result});
  EXPECT_TRUE(SameResults(before, Rewritten(before, LegaliseRules(), accelerator)));
}

TEST(Legalise, AU55ScalesASumThatDoesNotFitInt32) {
  constexpr int64_t kRoom = INT32_MAX - 512 * 127 * 32768;
  GraphSketch fits, deep, biased;
  ExpectExact(fits, ScaledSum(fits, 512, kRoom));
  ExpectExact(deep, ScaledSum(deep, 1024, 0));
  ExpectExact(biased, ScaledSum(biased, 512, int64_t{1} << 38));
}

TEST(Legalise, SumsWithComputedWeightsMustFitInt32WithTheirBias) {
  const Requant requant{{INT32_MAX - 5, 0}, {{1 << 14, 30}}, Rounding::kNatural};
  GraphSketch depthwise;
  const Conv conv{depthwise.In({1, 1, 1, 2}, kInt16), depthwise.In({2, 1, 1, 1}), 0, 0, 2, {}, requant};
  ExpectRefused(depthwise, depthwise.Add(conv, {kInt16, {1, 1, 1, 2}}), "can exceed 32 bits");
}

TEST(Legalise, AMeanOfInt16MayPass32Bits) {
  for (const std::string_view accelerator : {"ethos-u55-128", "ethos-u85-256"}) {
    GraphSketch b;
    const ValueId large = b.Rescaled(b.In({1, 70'000, 1}, kInt16), 0, kInt16, {.min = 31'000});
    ExpectExact(b, b.Reduced(Reduce::Kind::kSum, large, 1, 0, kInt16, Scaling({2'010'000'001, 47})), accelerator);
  }
}

TEST(Legalise, LongInt16ProductsAreExactWithAnyRequant) {
  constexpr int64_t kLength = 600;
  const std::vector<int64_t> bias = {INT32_MAX, -(int64_t{1} << 30), 0};
  for (const Rounding rounding : {Rounding::kDouble, Rounding::kNatural}) {
    for (const std::vector<Scale>& scales :
         {std::vector<Scale>{{23456, 36}}, {{1, 3}}, {{0, 63}}, {{INT32_MAX, 52}, {1 << 30, 63}, {1234567891, 28}}}) {
      for (const bool is_constant : {false, true}) {
        GraphSketch b;
        std::vector<int64_t> weights(3 * kLength, INT16_MIN);
        for (int64_t k = 0; k < 2 * kLength; ++k) weights[k] = k < kLength ? INT16_MAX : k * 54 - 32768;
        const ValueId left = b.In({1, 20, kLength}, kInt16);
        const ValueId right =
            is_constant ? b.Constant({kInt16, {1, 3, kLength}}, weights) : b.In({1, 3, kLength}, kInt16);
        const MatMul product{left, right, 0, 0, {bias, scales, rounding, 5, -30000}};
        ExpectExact(b, b.Add(product, {kInt16, {1, 20, 3}}), is_constant ? "ethos-u55-128" : "ethos-u85-256");
      }
    }
  }
}

TEST(Legalise, RefusesFormsThatGrowWithAShape) {
  constexpr int64_t kMany = 1 << 23;
  GraphSketch product, index, padded;
  ExpectRefused(product,
                product.Add(MatMul{product.In({kMany, 1, 2}), product.In({kMany, 1, 2})}, {kInt8, {kMany, 1, 1}}),
                "too many operations");
  ExpectRefused(index, index.Reduced(Reduce::Kind::kArgMax, index.In({kMany, 1}), 0, 0, kInt32),
                "needs a list of 8388608");
  const Window far = {{2, 1 << 30, 1, 1 << 30}, {}};
  ExpectRefused(padded, padded.Add(Pool{Pool::Kind::kMax, padded.In({1, 2, 2, 2}), 0, far}, {kInt8, {1, 3, 2, 2}}),
                "2 GiB");
}

TEST(Legalise, LimitsTheOperationsOfAWholeGraph) {
  constexpr int64_t kBatch = 10'000;
  GraphSketch b;
  ValueId value = b.In({kBatch, 1, 2});
  for (int k = 0; k < 101; ++k) {
    b.set_origin({k});
    value = b.Add(MatMul{value, b.In({kBatch, 2, 2})}, {kInt8, {kBatch, 1, 2}});
  }
  EXPECT_THAT([&] { Rewritten(b.Finish({value}), LegaliseRules()); },
              testing::ThrowsMessage<InputError>(testing::HasSubstr("more than 1000000 operations")));
}

// A chain of convolutions, which take a layer for each image of the batch.
std::map<int, Unsupported> RefusalsOfLowering(int operators, int64_t batch) {
  GraphSketch b;
  ValueId value = b.In({batch, 2, 2, 1});
  for (int k = 0; k < operators; ++k) {
    b.set_origin({k});
    value = b.Convolve(value, 1, {{.kernel = 2}, {.kernel = 2}}, 1, 1);
  }
  std::map<int, Unsupported> refusals;
  Lower(b.Finish({value}), *FindAccelerator("ethos-u55-128"), true, refusals);
  return refusals;
}

TEST(Lower, FindsAllRefusalsAtOnce) { EXPECT_THAT(RefusalsOfLowering(3, 60'000), testing::SizeIs(3)); }

TEST(Lower, LimitsTheLayersOfAWholeProgram) {
  EXPECT_THAT([] { RefusalsOfLowering(11, 40'000); },
              testing::ThrowsMessage<InputError>(testing::HasSubstr("more than 400000")));
}

TEST(Legalise, AValueThatALargeScaleWouldTakeBeyond32BitsSaturatesFirst) {
  const auto product = [](DataType type, Scale scale) {
    GraphSketch b;
    const ValueId x = b.In({500}, type);
    return b.Finish({b.Binary(kMul, x, b.In({500}, type), type, Scaling(scale))});
  };
  const auto last_scale = [](const Graph& graph) { return RequantOf(graph.operations.back().op)->scale(0); };

  // 8-bit products need only a smaller scale, and then stay below 2^21.
  const Graph narrow = product(kInt8, {INT32_MAX, 2}), capped = Rewritten(narrow, LegaliseRules());
  EXPECT_THAT(OpNames(capped), testing::ElementsAre("mul"));
  EXPECT_EQ(last_scale(capped), (Scale{128, 0}));
  EXPECT_TRUE(SameResults(narrow, capped));

  for (const auto& [scale, between] : {std::pair{Scale{1001, 4}, kInt16}, {Scale{100'001, 4}, kInt8}}) {
    const Graph wide = product(kInt16, scale), split = Rewritten(wide, LegaliseRules());
    ASSERT_THAT(OpNames(split), testing::ElementsAre("mul", "rescale"));
    EXPECT_EQ(split[split.operations[0].result()].type.element, between);
    EXPECT_EQ(last_scale(split), scale);
    EXPECT_TRUE(SameResults(wide, split));
  }
}

}  // namespace
}  // namespace carina::test
