#pragma once

#include <boost/container/small_vector.hpp>
#include <optional>
#include <span>
#include <vector>

#include "core/graph/ir/graph.h"
#include "core/layers/program/program.h"

namespace carina {

// Where a tensor of any rank lies in a buffer. Offset and strides are in bytes; a stride may be 0 or negative.
struct View {
  using Strides = boost::container::small_vector<int64_t, 6>;

  npu::BufferId buffer{};
  TensorType type;
  int64_t offset = 0;
  Strides strides;

  static View Dense(npu::BufferId buffer, TensorType type);

  const Shape& shape() const { return type.shape; }
  int64_t element_bytes() const { return SizeOf(type.element); }

  View Sliced(const Lattice& at, Shape shape) const;
  View Transposed(const std::vector<int>& order) const;
  View BroadcastTo(const Shape& to) const;
  // The same elements in row-major order under another shape or type, if strides can express that.
  std::optional<View> As(TensorType other) const;
  // The strides of that view. Returns whether there is one.
  bool StridesAs(DataType other, std::span<const int64_t> shape, Strides& result) const;
  std::optional<View> Reshaped(Shape shape) const { return As({type.element, std::move(shape)}); }

  bool IsDense() const;
  bool RunsForwards() const;
  // As every operation can take it: forwards, without repeats, and with adjacent channels.
  bool IsPlain() const;
  bool HasSamePlaceAs(const View& other) const;
};

// The height, width and depth under which a tensor is stored and worked on.
Hwc FeatureMapShape(const Shape& shape);

inline Shape ToShape(const Hwc& shape) { return {shape.height, shape.width, shape.depth}; }

// Of a view of rank 3 whose channels are adjacent.
npu::Map ToMap(const View& view);
// The same for its first elements on each axis.
npu::Map ToMap(const View& view, const Hwc& shape);

}  // namespace carina
