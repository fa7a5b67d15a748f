#include "core/hardware/weights/weights.h"

#include <gtest/gtest.h>

#include <random>

#include "core/base/error.h"
#include "core/base/math.h"
#include "core/check/sim/weight_order.h"

namespace carina {
namespace {

struct Layer {
  const Accelerator* accelerator;
  Bytes data;
  Filter filter;
  Range channels;
  WeightLayout layout;
};

Layer RandomLayer(unsigned seed) {
  std::mt19937 random(seed);
  const auto pick = [&](int least, int most) { return least + static_cast<int>(random() % (most - least + 1)); };
  Layer layer{&Accelerators()[seed % Accelerators().size()]};
  const bool u85 = layer.accelerator->family() == Family::kU85;
  const auto& micro_blocks = layer.accelerator->micro_blocks;

  WeightLayout& layout = layer.layout;
  layout.traversal = static_cast<Traversal>(pick(0, 2));
  const bool depthwise = layout.traversal == Traversal::kDepthwise;
  layout.micro_block_depth = static_cast<int>(micro_blocks[random() % micro_blocks.size()].depth);
  layout.block_depth = std::max(16, layout.micro_block_depth) * pick(1, 2);
  layout.ifm_element_bytes = pick(1, 2);
  layout.stride_y = pick(1, 3), layout.stride_x = pick(1, 3);
  layout.dilation_y = pick(1, 2), layout.dilation_x = pick(1, 2);
  layout.sparse = u85 && !depthwise && pick(0, 2) == 0;
  layout.fast = u85 && !depthwise && pick(0, 2) == 0;

  const int kernel = depthwise || seed % 4 == 0 ? 10 : 3;
  Filter& filter = layer.filter;
  filter = {nullptr, pick(0, 1) == 0, 0, pick(1, 80), pick(1, kernel), pick(1, kernel)};
  filter.inputs = depthwise ? 1 : pick(1, kernel > 3 ? 20 : 140);
  filter.zero_point = filter.is_signed ? 0 : pick(100, 150);
  const int spread = pick(1, 50);
  for (int64_t i = 0; i < filter.outputs * filter.height * filter.width * filter.inputs; ++i) {
    const bool pruned = layout.sparse && i % filter.inputs % 2 == 1;
    layer.data.push_back(filter.zero_point + (pruned ? 0 : pick(-spread, spread) + pick(-spread, spread)));
  }
  filter.data = layer.data.data();
  layer.channels = {pick(0, static_cast<int>(filter.outputs) / 4), filter.outputs};
  return layer;
}

TEST(EncodeWeights, GivesWhatTheSimulatorDecodes) {
  for (unsigned seed = 0; seed < 330; ++seed) {
    SCOPED_TRACE(seed);
    const auto [accelerator, data, filter, channels, layout] = RandomLayer(seed);
    const std::vector<Bytes> streams = EncodeWeights(*accelerator, filter, channels, layout);
    const sim::WeightShape shape{channels.size(),
                                 filter.height,
                                 filter.width,
                                 filter.inputs,
                                 layout.block_depth,
                                 layout.micro_block_depth,
                                 8 / layout.dilation_y,
                                 8 / layout.dilation_x,
                                 layout.stride_y,
                                 layout.stride_x,
                                 accelerator->cores,
                                 layout.ifm_element_bytes == 2,
                                 layout.traversal == Traversal::kDepthwise,
                                 layout.traversal == Traversal::kPartKernelFirst,
                                 layout.sparse,
                                 layout.fast};
    std::vector<int16_t> expected;
    for (size_t i = channels.begin * filter.height * filter.width * filter.inputs; i < data.size(); ++i) {
      expected.push_back(static_cast<int16_t>(static_cast<int8_t>(data[i] - filter.zero_point)));
    }
    ASSERT_TRUE(sim::DecodeFilter(*accelerator, shape, std::vector<ByteView>(streams.begin(), streams.end())) ==
                expected);
  }
}

TEST(EstimateWeightBytes, IsCloseToTheEncodedSize) {
  int64_t total = 0, total_error = 0;
  for (unsigned seed = 0; seed < 330; ++seed) {
    const Layer layer = RandomLayer(seed);
    const FilterStatistics statistics = AnalyseFilter(layer.filter);
    EXPECT_TRUE(statistics.is_sparse || !layer.layout.sparse);
    int64_t size = 0;
    for (const Bytes& stream : EncodeWeights(*layer.accelerator, layer.filter, layer.channels, layer.layout)) {
      size += std::ssize(stream);
    }
    const int64_t estimate =
        EstimateWeightBytes(*layer.accelerator, layer.filter, statistics, layer.channels.size(), layer.layout);
    // Filters that are mostly padding are the hardest, and weigh little.
    EXPECT_NEAR(estimate, size, size * 0.5 + 64) << "seed " << seed;
    total += size;
    total_error += std::abs(estimate - size);
  }
  EXPECT_LT(total_error, total * 0.03);
}

TEST(AnalyseFilter, FindsSparsityOnlyWhereEveryGroupHasIt) {
  Bytes data = {1, 0, 0, 2, 3, 4, 0, 5, 6, 0, 7, 8};
  const Filter filter{data.data(), true, 0, 2, 1, 1, 6};
  EXPECT_TRUE(AnalyseFilter(filter).is_sparse);
  data[0] = 0x80;
  EXPECT_FALSE(AnalyseFilter(filter).is_sparse);
  data[0] = data[9] = 1;
  EXPECT_FALSE(AnalyseFilter(filter).is_sparse);
}

TEST(EncodeScales, DealsChannelsToTheCoresOfAU65) {
  const ScaleRecord records[] = {{-2, 0x80000001, 33}, {1, 2, 3}, {4, 5, 6}};
  const std::vector<Bytes> streams = EncodeScales(*FindAccelerator("ethos-u65-512"), records, false, 8);
  Bytes even = {0xFE, 0xFF, 0xFF, 0xFF, 0xFF, 1, 0, 0, 0x80, 33, 4, 0, 0, 0, 0, 5, 0, 0, 0, 6};
  even.resize(32);
  EXPECT_EQ(streams, (std::vector<Bytes>{even, {1, 0, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0, 0, 0, 0}}));
}

TEST(EncodeScales, FollowsTheAccumulatorsOfAU85) {
  const Accelerator& accelerator = *FindAccelerator("ethos-u85-1024");
  const ScaleRecord record[] = {{-1, 0x1234, 7}};
  Bytes wide = {0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0x34, 0x12, 7};
  wide.resize(320);
  EXPECT_EQ(EncodeScales(accelerator, record, true, 32)[0], wide);
  const ScaleRecord too_large[] = {{0, Pow2(15), 7}};
  EXPECT_THROW(EncodeScales(accelerator, too_large, true, 32), InternalError);
  EXPECT_EQ(EncodeScales(accelerator, too_large, false, 16)[0].size(), 160);
}

}  // namespace
}  // namespace carina
