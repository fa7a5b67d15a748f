#pragma once

// Reading constants in another order than their own.

#include <vector>

#include "core/frontend/onnx/builder.h"
#include "core/graph/ir/positions.h"

namespace carina::onnx {

// Gives the positions of a shape's elements in an array, one at each call, in row-major order.
class Cursor {
 public:
  Cursor(const Shape& shape, const Strided& at)
      : shape_(shape), strides_(at.strides), index_(shape.size()), position_(at.offset) {}

  int64_t Next() {
    const int64_t current = position_;
    for (size_t axis = shape_.size(); axis-- > 0;) {
      position_ += strides_[axis];
      if (++index_[axis] < shape_[axis]) break;
      position_ -= strides_[axis] * shape_[axis];
      index_[axis] = 0;
    }
    return current;
  }

 private:
  Shape shape_, strides_, index_;
  int64_t position_;
};

inline Array Picked(Builder& b, const Array& array, const Shape& shape, const Strided& at) {
  Cursor cursor(shape, at);
  return b.Compute(array.type(), shape, [&](int64_t) { return array[cursor.Next()]; });
}

}  // namespace carina::onnx
