#include <gtest/gtest.h>

#include "tests/fuzz/models/trial.h"

namespace carina::fuzz {
namespace {

class RandomModels : public testing::TestWithParam<uint32_t> {};

constexpr uint32_t kSeedsPerTest = 110;

TEST_P(RandomModels, AreLegalAndExact) {
  int unjudged = 0;
  for (uint32_t seed = GetParam(); seed < GetParam() + kSeedsPerTest; ++seed) {
    const Trial trial = RunTrial(DrawRecipe(seed));
    unjudged += trial.verdict == Trial::Verdict::kUnjudged ? 1 : 0;
    if (trial.verdict != Trial::Verdict::kFailed) continue;
    const Recipe reduced = Reduce(DrawRecipe(seed), trial.kind);
    FAIL() << ReportFailure(reduced, RunTrial(reduced));
  }
  EXPECT_LE(unjudged, kSeedsPerTest / 20);
}

INSTANTIATE_TEST_SUITE_P(FromSeed, RandomModels, testing::Range(0U, 4 * kSeedsPerTest, kSeedsPerTest),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace carina::fuzz
