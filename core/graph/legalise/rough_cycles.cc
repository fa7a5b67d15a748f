#include "core/graph/legalise/rough_cycles.h"

#include <algorithm>

#include "core/base/math.h"
#include "core/hardware/target/features.h"

namespace carina::legalise {
namespace {

// From its commands to its last write, for an operation with no work to speak of.
constexpr double kCyclesOfOperation = 200;
// The least that a sub-kernel takes, since its input must be fetched.
constexpr double kCyclesOfSubKernel = 24;
constexpr int64_t kLanes = 8, kLeastTaps = 4;
constexpr double kWeightsPerCycle = 8;

double OutputCycles(int64_t pixels, int64_t depth, const Accelerator& accelerator) {
  constexpr double kMacsPerElement = 64;
  return static_cast<double>(pixels * RoundUp(depth, kLanes)) * kMacsPerElement / std::min(accelerator.macs, 256);
}

}  // namespace

double RoughCycles(const WindowWork& work, const Accelerator& accelerator) {
  const Hwc& micro = accelerator.micro_blocks.front();
  const int64_t pixels = RoundUp(work.outputs.height, micro.height) * RoundUp(work.outputs.width, micro.width);
  const int64_t taps = work.taps_y * work.taps_x, depth = work.summed_depth;
  const int64_t steps = work.has_weights ? RoundUp(taps, kLeastTaps) : std::max(taps, kLeastTaps);
  // The array takes either 4 taps of 8 channels at a time, or 1 tap of 32.
  const auto products = static_cast<double>(
      depth == 0 ? steps * kLanes
                 : std::min(steps * RoundUp(depth, kLanes), taps * RoundUp(depth, kLeastTaps * kLanes)));
  const auto lanes = static_cast<double>(RoundUp(work.outputs.depth, kLanes));
  const double array = products * lanes * static_cast<double>(pixels * work.element_bytes) / accelerator.macs;
  const double weights = work.has_weights ? (depth == 0 ? products / kLanes : products) * lanes / kWeightsPerCycle : 0;
  const double fetches = kCyclesOfSubKernel * static_cast<double>(CeilDiv(work.taps_y, kSubKernelExtent) *
                                                                  CeilDiv(work.taps_x, kSubKernelExtent));
  // A U55 usually has its constants in flash, and the others in DRAM.
  const double constants = static_cast<double>(work.fetched_bytes) / (accelerator.product == Product::kU55 ? 1 : 4);
  const double output = OutputCycles(work.outputs.area(), work.outputs.depth, accelerator);
  return static_cast<double>(work.operations) *
         (kCyclesOfOperation + std::max({array, weights, constants, fetches, output}));
}

double RoughCopyCycles(int64_t pixels, int64_t depth, const Accelerator& accelerator) {
  const double cycles_of_burst = accelerator.product == Product::kU55 ? 8 : 2;
  return kCyclesOfOperation +
         std::max(OutputCycles(pixels, depth, accelerator), cycles_of_burst * static_cast<double>(pixels));
}

}  // namespace carina::legalise
