#include "core/frontend/onnx/moves.h"

#include <algorithm>

#include "core/frontend/onnx/layout.h"
#include "core/frontend/onnx/strided.h"
#include "core/graph/ir/builder.h"

namespace carina::onnx {
namespace {

// A constant after `move` has been applied to its array. It stays quantised if one scale serves all of it.
template <typename Move>
Value MovedConstant(Builder& b, Value value, Move move) {
  if (value.quantization.scales.size() > 1) value = ConstantValue(NumbersOf(b, value));
  const Array moved = move(value.constant.value());
  value.constant = moved;
  value.shape = moved.shape();
  return value;
}

Value EmptyValue(Type type, const Shape& shape) { return ConstantValue(Array(type, shape, {})); }

int SlicedTensor(Builder& b, int tensor, const Lattice& at, const Shape& shape) {
  const int begin = b.Ints(at.begin);
  if (std::ranges::count(at.step, 1) == std::ssize(at.step))
    return b.Add("SLICE", {tensor, begin, b.Ints(shape)}, b.EncodingOf(tensor), shape);
  Shape ends;
  int64_t open_ends = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    ends.push_back(at.begin[axis] + (shape[axis] - 1) * at.step[axis] + (at.step[axis] > 0 ? 1 : -1));
    // An end of -1 would mean the last element.
    if (ends.back() < 0) open_ends |= int64_t{1} << axis;
  }
  return b.Add("STRIDED_SLICE", {tensor, begin, b.Ints(ends), b.Ints(at.step)}, b.EncodingOf(tensor), shape,
               {"StridedSliceOptions", {{"end_mask", open_ends}}});
}

Value ConcatenatedConstants(Builder& b, const std::vector<Value>& values, int axis, const Shape& shape) {
  std::vector<Array> pieces;
  for (const Value& value : values) pieces.push_back(NumbersOf(b, value));
  // The pieces take turns, each giving all that it has for one index of the axes before `axis`.
  const int64_t turns = ElementCount(std::span(shape).first(axis));
  int64_t turn = 0, taken = 0;
  size_t piece = 0;
  return ConstantValue(b.Compute(values[0].type, shape, [&](int64_t) {
    if (taken == pieces[piece].size() / turns) {
      taken = 0;
      piece = (piece + 1) % pieces.size();
      if (piece == 0) ++turn;
    }
    return pieces[piece][turn * (pieces[piece].size() / turns) + taken++];
  }));
}

}  // namespace

Shape JointShape(const std::vector<Shape>& shapes) {
  Shape joint;
  for (const Shape& shape : shapes) {
    const Shape before = joint, own = WithRank(shape, joint.size());
    joint = WithRank(joint, own.size());
    for (size_t axis = 0; axis < own.size(); ++axis) {
      if (joint[axis] == 1) joint[axis] = own[axis];
      Expect(own[axis] == joint[axis] || own[axis] == 1, "the shapes {} and {} do not broadcast", ShapeText(before),
             ShapeText(shape));
    }
  }
  CheckShape(joint, Type::kInt8);
  return joint;
}

Value Sliced(Builder& b, const Value& value, Lattice at, const Shape& shape) {
  if (ElementCount(shape) == 0) return EmptyValue(value.type, shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) at.step[axis] = 1;
  }
  if (shape == value.shape && at == UnitLattice(shape.size())) return value;
  if (value.constant)
    return MovedConstant(b, value, [&](const Array& all) { return Picked(b, all, shape, OnLattice(value.shape, at)); });
  const Order order = OrderFor(b, value);
  const int tensor = Arranged(b, value, order).tensor;
  const Lattice stored{Permuted(at.begin, order), Permuted(at.step, order)};
  return Held(SlicedTensor(b, tensor, stored, Permuted(shape, order)), shape, order, value);
}

Value SlicedAlong(Builder& b, const Value& value, int axis, int64_t begin, int64_t count, int64_t step) {
  Lattice at = UnitLattice(value.shape.size());
  Shape shape = value.shape;
  at.begin[axis] = begin;
  at.step[axis] = step;
  shape[axis] = count;
  return Sliced(b, value, at, shape);
}

Value Taken(Builder& b, const Value& value, int axis, const std::vector<int64_t>& indices) {
  Shape shape = value.shape;
  shape[axis] = std::ssize(indices);
  CheckShape(shape, value.type);
  if (ElementCount(shape) == 0) return EmptyValue(value.type, shape);
  if (std::ranges::adjacent_find(indices, [](int64_t i, int64_t next) { return next != i + 1; }) == indices.end())
    return SlicedAlong(b, value, axis, indices[0], shape[axis]);
  if (value.constant) {
    const int64_t inner = DenseStrides(shape)[axis];
    return MovedConstant(b, value, [&](const Array& all) {
      return b.Compute(all.type(), shape, [&](int64_t i) {
        return all[(i / inner / shape[axis] * value.shape[axis] + indices[i / inner % shape[axis]]) * inner +
                   i % inner];
      });
    });
  }
  const Order order = OrderFor(b, value);
  const int tensor = Arranged(b, value, order).tensor;
  const int taken = b.Add("GATHER", {tensor, b.Ints(indices)}, b.EncodingOf(tensor), Permuted(shape, order),
                          {"GatherOptions", {{"axis", PlaceOf(axis, order)}}});
  return Held(taken, shape, order, value);
}

Value Broadcast(Builder& b, const Value& value, const Shape& shape) {
  CheckShape(shape, value.type);
  if (ElementCount(shape) == 0) return EmptyValue(value.type, shape);
  if (ElementCount(shape) == value.elements()) return Reshaped(b, value, shape);
  if (value.constant) {
    const Strided at = BroadcastTo(value.shape, shape.size());
    return MovedConstant(b, value, [&](const Array& once) { return Picked(b, once, shape, at); });
  }
  const Value ranked = Reshaped(b, value, WithRank(value.shape, shape.size()));
  const Order order = OrderFor(b, ranked);
  const int tensor = Arranged(b, ranked, order).tensor;
  const Shape stored = Permuted(shape, order);
  return Held(b.Add("BROADCAST_TO", {tensor, b.Ints(stored)}, b.EncodingOf(tensor), stored), shape, order, value);
}

Value Concatenated(Builder& b, std::vector<Value> values, int axis, const Goal& goal) {
  Shape shape = values.front().shape;
  shape[axis] = 0;
  for (const Value& value : values) {
    Shape others = value.shape;
    if (others.size() == shape.size()) others[axis] = shape[axis] += value.shape[axis];
    Expect(others == shape, "it cannot join the shapes {} and {} along axis {}", ShapeText(values.front().shape),
           ShapeText(value.shape), axis);
  }
  CheckShape(shape, values.front().type);
  if (ElementCount(shape) == 0) return EmptyValue(values.front().type, shape);
  std::erase_if(values, [](const Value& value) { return value.elements() == 0; });
  if (values.size() == 1) return values[0];
  if (std::ranges::all_of(values, [](const Value& value) { return value.constant.has_value(); }))
    return ConcatenatedConstants(b, values, axis, shape);

  const Order order = OrderFor(b, values);
  const Encoding encoding = EncodingToPick(b, values, goal);
  std::vector<int> tensors;
  for (const Value& value : values) tensors.push_back(TensorOf(b, value, order, encoding));
  const int joined = b.Add("CONCATENATION", tensors, encoding, Permuted(shape, order),
                           {"ConcatenationOptions", {{"axis", PlaceOf(axis, order)}}});
  return Held(joined, shape, order, {values[0].type});
}

Value Padded(Builder& b, const Value& value, const Shape& before, const Shape& after, const Value& fill,
             const Goal& goal) {
  Shape shape = value.shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] += before[axis] + after[axis];
  if (shape == value.shape) return value;
  if (value.constant) {
    Value padded = value;
    for (int axis = 0; axis < value.rank(); ++axis) {
      const auto border = [&](int64_t amount) {
        Shape size = padded.shape;
        size[axis] = amount;
        return Broadcast(b, Reshaped(b, fill, {}), size);
      };
      padded = Concatenated(b, {border(before[axis]), padded, border(after[axis])}, axis);
    }
    return padded;
  }
  const Order order = OrderFor(b, value);
  const Encoding encoding = EncodingToPick(b, std::array{value, fill}, goal);
  const int tensor = TensorOf(b, value, order, encoding),
            stored_fill = TensorOf(b, Reshaped(b, fill, {1}), {0}, encoding);
  const int padded = PaddedTensor(b, tensor, Permuted(before, order), Permuted(after, order), stored_fill);
  return Held(padded, shape, order, {value.type});
}

int PaddedTensor(Builder& b, int tensor, const Shape& before, const Shape& after, std::optional<int> fill) {
  Shape shape = b.ShapeOf(tensor);
  for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] += before[axis] + after[axis];
  if (shape == b.ShapeOf(tensor)) return tensor;
  const int amounts = b.Constant(
      Array::Of(Type::kInt32, {std::ssize(shape), 2}, [&](int64_t i) { return (i % 2 == 0 ? before : after)[i / 2]; }));
  if (!fill) return b.Add("PAD", {tensor, amounts}, b.EncodingOf(tensor), shape);
  return b.Add("PADV2", {tensor, amounts, *fill}, b.EncodingOf(tensor), shape);
}

}  // namespace carina::onnx
