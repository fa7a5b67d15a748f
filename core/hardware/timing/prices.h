#pragma once

// The cycle model for passes that run before the schedule, and must choose between forms of one piece of work.

#include <cstdint>

#include "core/hardware/operation/layer.h"
#include "core/hardware/timing/machine.h"

namespace carina {

// Prices a layer as if it ran whole and alone, on maps in NHWC, with the best of a few blocks.
class Prices {
 public:
  explicit Prices(const Target& target) : machine_(target) {}

  const Accelerator& accelerator() const { return machine_.accelerator; }

  // Where a buffer of this size will probably lie. Without dedicated SRAM both regions are one memory.
  static Region RegionFor(int64_t size_bytes);

  // Of a layer of one stage that reads one map. A convolution needs no weights yet, only their encoded size.
  double Cycles(const npu::Layer& layer, int64_t weight_bytes = 0, Region input = Region::kFast,
                Region output = Region::kFast) const;

  // Of bringing a convolution's weights and scales into SRAM, which Cycles() leaves out.
  double FetchCycles(const npu::Layer& layer, int64_t weight_bytes) const;

 private:
  Machine machine_;
};

// The encoded size of weights of which one for each output is 1 and all others are 0.
constexpr int64_t OneHotWeightBytes(int64_t outputs) {
  constexpr int64_t kHeaderBytes = 32, kBytesOfZeroRun = 2;
  return kHeaderBytes + kBytesOfZeroRun * outputs;
}

}  // namespace carina
