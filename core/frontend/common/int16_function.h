#pragma once

// Any function of int16 data, given as its results for all 65536 values from the lowest up. They have 8 or 16 bits.

#include <optional>

#include "core/graph/ir/builder.h"

namespace carina {

// The function as one rescale or comparison, if it is one.
std::optional<ValueId> SimpleInt16Function(GraphBuilder& b, ValueId input, const Tensor& results);

// The hardware's table through the function's value at every 128th input, and how far off it is at worst.
struct Interpolation {
  Table table;
  int64_t error;
};
// Nothing if the function is too steep.
std::optional<Interpolation> InterpolationOf(const Tensor& results);

// The function exactly, in some dozens of operations. Throws Unsupported if it is too irregular.
ValueId ExactInt16Function(GraphBuilder& b, ValueId input, const Tensor& results);

}  // namespace carina
