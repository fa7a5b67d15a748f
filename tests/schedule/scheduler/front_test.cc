#include "core/schedule/front.h"

#include <gmock/gmock.h>

#include "core/schedule/sizes.h"

namespace carina {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using Subgraphs = std::vector<std::vector<Offer>>;

TEST(Front, KeepsOnlyWhatNothingBeats) {
  const Front front(Subgraphs{{{300, 5000}, {100, 9000}, {200, 9500}, {400, 4999}, {300, 6000}}}, false, 16);
  EXPECT_THAT(front.points(), ElementsAre(FieldsAre(100, 9000), FieldsAre(300, 5000)));
  EXPECT_THAT(front.OffersOf(1), ElementsAre(0));
  EXPECT_EQ(front.Fastest(299), 0);
  EXPECT_EQ(front.Fastest(300), 1);
  EXPECT_EQ(front.Fastest(1), 0);
}

TEST(Front, GivesSramToTheSubgraphThatGainsMostByIt) {
  const Subgraphs offers = {{{16, 1000}, {48, 900}}, {{16, 1000}, {48, 200}}};
  const Front apart(offers, false, 32);
  EXPECT_THAT(apart.points(), ElementsAre(FieldsAre(48, 2000), FieldsAre(80, 1200), FieldsAre(112, 1100)));
  EXPECT_THAT(apart.OffersOf(1), ElementsAre(0, 1));
  EXPECT_THAT(Front(offers, true, 32).points(), ElementsAre(FieldsAre(16, 2000), FieldsAre(48, 1100)));
}

TEST(Front, SizePaysAtMostFourPercentOfTheCyclesForOneOfTheSram) {
  EXPECT_EQ(Front(Subgraphs{{{9900, 10390}, {10000, 10000}}}, false, 16).Frugal({}), 0);
  EXPECT_EQ(Front(Subgraphs{{{9900, 10430}, {10000, 10000}}}, false, 16).Frugal({}), 1);
  EXPECT_EQ(Front(Subgraphs{{{9900, 10430}, {10000, 10000}}}, false, 16).Frugal(9999), 0);
}

TEST(Front, PerformanceDoublesTheSramOnlyForFourPercentOfTheCycles) {
  EXPECT_EQ(Front(Subgraphs{{{100'000, 1040}, {200'000, 1000}}}, false, 16).Balanced(), 0);
  EXPECT_EQ(Front(Subgraphs{{{100'000, 1050}, {200'000, 1000}}}, false, 16).Balanced(), 1);
  // A small model takes what it can use.
  EXPECT_EQ(Front(Subgraphs{{{1000, 1010}, {60'000, 1000}}}, false, 16).Balanced(), 1);
}

TEST(DedicatedSizes, AreThoseOfRealMemories) {
  const auto in_kib = [](std::vector<int64_t> sizes) {
    for (int64_t& size : sizes) size /= 1024;
    return sizes;
  };
  EXPECT_THAT(in_kib(DedicatedSizes(INT32_MAX, 384 * 1024)), ElementsAre(0, 16, 32, 64, 96, 128, 192, 256, 384));
  EXPECT_THAT(in_kib(DedicatedSizes(INT32_MAX, 40 * 1024)), ElementsAre(0, 16, 32, 64));
  EXPECT_THAT(in_kib(DedicatedSizes(20 * 1024, {})), ElementsAre(0, 16, 20));
}

}  // namespace
}  // namespace carina
