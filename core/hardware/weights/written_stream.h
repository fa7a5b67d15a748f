#pragma once

// A weight stream that the NPU writes itself, so that a U55 or U65 can multiply two computed tensors on its MAC array.
//
// The standard format has slices of fixed width, in which each weight is one byte that depends on nothing else. But
// a byte reaches only -127 to 128, and an int8 less its zero point can be anything from -255 to 255. So the stream
// belongs to a 1x1 convolution that reads its input twice over. The first copy meets the constant -(zero point + 1),
// and the second meets value + 1. The two products add up to the one that is wanted.
//
//     head: the slice of constants, and the header of the next | one byte for each value | kStreamFiller

#include <cstdint>

#include "core/base/bytes.h"
#include "core/base/math.h"

namespace carina {

// The weights of one core. They are ordered for depth-first traversal, with one block that has all the outputs.
struct WrittenStream {
  static constexpr int64_t kRun = 8;                    // So many inputs of one output are adjacent.
  static constexpr int64_t kMaxValues = (1 << 15) - 1;  // Of a slice, with padding.
  static constexpr int8_t kPadding = 0;                 // The byte of a weight that belongs to no input or output.
  static constexpr int8_t kStreamFiller = -1;           // At least one, and up to a multiple of 16 bytes.

  int64_t outputs, inputs;
  int64_t output_group;  // The depth of the micro-block.
  int64_t input_block;   // 32 for an 8-bit input, and 16 for a 16-bit one.

  int64_t padded_inputs() const { return RoundUp(inputs, input_block); }
  int64_t padded_outputs() const { return RoundUp(outputs, output_group); }
  int64_t value_bytes() const { return padded_inputs() * padded_outputs(); }

  // Where a value lies among the others. The order is [input block][output group][run][output][input].
  int64_t OffsetOf(int64_t output, int64_t input) const;

  Bytes Head(int zero_point) const;
  static uint8_t ByteOf(int8_t value);
};

}  // namespace carina
