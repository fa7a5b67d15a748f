#pragma once

// Between DequantizeLinear and QuantizeLinear, ONNX computes in floats. The translation keeps those on grids wherever
// it can, since only integers run on the NPU. An operator's *goal* is the grid on which its result is about to be put.

#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "core/frontend/onnx/builder.h"
#include "core/frontend/onnx/value.h"

namespace carina::onnx {

using Goal = std::optional<Encoding>;

// Within these bounds, the products and ratios of scales that TFLite's arithmetic needs are ordinary floats.
inline constexpr double kLeastScale = 1e-15, kMostScale = 1e15;

// What QuantizeLinear gives: halves go to the even side.
int64_t NearestOnGrid(double real, const Encoding& grid);

// What is taken from an unsigned type's numbers to hold them as signed ones; 0 for other types.
int64_t OffsetOf(Type type);

// The grid of integers of an ONNX type, as they are held. Nothing unless they have 8 or 16 bits.
std::optional<Encoding> GridFor(Type type, float scale, int64_t zero_point);

// How a tensor holds values of a type, if it does so without a grid of their own.
Encoding PlainEncodingOf(Type type);

// The grid on which floats lie as they are held, if any.
std::optional<Encoding> GridOf(const Builder& b, const Value& value);

// What each stored value stands for, if the value is held in 8 bits.
std::optional<Array> TableOf(const Builder& b, const Value& value);

// A bound on the magnitude of floats. It is infinite if they are held as floats.
double LargestOf(Builder& b, const Value& value);
double LargestOn(const Encoding& grid);

// The same computed value in another encoding, and without a table. Floats are rounded to a grid.
Value Encoded(Builder& b, Value value, const Encoding& encoding);

// A tensor that holds any value in that order and encoding.
int TensorOf(Builder& b, const Value& value, const Order& order, const Encoding& encoding);

// For an operator that picks among the elements of some values, and so may round them before it does.
Encoding EncodingToPick(Builder& b, std::span<const Value> values, const Goal& goal);

// For an operator whose result is an average of some elements, in their own encoding.
Encoding EncodingToAverage(Builder& b, const Value& value, const Goal& goal);

// An operand of arithmetic, and the most by which the result changes if all its elements do by 1.
struct Term {
  const Value& value;
  double gain = HUGE_VAL;
};

// The encodings of an operator's operands, and last that of its result. All are int8 if the model has them so.
// Otherwise they are int16, if that costs less than half a step of the goal, or else floats.
std::vector<Encoding> EncodingsToCompute(Builder& b, const std::vector<Term>& terms, const Goal& goal);

// The int16 grid that holds all magnitudes up to `largest`.
Encoding GridUpTo(double largest);

}  // namespace carina::onnx
