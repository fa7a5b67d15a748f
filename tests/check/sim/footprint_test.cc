#include "core/check/rules/footprint.h"

#include <gtest/gtest.h>

#include <random>
#include <set>

namespace carina::rules {
namespace {

TEST(Footprint, HoldsExactlyTheBytesOfTheElements) {
  std::minstd_rand random;
  const auto draw = [&](int64_t low, int64_t high) { return low + static_cast<int64_t>(random() % (high - low + 1)); };
  const auto part = [&](int64_t size) {
    const int64_t begin = draw(0, size - 1);
    return Range{begin, draw(begin + 1, size)};
  };
  for (int trial = 0; trial < 400; ++trial) {
    sim::FeatureMap map{sim::FeatureMap::Storage::kMemory, {draw(1, 5), draw(1, 5), draw(1, 50)}, draw(1, 2)};
    map.bricks = draw(0, 1) == 1;
    for (int64_t& base : map.bases) base = draw(0, 2000);
    map.width0 = draw(1, 7);
    map.height0 = draw(1, 7);
    map.height1 = draw(1, 7);
    map.stride_y = draw(-100, 300);
    map.stride_x = draw(-20, 80);
    map.stride_c = map.bricks ? draw(0, 200) : map.element_bytes;
    const sim::Box box{part(map.shape.height), part(map.shape.width), part(map.shape.depth)};

    std::set<int64_t> expected, found;
    map.ForEachRun(box, [&](int64_t address, int64_t, int64_t, Range channels) {
      for (int64_t k = 0; k < channels.size() * map.element_bytes; ++k) expected.insert(address + k);
    });
    const Footprint footprint = Footprint::OfElements(map, box);
    for (const sim::Extent& extent : footprint.extents()) {
      for (int64_t byte = extent.bytes.begin; byte < extent.bytes.end; ++byte) found.insert(byte);
    }
    ASSERT_EQ(found, expected) << "trial " << trial;
  }
}

TEST(Footprint, TakesADenseMapOfAnySizeAsOnePiece) {
  sim::FeatureMap map{sim::FeatureMap::Storage::kMemory, {30000, 30000, 2}};
  map.width0 = map.height0 = map.height1 = 32768;
  map.stride_x = 2;
  map.stride_y = 60000;
  const Footprint footprint = Footprint::OfElements(map, sim::Box::Of(map.shape));
  EXPECT_EQ(footprint.extents().size(), 1);
  EXPECT_EQ(footprint.size_bytes(), 1'800'000'000);
}

}  // namespace
}  // namespace carina::rules
