#pragma once

// The ways to move data, of which the operators that do are made. Each folds constants, and works on a computed value
// in the order and the encoding that it has.

#include <vector>

#include "core/frontend/onnx/encodings.h"
#include "core/graph/ir/ops.h"

namespace carina::onnx {

// The shape to which all of them broadcast. Throws InputError if there is none.
Shape JointShape(const std::vector<Shape>& shapes);

// The positions must lie within the value. An empty result is a constant.
Value Sliced(Builder& b, const Value& value, Lattice at, const Shape& shape);
Value SlicedAlong(Builder& b, const Value& value, int axis, int64_t begin, int64_t count, int64_t step = 1);

// The elements of one axis at indices that lie within it.
Value Taken(Builder& b, const Value& value, int axis, const std::vector<int64_t>& indices);

Value Broadcast(Builder& b, const Value& value, const Shape& shape);

Value Concatenated(Builder& b, std::vector<Value> values, int axis, const Goal& goal = {});

// The amounts are not negative. `fill` is one constant of the value's type.
Value Padded(Builder& b, const Value& value, const Shape& before, const Shape& after, const Value& fill,
             const Goal& goal = {});

// The same for a tensor. Without `fill`, it is padded with zeros.
int PaddedTensor(Builder& b, int tensor, const Shape& before, const Shape& after, std::optional<int> fill = {});

}  // namespace carina::onnx
