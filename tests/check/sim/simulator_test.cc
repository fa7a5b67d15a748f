#include "core/check/sim/simulator.h"

#include <gmock/gmock.h>

#include "core/check/sim/arithmetic.h"
#include "core/check/sim/fault.h"
#include "tests/check/sim/stream_builder.h"

namespace carina::sim {
namespace {

using isa::Code;
using isa::ElementwiseMode;
using test::StreamBuilder;
using testing::ElementsAre;
using testing::HasSubstr;

const Accelerator& U55() { return *FindAccelerator("ethos-u55-128"); }
const Accelerator& U85() { return *FindAccelerator("ethos-u85-256"); }

// Two int32 values at 0 and two at 16 make two at 32.
StreamBuilder Int32Operation(const Accelerator& accelerator, ElementwiseMode mode) {
  constexpr DataType kType = DataType::kInt32;
  return StreamBuilder(accelerator).Elementwise(mode, {1, 1, 2}, {0, kType}, {16, kType}, {32, kType});
}

std::vector<int32_t> Simulate(const Accelerator& accelerator, StreamBuilder& stream, const std::vector<int32_t>& a,
                              const std::vector<int32_t>& b) {
  const Memory memory(48);
  std::ranges::copy(AsBytes(a), memory.region().Write({0, 4 * std::ssize(a)}).begin());
  std::ranges::copy(AsBytes(b), memory.region().Write({16, 16 + 4 * std::ssize(b)}).begin());
  Simulator(accelerator, 1'000'000).Run(stream.Finish(), {Region(), memory.region()});
  const ByteView result = memory.region().Read({32, 40});
  return {Load<int32_t>(result.data()), Load<int32_t>(&result[4])};
}

auto Breaks(Rule rule, const std::string& text) {
  return testing::Throws<Fault>(
      testing::AllOf(testing::Property(&Fault::rule, rule), testing::Property(&Fault::what, HasSubstr(text))));
}

TEST(Scaler, RoundsAsEachModeSays) {
  using enum Scaling::Rounding;
  const auto halves = [](Scaling::Rounding rounding) {
    const Scaler scaler({1, 1, rounding});
    return std::vector{scaler(3), scaler(-3)};
  };
  EXPECT_THAT(halves(kNatural), ElementsAre(2, -1));
  EXPECT_THAT(halves(kSymmetric), ElementsAre(2, -2));
  EXPECT_THAT(halves(kTruncateToZero), ElementsAre(1, -1));
  EXPECT_THAT(halves(kTruncateToLower), ElementsAre(1, -2));
  // A quarter becomes a half in the first of two roundings, and then one.
  EXPECT_EQ(Scaler({1 << 30, 32, kDoubleSymmetric})(1), 1);
  EXPECT_EQ(Scaler({1 << 30, 32, kNatural})(1), 0);
}

TEST(Simulator, IgnoresTheMultiplierOfAWideProduct) {
  for (const Accelerator* accelerator : {&U55(), &U85()}) {
    StreamBuilder stream = Int32Operation(*accelerator, ElementwiseMode::kMul).Set(Code::kOfmScale, 2, 1000).Issue();
    EXPECT_THAT(Simulate(*accelerator, stream, {8, -40}, {3, 5}), ElementsAre(6, -50));
  }
}

TEST(Simulator, WrapsAnOverflowOnlyWhereThatIsKnown) {
  StreamBuilder u85 = Int32Operation(U85(), ElementwiseMode::kAdd).Issue();
  EXPECT_THAT(Simulate(U85(), u85, {INT32_MAX, 1}, {1, 1}), ElementsAre(INT32_MIN, 2));
  StreamBuilder u55 = Int32Operation(U55(), ElementwiseMode::kAdd).Issue();
  EXPECT_THAT([&] { Simulate(U55(), u55, {INT32_MAX, 1}, {1, 1}); }, Breaks(Rule::kUnknown, "2147483648 overflows"));
}

TEST(Simulator, RefusesToComputeWithUnwrittenBytes) {
  StreamBuilder stream = Int32Operation(U55(), ElementwiseMode::kAdd).Issue();
  EXPECT_THAT([&] { Simulate(U55(), stream, {1, 2}, {3}); },
              Breaks(Rule::kUndefined, "(ELEMENTWISE ADD): it reads byte 20"));
}

TEST(Simulator, LetsATransferCarryUnwrittenBytes) {
  StreamBuilder stream = StreamBuilder(U55()).Copy(0, 32, 16);
  EXPECT_THAT(Simulate(U55(), stream, {7, 9}, {}), ElementsAre(7, 9));
  EXPECT_THAT([&] { Simulate(U55(), stream, {7}, {}); }, Breaks(Rule::kUndefined, "byte 36"));
}

TEST(Simulator, StaysInsideItsRegions) {
  StreamBuilder stream = Int32Operation(U85(), ElementwiseMode::kAdd).Set(Code::kOfmBase0, 0, 44).Issue();
  EXPECT_THAT([&] { Simulate(U85(), stream, {1, 2}, {3, 4}); }, Breaks(Rule::kOverlap, "outside"));
}

TEST(Simulator, EndsALoopThatDoesNot) {
  StreamBuilder stream = StreamBuilder(U85()).Set(Code::kBranch, 0, 0);
  EXPECT_THAT([&] { Simulate(U85(), stream, {}, {}); }, Breaks(Rule::kLimit, "loop"));
}

}  // namespace
}  // namespace carina::sim
