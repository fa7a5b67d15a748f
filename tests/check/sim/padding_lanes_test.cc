#include "core/check/rules/padding_lanes.h"

#include <gmock/gmock.h>

#include "core/check/sim/fault.h"

namespace carina::rules {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr int kRegion = 1;

Footprint BytesAt(int64_t address, int64_t size) { return Footprint(sim::Extent{kRegion, {address, address + size}}); }

// Each test's map lies across the end of a page. The parameter is its address.
class Lanes : public testing::TestWithParam<int64_t> {
 protected:
  // Two pixels of 13 channels, so that bytes 13 to 15 and 29 to 31 are padding.
  Lanes() {
    const sim::FeatureMap map{.storage = sim::FeatureMap::Storage::kMemory,
                              .shape = {1, 2, 13},
                              .region = kRegion,
                              .bricks = true,
                              .bases = {start},
                              .width0 = 2,
                              .height0 = 1,
                              .height1 = 1};
    lanes.Write(map, Footprint::OfWrite(map, sim::Box::Of(map.shape)));
  }

  void Copy(int64_t from, int64_t to, int64_t size) {
    lanes.Copy({.source = {.region = kRegion, .address = from},
                .destination = {.region = kRegion, .address = to},
                .length = size},
               BytesAt(to, size));
  }

  // Which of the 32 bytes from `address` on may not be read.
  std::vector<int> RubbishAt(int64_t address) const {
    std::vector<int> offsets;
    for (int offset = 0; offset < 32; ++offset) {
      try {
        lanes.RequireNoneIn(BytesAt(address + offset, 1), "it reads");
      } catch (const sim::Fault&) {
        offsets.push_back(offset);
      }
    }
    return offsets;
  }

  const int64_t start = GetParam();
  PaddingLanes lanes;
};

TEST_P(Lanes, AreRubbishUntilTheyAreOverwritten) {
  EXPECT_THAT(RubbishAt(start), ElementsAre(13, 14, 15, 29, 30, 31));
  Copy(0, start + 14, 16);
  EXPECT_THAT(RubbishAt(start), ElementsAre(13, 30, 31));
}

TEST_P(Lanes, AreTakenAlongByATransfer) {
  Copy(start + 2, 64, 28);
  EXPECT_THAT(RubbishAt(64), ElementsAre(11, 12, 13, 27));
  EXPECT_THAT(RubbishAt(96), IsEmpty());
  Copy(start, start + 1, 31);
  EXPECT_THAT(RubbishAt(start), ElementsAre(14, 15, 16, 30, 31));
}

TEST_P(Lanes, AreNamedByTheirFirstByte) {
  EXPECT_THAT([&] { lanes.RequireNoneIn(BytesAt(0, 2 * start), "it reads"); },
              testing::ThrowsMessage<sim::Fault>(testing::HasSubstr(StartOf({kRegion, {start + 13, start + 14}}))));
}

// No machine could keep a mark for every byte below the second address.
INSTANTIATE_TEST_SUITE_P(NearAndFar, Lanes, testing::Values(PaddingLanes::kPageBytes - 14, (int64_t{1} << 40) - 16));

}  // namespace
}  // namespace carina::rules
