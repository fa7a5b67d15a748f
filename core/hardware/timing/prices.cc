#include "core/hardware/timing/prices.h"

#include <algorithm>
#include <limits>

#include "core/base/math.h"
#include "core/hardware/command/tiling.h"
#include "core/hardware/timing/cost.h"

namespace carina {
namespace {

constexpr int64_t kRecordBytes = 10;  // Of one channel's bias and scale.
// An operation that is like the one before sets little but its addresses.
constexpr double kWordsOfOperation = 12;

FeatureMap InNhwc(const npu::Map& map, Region region) {
  return {region, map.type, false, map.shape, 0, map.stride_y, map.stride_x, SizeOf(map.type)};
}

// Tries each width from the widest down by halves, with the tallest block that fits.
double CyclesWithBestArea(Kernel& kernel, const BlockLimits& limits, const Machine& machine) {
  const Hwc shape = kernel.shape();
  Hwc& block = kernel.tiling.block;
  const auto largest = [](int64_t size, int64_t step, int64_t max) {
    return RoundUp(CeilDiv(size, CeilDiv(size, max)), step);
  };
  const auto halve = [](int64_t size, int64_t step) { return size == step ? 0 : RoundUp(size / 2, step); };
  const int64_t tallest = largest(shape.height, limits.step.height, limits.max.height);
  double least = std::numeric_limits<double>::infinity();
  for (block.width = largest(shape.width, limits.step.width, limits.max.width); block.width > 0;
       block.width = halve(block.width, limits.step.width)) {
    block.height = tallest;
    while (block.height > 0 && !Fits(kernel, machine.accelerator))
      block.height = halve(block.height, limits.step.height);
    if (block.height == 0) continue;
    const double cycles = CostOf(kernel, machine).alone();
    if (cycles >= least) break;
    least = cycles;
  }
  return least;
}

}  // namespace

Region Prices::RegionFor(int64_t size_bytes) {
  // A third of the 384 KiB of Arm's standard systems: an operation's input and output must fit beside what is live.
  constexpr int64_t kLargestInSram = 128 << 10;
  return size_bytes > kLargestInSram ? Region::kArena : Region::kFast;
}

double Prices::Cycles(const npu::Layer& layer, int64_t weight_bytes, Region input, Region output) const {
  Kernel kernel{.layer = &layer, .box = npu::WholeOf(layer.shape), .output = InNhwc(layer.output, output)};
  kernel.inputs.push_back(InNhwc(layer.ifm(), input));
  if (npu::HasWeights(layer.function())) {
    kernel.weights.push_back({Region::kFast, {0, weight_bytes}});
    kernel.scales.push_back({Region::kFast, {0, kRecordBytes * layer.shape.depth}});
  }
  double least = std::numeric_limits<double>::infinity();
  for (const bool part_kernel_first : {false, true}) {
    if (part_kernel_first && layer.function() != npu::Function::kConv) continue;
    kernel.tiling.part_kernel_first = part_kernel_first;
    for (const Hwc& micro_block : MicroBlocksFor(kernel, accelerator())) {
      kernel.tiling.micro_block = micro_block;
      const BlockLimits limits = BlockLimitsOf(kernel, accelerator());
      kernel.tiling.block.depth = std::min(limits.whole_depth, limits.max.depth);
      least = std::min(least, CyclesWithBestArea(kernel, limits, machine_));
    }
  }
  return least + kWordsOfOperation * machine_.CyclesPerWord();
}

double Prices::FetchCycles(const npu::Layer& layer, int64_t weight_bytes) const {
  return CostOf(Dma{{Region::kConstants, {0, weight_bytes + kRecordBytes * layer.shape.depth}},
                    {Region::kFast, {0, weight_bytes + kRecordBytes * layer.shape.depth}}},
                machine_)
      .alone();
}

}  // namespace carina
