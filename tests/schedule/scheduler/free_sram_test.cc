#include "core/schedule/realise/free_sram.h"

#include <gmock/gmock.h>

namespace carina {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

// Free from time 9 below 100, from 5 below 300, in use until 20 below 400, and never used up to 500.
FreeSram Staircase() {
  FreeSram free(500);
  free.Occupy({0, 300}, 5);
  free.Occupy({0, 100}, 9);
  free.Occupy({300, 400}, 20);
  return free;
}

int64_t Itself(int64_t time) { return time; }

TEST(FreeSram, JoinsStretchesThatAreFreeAtATime) {
  EXPECT_THAT(Staircase().GapSizes(5), ElementsAre(200, 100));
  EXPECT_THAT(Staircase().GapSizes(10), ElementsAre(300, 100));
  EXPECT_THAT(Staircase().StretchesOf({50, 150}),
              ElementsAre(FieldsAre(Range{50, 100}, 9), FieldsAre(Range{100, 150}, 5)));
}

TEST(FreeSram, FindsTheBytesThatCanBeFilledSoonest) {
  EXPECT_EQ(Staircase().Find(100, 10, Itself, {}), 400);
  EXPECT_EQ(Staircase().Find(250, 10, Itself, {}), 50);
  EXPECT_EQ(Staircase().Find(250, 8, Itself, {}), std::nullopt);
}

TEST(FreeSram, TakesThePreferredOfEqualPlacesAndElseTheLowest) {
  FreeSram free = Staircase();
  free.ForgetBefore(9);
  EXPECT_EQ(free.Find(50, 10, Itself, {}), 0);
  EXPECT_EQ(free.Find(50, 10, Itself, 170), 170);
  EXPECT_EQ(free.Find(50, 10, Itself, 270), 0);
}

}  // namespace
}  // namespace carina
