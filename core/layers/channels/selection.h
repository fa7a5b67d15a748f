#pragma once

// Follows the channels of a map through the operations that only move data.

#include <cstdint>
#include <optional>
#include <vector>

#include "core/graph/ir/graph.h"

namespace carina {

// A value that holds some channels of every pixel of a map, each at most once. In row-major order its elements are
// [outer, pixels, inner], so NHWC has an `outer` of 1 and NCHW an inner size of 1.
struct Selection {
  ValueId source{};  // The map, whose last axis holds the channels.
  int64_t pixels = 0, outer = 1;
  std::vector<int64_t> channels;  // Of the source, [outer, inner].
};

// All of a map, as it is.
Selection WholeOf(ValueId map, const TensorType& type);

// What an operation makes of its input's selection, which has the shape `from`. Nothing if it moves pixels or repeats.
std::optional<Selection> After(const Transpose& op, const Selection& input, const Shape& from);
std::optional<Selection> After(const Slice& op, const Selection& input, const Shape& from, const Shape& to);

// The same for a join, from a selection and a shape for each piece. The selections must have one source.
std::optional<Selection> After(const Join& op, const std::vector<Selection>& pieces, const std::vector<Shape>& from,
                               const Shape& to);

// Whether each channel of the result comes from the same channel of the operands alone.
bool PassesChannelsOn(const Graph& graph, const Operation& operation);

// The number of stretches in which each channel is one more than that before.
int64_t CountRuns(const std::vector<int64_t>& channels);

}  // namespace carina
