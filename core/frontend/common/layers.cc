#include "core/frontend/common/layers.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/math.h"
#include "core/frontend/common/expr.h"

namespace carina {
namespace {

// The outputs first, first + stride, ... of one axis of a transposed convolution, as a plain convolution.
struct Phase {
  int64_t outputs;
  int64_t taps;      // 0 if no input reaches these outputs.
  int64_t last_tap;  // The kernel is flipped, so this tap comes first.
  int64_t skipped;   // Inputs that no output reads.
  int64_t pad_before;
};

Phase PhaseOf(const WindowAxis& axis, int64_t first, int64_t input_size, int64_t output_size) {
  const int64_t newest_input = FloorDiv(first + axis.pad_before, axis.stride);
  const int64_t first_tap = first + axis.pad_before - newest_input * axis.stride;
  const int64_t taps = CeilDiv(axis.kernel - first_tap, axis.stride), oldest_input = newest_input - (taps - 1);
  const int64_t outputs = CeilDiv(output_size - first, axis.stride);
  if (taps <= 0 || oldest_input >= input_size) return {outputs, 0, 0, 0, 0};
  return {outputs, taps, first_tap + (taps - 1) * axis.stride, std::max<int64_t>(oldest_input, 0),
          std::max<int64_t>(-oldest_input, 0)};
}

ValueId PhaseConv(GraphBuilder& b, Conv conv, const Phase& y, const Phase& x, TensorType result) {
  const Shape input = b.shape(conv.input), weights = b.shape(conv.weights);
  result.shape = {input[0], y.outputs, x.outputs, weights[0]};
  if (y.taps == 0 || x.taps == 0) {
    // These outputs are the bias alone.
    conv.input = b.Sliced(conv.input, UnitLattice(4), {1, 1, 1, 1});
    conv.weights = b.Constant({b.element(conv.weights), {weights[0], 1, 1, 1}},
                              std::vector<int64_t>(weights[0], conv.weight_zero_point));
    conv.window = {};
    return b.Broadcast(b.Add(std::move(conv), {result.element, {1, 1, 1, weights[0]}}), result.shape);
  }
  conv.input = b.Sliced(conv.input, {{0, y.skipped, x.skipped, 0}, {1, 1, 1, 1}},
                        {input[0], input[1] - y.skipped, input[2] - x.skipped, input[3]});
  conv.weights =
      b.Sliced(conv.weights, {{0, y.last_tap, x.last_tap, 0}, {1, -conv.window.y.stride, -conv.window.x.stride, 1}},
               {weights[0], y.taps, x.taps, weights[3]});
  conv.window = {{.kernel = y.taps, .pad_before = y.pad_before}, {.kernel = x.taps, .pad_before = x.pad_before}};
  return b.Add(std::move(conv), std::move(result));
}

// Whether a value is a constant, or one that has only been moved.
bool HoldsConstants(const Graph& graph, ValueId value) {
  while (!graph[value].constant) {
    if (!graph[value].producer) return false;
    const Op& op = graph[*graph[value].producer].op;
    const bool moves = std::holds_alternative<Reshape>(op) || std::holds_alternative<Transpose>(op) ||
                       std::holds_alternative<Slice>(op);
    if (!moves) return false;
    value = OperandsOf(op).front();
  }
  return true;
}

}  // namespace

void LimitPieces(int64_t count, std::string_view what) {
  if (count > kMaxPieces) throw Unsupported("it has {} {}, and the limit is {}", count, what, kMaxPieces);
}

Conv ConvOf(const Factors& factors, int64_t groups, const Window& window, const Requant& requant) {
  return {factors.input, factors.weights, factors.input_zero_point, factors.weight_zero_point, groups, window, requant};
}

ValueId TransposedConv(GraphBuilder& b, const Conv& conv, const TensorType& result) {
  const Shape input = b.shape(conv.input);
  const auto& [y_axis, x_axis] = conv.window;
  const int64_t y_phases = std::min(y_axis.stride, result.shape[1]),
                x_phases = std::min(x_axis.stride, result.shape[2]);
  LimitPieces(y_phases * x_phases, "phases of its strides");
  Join join;
  for (int64_t y = 0; y < y_phases; ++y) {
    for (int64_t x = 0; x < x_phases; ++x) {
      const ValueId phase = PhaseConv(b, conv, PhaseOf(y_axis, y, input[1], result.shape[1]),
                                      PhaseOf(x_axis, x, input[2], result.shape[2]), result);
      join.pieces.push_back({phase, {{0, y, x, 0}, {1, y_phases, x_phases, 1}}});
    }
  }
  return join.pieces.size() == 1 ? join.pieces[0].value : b.Add(std::move(join), result);
}

ValueId Dense(GraphBuilder& b, const Factors& factors, const Requant& requant, DataType result) {
  const int64_t columns = b.shape(factors.weights).at(0), depth = b.shape(factors.weights).back();
  const int64_t rows = b.type(factors.input).elements() / depth;
  if (SizeOf(b.element(factors.weights)) == 1 && HoldsConstants(b.graph(), factors.weights)) {
    Conv conv{b.Reshaped(factors.input, {1, rows, 1, depth}),
              b.Reshaped(factors.weights, {columns, 1, 1, depth}),
              factors.input_zero_point,
              factors.weight_zero_point,
              1,
              {},
              requant};
    return b.Reshaped(b.Add(std::move(conv), {result, {1, rows, 1, columns}}), {rows, columns});
  }
  MatMul product{b.Reshaped(factors.input, {1, rows, depth}), b.Reshaped(factors.weights, {1, columns, depth}),
                 factors.input_zero_point, factors.weight_zero_point, requant};
  return b.Reshaped(b.Add(std::move(product), {result, {1, rows, columns}}), {rows, columns});
}

ValueId BatchedDense(GraphBuilder& b, const Factors& factors, const Requant& requant, DataType result) {
  const Shape left = b.shape(factors.input), right = b.shape(factors.weights);
  const Shape shape = {left[0], left[1], right[1]};
  const bool streams_weights = SizeOf(b.element(factors.weights)) == 1 && HoldsConstants(b.graph(), factors.weights);
  if (right[0] > 1 && (!streams_weights || right[0] > kMaxPieces)) {
    return b.Add(MatMul{factors.input, factors.weights, factors.input_zero_point, factors.weight_zero_point, requant},
                 {result, shape});
  }
  std::vector<ValueId> products;
  for (int64_t batch = 0; batch < right[0]; ++batch) {
    Factors part = factors;
    if (right[0] > 1) part.input = b.SlicedAlong(factors.input, 0, batch, 1);
    part.weights = b.Reshaped(b.SlicedAlong(factors.weights, 0, batch, 1), {right[1], right[2]});
    products.push_back(Dense(b, part, requant, result));
  }
  return b.Reshaped(b.Concatenated(products, 0), shape);
}

ValueId Selected(GraphBuilder& b, ValueId condition, ValueId if_true, ValueId if_false) {
  const Expr chosen = Converted(b, condition, b.element(if_true));
  return (if_true * chosen + if_false * (1 - chosen)).Emit(b);
}

ValueId Converted(GraphBuilder& b, ValueId input, DataType type) {
  const TensorType from = b.type(input);
  if (SizeOf(type) > SizeOf(from.element)) return b.Rescaled(input, 0, type);
  if (SizeOf(type) == SizeOf(from.element)) return b.Bitcast(input, {type, from.shape});
  return b.Reshaped(b.LowBytes(b.Reshaped(input, {from.elements()}), type), from.shape);
}

void LimitUnpacked(int64_t unpacked_bytes, ByteView file) {
  const int64_t limit = std::min<int64_t>(kMaxUnpackedGrowth * std::ssize(file), INT32_MAX);
  if (unpacked_bytes > limit) {
    throw InputError("the model's sparse and packed constants unfold into {} bytes, and the limit for this file is {}",
                     unpacked_bytes, limit);
  }
}

Tensor UnpackedInt4(const Shape& shape, ByteView packed) {
  Bytes unpacked(ElementCount(shape));
  for (size_t i = 0; i < unpacked.size(); ++i) {
    const int nibble = (packed[i / 2] >> (i % 2 * 4)) & 15;
    unpacked[i] = static_cast<uint8_t>((nibble ^ 8) - 8);
  }
  return {{DataType::kInt8, shape}, std::move(unpacked)};
}

ValueId Tiled(GraphBuilder& b, ValueId input, const std::vector<int64_t>& multiples) {
  Shape once, repeated, result = b.shape(input);
  for (size_t axis = 0; axis < result.size(); ++axis) {
    if (multiples[axis] > 1) {
      once.push_back(1);
      repeated.push_back(multiples[axis]);
    }
    once.push_back(result[axis]);
    repeated.push_back(result[axis]);
    result[axis] *= multiples[axis];
  }
  return b.Reshaped(b.Broadcast(b.Reshaped(input, once), repeated), result);
}

}  // namespace carina
