#pragma once

// The order in which the MAC array consumes weights, with the zeros that fill its idle lanes.

#include <cstdint>
#include <vector>

#include "core/hardware/weights/symbols.h"
#include "core/hardware/weights/weights.h"

namespace carina::weights {

// The steps of the hardware's loops, from the outside in.
struct LoopSteps {
  int64_t ifm_block = 1, pass = 1, run = 1;  // In input channels.
  int64_t tap_group = 1;                     // A sub-kernel's taps are padded to a multiple of this,
  int64_t group_gap = 0;                     // and each group is followed by this many more padding taps.

  int64_t PaddedTaps(int64_t taps) const;
};
LoopSteps StepsOf(const Accelerator& accelerator, const WeightLayout& layout);

// The most taps of a sub-kernel along an axis.
constexpr int64_t SubKernelTaps(int dilation) { return 8 / dilation; }

// Throws InternalError if the zero point is not a value of the filter's type.
Alphabet AlphabetOf(const Filter& filter);

// The symbols that one of the accelerator's standard decoders reads.
Bytes OrderWeights(const Accelerator& accelerator, const Filter& filter, Range channels, const WeightLayout& layout,
                   int decoder);

// The symbols of the fast decoder, which serves the standard decoders' lanes in turn.
Bytes OrderFastWeights(const Accelerator& accelerator, const Filter& filter, Range channels,
                       const WeightLayout& layout);

}  // namespace carina::weights
