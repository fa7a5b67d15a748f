#include "core/graph/output_unit/output_unit.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "core/base/math.h"
#include "core/graph/ir/interpreter.h"
#include "core/graph/legalise/legalise.h"
#include "tests/graph/support/graphs.h"

namespace carina::test {
namespace {

using Kind = Elementwise::Kind;
using testing::Contains;
using testing::ElementsAre;
using testing::Not;
using enum DataType;

// As TFLite makes it from a ratio in single precision.
Scale ScaleFor(double ratio, int headroom_bits = 0) {
  int exponent = 0;
  const double fraction = std::frexp(static_cast<float>(ratio), &exponent);
  return {std::llround(std::ldexp(fraction, 31)), 31 - exponent - headroom_bits};
}

// Each value of an 8-bit type `repeats` times in a row, over and over.
Tensor Counting(const TensorType& type, int64_t repeats) {
  std::vector<int64_t> values(type.elements());
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = MinOf(type.element) + i / repeats % 256;
  return Tensor::FromValues(type, values);
}

bool AgreeOn(const Graph& before, const Graph& after, const std::vector<Tensor>& inputs) {
  return Interpret(before, inputs).outputs[0].Values() == Interpret(after, inputs).outputs[0].Values();
}

std::vector<std::string> After(const Graph& before, std::string_view accelerator = "ethos-u55-128") {
  const Graph after = Rewritten(before, OutputUnitRules(), accelerator);
  EXPECT_TRUE(SameResults(before, after));
  return OpNames(after);
}

TEST(ShortFactors, AreFoundForMostScalesAndAgreeOnAllPairs) {
  constexpr int kTrials = 60, kHeadroomBits = 20;
  std::mt19937 random(1);
  const auto draw = [&](int64_t low, int64_t high) { return low + static_cast<int64_t>(random() % (high - low + 1)); };
  int shortened = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    // Every other trial has round ratios, and so exact ties.
    const auto ratio = [&] {
      return trial % 2 == 0 ? static_cast<double>(draw(500, 15'000)) / 9973 : static_cast<double>(draw(1, 12)) / 8;
    };
    const DataType type = trial % 3 == 0 ? kUint8 : kInt8;
    const double first = ratio(), second = ratio(), unit = 2 * std::max(first, second);
    GraphSketch b;
    const auto operand = [&](double gain) {
      return Operand{b.In({256, 256}, type), draw(MinOf(type), MaxOf(type)), ScaleFor(gain / unit, kHeadroomBits),
                     kHeadroomBits};
    };
    const Operand x = operand(first), y = operand(second);
    Requant requant{.scales = {ScaleFor(std::ldexp(unit, -kHeadroomBits))},
                    .zero_point = draw(MinOf(type), MaxOf(type))};
    if (trial % 5 == 0) requant.min = requant.zero_point;
    const Graph before = b.Finish({b.Binary(trial % 4 < 2 ? Kind::kAdd : Kind::kSub, x, y, type, requant)});

    const Graph after = Rewritten(Rewritten(before, OutputUnitRules()), LegaliseRules());

    ASSERT_EQ(after.operations.size(), 1);
    shortened += std::get<Elementwise>(after.operations[0].op).a.headroom_bits == 0 ? 1 : 0;
    EXPECT_TRUE(AgreeOn(before, after, {Counting(b.type(x.value), 256), Counting(b.type(x.value), 1)})) << trial;
  }
  EXPECT_GE(shortened, kTrials * 6 / 10);
}

Graph ScaledProduct(int64_t multiplier) {
  GraphSketch b;
  const ValueId product = b.Binary(Kind::kMul, b.In({300}, kInt16), 32767, kInt16, Scaling({multiplier, 45}));
  return b.Finish({b.Unary(Kind::kAbs, {product}, kInt16)});
}

TEST(UnitProduct, GoesOnlyIfItChangesNoValue) {
  EXPECT_THAT(After(ScaledProduct(1073774592)), ElementsAre("abs"));
  EXPECT_THAT(After(ScaledProduct(1073794592)), ElementsAre("mul", "abs"));
}

TEST(ZeroPoint, TakesAnAddedScalarAndKeepsTheSaturationBeforeIt) {
  GraphSketch b;
  const ValueId x = b.In({300}, kInt16);
  const Graph graph = b.Finish({b.Binary(Kind::kAdd, b.Binary(Kind::kMul, x, 3, kInt16), -9000, kInt16)});
  EXPECT_THAT(After(graph), ElementsAre("mul"));
  EXPECT_THAT(After(graph, "ethos-u85-256"), ElementsAre("mul", "add"));
}

// Of 32 channels, with slopes of `first_slope`, and from there in steps of 7, hundredths.
Graph Prelu(DataType type, Kind kind, double ratio, int64_t first_slope, int64_t height = 16) {
  const int64_t input_zero_point = MinOf(type) + 150, zero_point = MinOf(type) + 90;
  GraphSketch b;
  const ValueId x = b.In({1, height, 16, 32}, type);
  std::vector<int64_t> slopes;
  for (int64_t c = 0; c < 32; ++c) slopes.push_back(MinOf(type) + 7 * c);
  Requant straight{.scales = {ScaleFor(ratio)}, .zero_point = zero_point};
  ValueId lower = x;
  if (kind == Kind::kAdd) {
    straight.min = zero_point;
    lower = b.Rescaled(x, 0, type, {.min = MinOf(type), .max = input_zero_point});
  }
  const ValueId sloped = b.Binary(Kind::kMul, Operand{lower, input_zero_point},
                                  Operand{b.Constant({type, {32}}, slopes), MinOf(type) - first_slope}, type,
                                  {.scales = {ScaleFor(ratio / 100)}, .zero_point = zero_point});
  return b.Finish({b.Binary(kind, Operand{b.Rescaled(x, input_zero_point, type, straight)},
                            Operand{sloped, kind == Kind::kAdd ? zero_point : 0}, type)});
}

TEST(SlopedChannels, AgreeOnEveryValueOfEveryChannel) {
  for (const DataType type : {kInt8, kUint8}) {
    for (const double ratio : {0.61, 1.0, 1.159, 2.37}) {
      for (const auto& [kind, first_slope] : {std::pair{Kind::kAdd, -70}, {Kind::kMax, -130}}) {
        const Graph before = Prelu(type, kind, ratio, first_slope), after = Rewritten(before, ActivationRules());
        EXPECT_THAT(OpNames(after), ElementsAre("conv", "rescale", "join", "conv")) << ratio;
        EXPECT_TRUE(AgreeOn(before, after, {Counting({type, {1, 16, 16, 32}}, 32)})) << ratio;
      }
    }
  }
}

TEST(SlopedChannels, StayIfTheyAreNoRectifierOrTheMapIsSmall) {
  EXPECT_THAT(OpNames(Rewritten(Prelu(kInt8, Kind::kMax, 1.159, -70), ActivationRules())), Not(Contains("conv")));
  EXPECT_THAT(OpNames(Rewritten(Prelu(kInt8, Kind::kAdd, 1.159, -70, 1), ActivationRules())), Not(Contains("conv")));
}

// A convolution that copies its input, then a LEAKY_RELU's table with `bump` added to one entry.
Graph LeakyLayer(double ratio, double slope, int64_t bump = 0) {
  constexpr int64_t kKink = 9;
  GraphSketch b;
  const Table table = TableOf(kInt8, [&](int64_t v) {
    const int64_t level = ApplyScale(v - kKink, ScaleFor(v < kKink ? ratio * slope : ratio), Rounding::kDouble);
    return std::clamp<int64_t>(level - 100 + (v == 40 ? bump : 0), INT8_MIN, INT8_MAX);
  });
  const ValueId x = b.In({1, 32, 32, 16}), ones = b.Constant({kInt8, {16, 1, 1, 1}}, std::vector<int64_t>(16, 1));
  return b.Finish({b.Add(Conv{x, ones, kKink, 0, 16, {}, {.zero_point = kKink, .table = table}}, b.type(x))});
}

TEST(TwoLines, ReplaceMostLeakyTablesAndGiveEveryEntry) {
  int replaced = 0;
  for (int trial = 0; trial < 30; ++trial) {
    const Graph before = LeakyLayer(0.9 + 0.0437 * trial, trial % 2 == 0 ? 0.1 : 0.2);
    const Graph after = Rewritten(before, OutputUnitRules(), "ethos-u65-256");
    replaced += after.operations.size() > 1 ? 1 : 0;
    EXPECT_TRUE(AgreeOn(before, after, {Counting({kInt8, {1, 32, 32, 16}}, 1)})) << trial;
  }
  EXPECT_GE(replaced, 15);
}

TEST(TwoLines, LeaveATableThatIsQuickerOrIsOffTheLines) {
  EXPECT_THAT(After(LeakyLayer(1.8, 0.1), "ethos-u65-256"), Contains("join"));
  EXPECT_THAT(After(LeakyLayer(1.8, 0.1), "ethos-u55-128"), ElementsAre("conv"));
  EXPECT_THAT(After(LeakyLayer(1.8, 0.1, 1), "ethos-u65-256"), ElementsAre("conv"));
}

Graph WithChannelConstants(Kind kind, DataType type, bool data_is_first, int64_t height = 16) {
  GraphSketch b;
  std::vector<int64_t> constants;
  for (int64_t c = 0; c < 32; ++c) constants.push_back(MinOf(type) + 8 * c);
  Operand data{b.In({1, height, 16, 32}, type), MinOf(type) + 100},
      other{b.Constant({type, {32}}, constants), MinOf(type) + 140};
  Requant requant{.scales = {ScaleFor(0.0093)}, .zero_point = MinOf(type) + 120, .min = MinOf(type) + 5};
  if (kind != Kind::kMul) {
    data = {data.value, data.zero_point, ScaleFor(0.5, 20), 20};
    other = {other.value, other.zero_point, ScaleFor(0.2137, 20), 20};
    requant.scales = {ScaleFor(std::ldexp(1.7311, -20))};
  }
  return b.Finish({b.Binary(kind, data_is_first ? data : other, data_is_first ? other : data, type, requant)});
}

TEST(ChannelConstants, BecomeADepthwiseLayerThatAgreesOnEveryValue) {
  for (const Kind kind : {Kind::kMul, Kind::kAdd, Kind::kSub}) {
    for (const auto& [type, data_is_first] : {std::pair{kInt8, true}, {kInt8, false}, {kUint8, false}}) {
      const Graph before = WithChannelConstants(kind, type, data_is_first),
                  after = Rewritten(before, OutputUnitRules());
      EXPECT_THAT(OpNames(after), ElementsAre("conv"));
      EXPECT_TRUE(AgreeOn(before, after, {Counting({type, {1, 16, 16, 32}}, 32)}));
    }
  }
}

TEST(ChannelConstants, StayOnASmallMap) {
  EXPECT_THAT(After(WithChannelConstants(Kind::kMul, kInt8, true, 2)), ElementsAre("mul"));
}

Graph LookedUp(const Table& table) {
  GraphSketch b;
  return b.Finish({b.Rescaled(b.In({256}, table.index_type), 0, kInt8, {.table = table})});
}

TEST(OneLine, ReplacesATableOnlyIfItGivesEveryEntry) {
  const auto line = [](int64_t v) {
    return std::clamp<int64_t>(std::llround(1.37 * static_cast<double>(v - 77)) - 20, -100, 127);
  };
  const Graph straight = LookedUp(TableOf(kUint8, line)), after = Rewritten(straight, OutputUnitRules());
  EXPECT_FALSE(RequantOf(after.operations.at(0).op)->table);
  EXPECT_TRUE(AgreeOn(straight, after, {Counting({kUint8, {256}}, 1)}));

  const Graph bent = LookedUp(TableOf(kUint8, [&](int64_t v) { return line(v == 90 ? 91 : v); }));
  EXPECT_TRUE(RequantOf(Rewritten(bent, OutputUnitRules()).operations.at(0).op)->table);
}

TEST(OneLine, ReplacesASumWithAScalar) {
  GraphSketch b;
  const Operand x{b.In({256}), -5, ScaleFor(0.31, 20), 20}, scalar{b.Scalar(kInt8, 9), 9, ScaleFor(0.5, 20), 20};
  const Graph before =
      b.Finish({b.Binary(Kind::kAdd, x, scalar, kInt8, {.scales = {ScaleFor(0x1.3p-19)}, .zero_point = 3})});
  const Graph after = Rewritten(before, OutputUnitRules());
  EXPECT_THAT(OpNames(after), ElementsAre("rescale"));
  EXPECT_TRUE(AgreeOn(before, after, {Counting({kInt8, {256}}, 1)}));
}

// Which of a cheap convolution and the max pool after it has the table in the end.
std::string HolderOfTable(int64_t stride, const Table& table) {
  GraphSketch b;
  const ValueId x = b.Convolve(b.In({1, 8, 10, 4}), 8, {});
  RequantOf(b.graph().operations.back().op)->table = table;
  const Graph before = b.Finish({b.Pooled(Pool::Kind::kMax, x, {{2, stride, 1, 1}, {2, stride}})});
  const Graph after = Rewritten(before, ActivationRules());
  EXPECT_TRUE(SameResults(before, after));
  return OpNames(after).at(RequantOf(after.operations.at(0).op)->table ? 0 : 1);
}

TEST(LateTable, FollowsAPoolThatShrinksTheMapIfItNeverFalls) {
  const Table rising = TableOf(kInt8, [](int64_t v) { return v * std::abs(v) / 128; });
  EXPECT_EQ(HolderOfTable(2, rising), "max_pool");
  EXPECT_EQ(HolderOfTable(1, rising), "conv");
  EXPECT_EQ(HolderOfTable(2, TableOf(kInt8, [](int64_t v) { return v * v / 129; })), "conv");
}

Graph Doubled(DataType type, ResizeAxis y, ResizeAxis x) {
  GraphSketch b;
  const Requant requant = Scaling({1, BitLength(y.numerator * x.numerator) - 1},
                                  type == kInt8 ? Rounding::kAwayFromZero : Rounding::kNatural);
  return b.Finish(
      {b.Add(Resize{Resize::Kind::kBilinear, b.In({1, 6, 7, 48}, type), y, x, requant}, {type, {1, 12, 14, 48}})});
}

TEST(ResizeLines, NeedOneAxisWhoseSumsFitInt16) {
  constexpr ResizeAxis kFine = {1024, 465, -279}, kCoarse = {256, 119, 0};
  for (const DataType type : {kInt8, kUint8}) {
    EXPECT_EQ(std::ranges::count(After(Doubled(type, kFine, kCoarse)), "add"), 12 + 14);
    EXPECT_EQ(std::ranges::count(After(Doubled(type, kCoarse, kFine)), "add"), 12 + 14);
  }
  EXPECT_THAT(After(Doubled(kInt8, kFine, {512, 237, 0})), ElementsAre("resize_bilinear"));
  EXPECT_THAT(After(Doubled(kInt8, {4, 2, -1}, {4, 2, -1})), ElementsAre("resize_bilinear"));
}

Graph BestClass(const Shape& shape, DataType type, DataType index) {
  GraphSketch b;
  return b.Finish({b.Reduced(Reduce::Kind::kArgMax, b.In(shape, type), 3, 0, index)});
}

TEST(ArgMaxRounds, GiveTheFirstOfEqualMaxima) {
  for (const int64_t classes : {2, 12, 19, 21, 81, 128}) {
    EXPECT_THAT(After(BestClass({2, 12, 18, classes}, kInt8, kInt32)), Not(Contains("arg_max"))) << classes;
    EXPECT_THAT(After(BestClass({1, 24, 17, classes}, kUint8, kInt64)), Not(Contains("arg_max"))) << classes;
  }
}

TEST(ArgMaxRounds, LeaveFewPixelsAndManyClasses) {
  EXPECT_THAT(After(BestClass({1, 2, 2, 21}, kInt8, kInt32)), ElementsAre("arg_max"));
  EXPECT_THAT(After(BestClass({1, 16, 16, 129}, kInt8, kInt32)), ElementsAre("arg_max"));
}

}  // namespace
}  // namespace carina::test
