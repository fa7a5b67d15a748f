#pragma once

// ONNX holds images as NCHW, and TFLite as NHWC. So a value's tensor may have its elements in any order, and each
// operator either works in the order that it finds or asks for the one that it needs. Only then is data moved.

#include <span>

#include "core/frontend/onnx/builder.h"
#include "core/frontend/onnx/value.h"

namespace carina::onnx {

Order PlainOrder(int rank);
// For a value whose axis 1 has the channels.
Order ChannelsLast(int rank);
// `order`, with some of its axes moved to the end in the order that they are given.
Order WithLast(Order order, const std::vector<int>& axes);
Order Inverse(const Order& order);
// Entry k is entry order[k] of `values`.
Shape Permuted(const Shape& values, const Order& order);
int PlaceOf(int axis, const Order& order);

// The order in which an operator that takes any would best have these values, which have one rank.
Order OrderFor(const Builder& b, std::span<const Value> values);
inline Order OrderFor(const Builder& b, const Value& value) { return OrderFor(b, {&value, 1}); }

// The sizes into which the last axis falls, if its elements are not evenly spaced: a flattened NCHW map that is stored
// as NHWC has its channels and its pixels.
Shape PartsOfLastAxis(const Value& value);

// These add nothing to the model, unless a transpose cuts across an earlier one.
Value Reshaped(Builder& b, Value value, const Shape& shape);
Value Transposed(Builder& b, Value value, const Order& order);

// A computed value, whose tensor now has just its axes in that order.
Value Arranged(Builder& b, const Value& value, const Order& order);

// The value of `shape` whose axes a tensor holds in `order`, with the type and the table of `like`.
Value Held(int tensor, const Shape& shape, const Order& order, const Value& like = {});

// The numbers of a constant. They are floats if it has a quantisation.
Array NumbersOf(Builder& b, const Value& constant);

}  // namespace carina::onnx
