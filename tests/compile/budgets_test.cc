// What a user may expect of an SRAM budget.

#include <gmock/gmock.h>

#include "core/formats/tflite/builder.h"
#include "tests/compile/compiling.h"
#include "tests/schedule/networks/networks.h"

namespace carina {
namespace {

class Budgets : public testing::TestWithParam<std::pair<const char*, const char*>> {
 protected:
  static Report Within(const Bytes& model, std::optional<int64_t> budget_bytes,
                       Optimise optimise = Optimise::kPerformance) {
    CompileOptions options = OptionsFor(GetParam().first, GetParam().second);
    options.sram_budget_bytes = budget_bytes;
    options.optimise = optimise;
    const CompileResult result = Try(model, options);
    EXPECT_EQ(result.message, "");
    return result.report;
  }
};
INSTANTIATE_TEST_SUITE_P(, Budgets,
                         testing::Values(std::pair("ethos-u55-128", "Shared_Sram"),
                                         std::pair("ethos-u85-256", "Dedicated_Sram")),
                         [](const auto& info) { return std::string(info.param.second); });

// So a larger budget is never refused and never slower.
TEST_P(Budgets, GiveExactlyTheLargestPointOfTheFrontThatFits) {
  for (const auto& [name, model] : test::AllNetworks()) {
    SCOPED_TRACE(name);
    const std::vector<FrontPoint> front = Within(model, std::nullopt).front;
    for (size_t k = 0; k < front.size(); ++k) {
      const int64_t most = k + 1 < front.size() ? front[k + 1].sram_bytes - 1 : 2 * front[k].sram_bytes;
      for (const int64_t budget : {front[k].sram_bytes, most}) {
        const Report report = Within(model, budget);
        EXPECT_EQ(report.cycles, front[k].cycles) << budget;
        EXPECT_LE(report.sram_bytes, front[k].sram_bytes) << budget;
      }
    }
  }
}

TEST(OverBudget, CountsAResultThatLiesOnItsInputOnce) {
  tflite::ModelBuilder b;
  CompileOptions options = OptionsFor("ethos-u55-128");
  options.disabled_passes = {"cascade"};
  options.sram_budget_bytes = 16;
  const CompileResult result = Try(b.Finish({b.Conv(b.Unary("TANH", b.Input({1, 32, 32, 16})), 8)}), options);
  EXPECT_THAT(result.message, testing::HasSubstr("at least 24576 bytes"));
  EXPECT_THAT(result.message, testing::HasSubstr("The peak is at op 1 CONV_2D"));
}

TEST(Residents, LeaveRoomForACascadeThatReachesSharedWeights) {
  tflite::ModelBuilder b;
  const int padded = b.Pad(b.Input({1, 4, 5, 20}), {2, 1, 1, 0}, {1, 3, 0, 0});
  const int x = b.Conv(b.Conv(padded, 17, {5, 5, 1, 1, tflite::kValid}), 17, {1, 4, 2, 2});
  Sound(b.Finish({b.Conv(x, 1, {5, 4})}), OptionsFor("ethos-u85-256"));
}

TEST_P(Budgets, SizeIsNeitherLargerNorFasterThanPerformance) {
  for (const auto& [name, model] : test::AllNetworks()) {
    const Report fast = Within(model, std::nullopt), small = Within(model, std::nullopt, Optimise::kSize);
    EXPECT_LE(small.sram_bytes, fast.sram_bytes) << name;
    EXPECT_GE(small.cycles, fast.cycles) << name;
  }
}

}  // namespace
}  // namespace carina
