#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "core/base/tensor.h"
#include "core/graph/ir/ops.h"

namespace carina {

// Where the elements of some shape lie in a flat array.
struct Strided {
  int64_t offset = 0;
  std::vector<int64_t> strides;
  bool operator==(const Strided&) const = default;
};

// Of a dense array that is repeated along its axes of size 1, and along those that it lacks of `rank`.
inline Strided BroadcastTo(const Shape& from, size_t rank) {
  const Shape shape = WithRank(from, rank);
  Strided strided{0, DenseStrides(shape)};
  for (size_t axis = 0; axis < rank; ++axis) strided.strides[axis] *= shape[axis] == 1 ? 0 : 1;
  return strided;
}

// Of a lattice in a dense array of the shape.
inline Strided OnLattice(const Shape& shape, const Lattice& lattice) {
  Strided strided{0, DenseStrides(shape)};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    strided.offset += lattice.begin[axis] * strided.strides[axis];
    strided.strides[axis] *= lattice.step[axis];
  }
  return strided;
}

// Calls `visit` with each element's positions in all the arrays, in row-major order.
template <size_t kArrays, typename Visit>
void ForEachPosition(const Shape& shape, const std::array<Strided, kArrays>& arrays, Visit visit) {
  std::array<int64_t, kArrays> at;
  for (size_t k = 0; k < kArrays; ++k) at[k] = arrays[k].offset;
  std::vector<int64_t> index(shape.size(), 0);
  for (int64_t left = ElementCount(shape); left > 0; --left) {
    visit(at);
    for (size_t axis = shape.size(); axis-- > 0;) {
      const bool wraps = ++index[axis] == shape[axis];
      for (size_t k = 0; k < kArrays; ++k) at[k] += arrays[k].strides[axis] * (wraps ? 1 - shape[axis] : 1);
      if (!wraps) break;
      index[axis] = 0;
    }
  }
}

}  // namespace carina
