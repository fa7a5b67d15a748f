#pragma once

// Puts decoded weights back in their places in the filter.

#include <cstdint>
#include <span>
#include <vector>

#include "core/base/bytes.h"
#include "core/hardware/target/accelerator.h"

namespace carina::sim {

// What the registers say of a CONV's or DEPTHWISE's weights.
struct WeightShape {
  int64_t outputs = 0, height = 0, width = 0, inputs = 0;  // In taps; a depthwise filter has one input.
  int64_t block_depth = 0, micro_block_depth = 0;
  int64_t sub_kernel_height = 8, sub_kernel_width = 8;  // In taps.
  int64_t stride_y = 1, stride_x = 1;
  int cores = 1;
  bool wide_ifm = false;  // 16 bits.
  bool depthwise = false, part_kernel_first = false, sparse = false, fast = false;

  bool operator==(const WeightShape&) const = default;
};

// The filter as OHWI, from one stream for each decoder. Throws InputError if a stream is malformed, has too many or too
// few weights, has padding that is not zero, or is not as sparse as declared.
std::vector<int16_t> DecodeFilter(const Accelerator& accelerator, const WeightShape& shape,
                                  std::span<const ByteView> streams);

}  // namespace carina::sim
