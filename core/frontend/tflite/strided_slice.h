#pragma once

#include <span>

#include "core/formats/tflite/model.h"
#include "core/graph/ir/ops.h"

namespace carina {

// What a STRIDED_SLICE takes of its input.
struct StridedSlice {
  Lattice at;
  Shape counts;  // For each axis of the input. A count may be 0.
  Shape result;  // The same with the new axes, and without those that an index has removed.
};

// The three operands have one entry each for an axis, a new axis or an ellipsis. Throws InputError if they do not suit
// the input.
StridedSlice StridedSliceOf(const tflite::Options& options, const Shape& input, std::span<const int64_t> begins,
                            std::span<const int64_t> ends, std::span<const int64_t> steps);

}  // namespace carina
