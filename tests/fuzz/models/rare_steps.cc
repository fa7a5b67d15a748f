// Operators with state, indices or floats, and the less usual forms of layers.

#include <algorithm>
#include <numeric>

#include "tests/fuzz/models/network.h"

namespace carina::fuzz {
namespace {

using enum ElementType;

// Symmetric, with values up to `largest`.
int Parameters(Network& n, ElementType type, const Shape& shape, float scale, int64_t largest) {
  Shape values(Product(shape));
  for (int64_t& value : values) value = n.Draw(-largest, largest);
  return n.Constant({.type = type, .shape = shape, .quantization = {{scale}, {0}}}, values);
}

int Variable(Network& n, ElementType type, const Shape& shape, const Quantization& quantization) {
  return n.AddTensor({.type = type, .shape = shape, .quantization = quantization, .is_variable = true});
}

std::optional<int> Lstm(Network& n, int x) {
  const int64_t depth = n[x].shape.back(), rows = n[x].elements() / depth, units = n.Between(1, 20);
  if (n.TypeOf(x) != kInt8 || depth > 64 || rows > 24) return {};
  const int64_t steps = std::gcd(rows, n.Pick({2, 3, 4}));
  const bool time_major = n.OneIn(2), has_input_gate = !n.OneIn(4);
  Shape shape = time_major ? Shape{steps, rows / steps, depth} : Shape{rows / steps, steps, depth};
  std::vector<int> inputs(24, tflite::kOmitted);
  inputs[0] = n.Reshape(x, shape);
  for (int gate = has_input_gate ? 0 : 1; gate < 4; ++gate) {
    inputs[1 + gate] = Parameters(n, kInt8, {units, depth}, 0.002F, 127);
    inputs[5 + gate] = Parameters(n, kInt8, {units, units}, 0.005F, 127);
    inputs[12 + gate] = Parameters(n, kInt32, {units}, 0.0001F, 5000);
  }
  const Quantization hidden{{1.0F / 140}, {n.Between(-10, 10)}};
  inputs[18] = Variable(n, kInt8, {rows / steps, units}, hidden);
  inputs[19] = Variable(n, kInt16, {rows / steps, units}, {{n.Pick({0x1p-15F, 0x1p-12F, 0x1p-11F})}, {0}});
  std::vector<int> intermediates(5);
  for (int& index : intermediates) index = n.AddTensor({.shape = {0}, .quantization = hidden});
  shape[2] = units;
  const int y = n.Add("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, {.shape = shape, .quantization = hidden},
                      {"UnidirectionalSequenceLSTMOptions",
                       {{"time_major", time_major},
                        {"cell_clip", n.Pick({0.0, 0.7, 10.0})},
                        {"fused_activation_function", tflite::kTanhActivation}}});
  n.subgraph().operators.back().intermediates = intermediates;
  return y;
}

std::optional<int> Svdf(Network& n, int x) {
  const int64_t depth = n[x].shape.back(), batch = n[x].elements() / depth;
  if (n.TypeOf(x) != kInt8 || depth > 64 || batch > 24) return {};
  const int64_t rank = n.Between(1, 2), units = n.Between(1, 20), memory = n.Between(1, 6);
  const bool is_wide = n.OneIn(2);
  const ElementType type = is_wide ? kInt16 : kInt8;
  const Quantization state{{is_wide ? 0.001F : 0.1F}, {is_wide ? 0 : n.Between(-5, 5)}};
  return n.Add("SVDF",
               {n.Reshape(x, {batch, depth}), Parameters(n, kInt8, {rank * units, depth}, 0.003F, 127),
                Parameters(n, type, {rank * units, memory}, is_wide ? 0.0002F : 0.004F, is_wide ? 3000 : 127),
                Parameters(n, kInt32, {units}, 0.0001F, 500), Variable(n, type, {batch, rank * units * memory}, state)},
               n.Like(kInt8, {batch, units}),
               // TensorFlow insists on this activation, though no integer kernel applies it.
               {"SVDFOptions", {{"rank", rank}, {"fused_activation_function", tflite::kRelu}}});
}

// A layer without a bias, with a narrow bias for wide data, or with weights that are an input of the model.
std::optional<int> UnusualLayer(Network& n, int x) {
  x = n.AsMap(x);
  if (n[x].elements() > 3000 || n[x].shape[3] > 64) return {};
  const tflite::WindowSpec window{n.Between(1, 3), n.Between(1, 3), n.Between(1, 2), n.Between(1, 2)};
  const int64_t depth = n.Between(1, 18), kind = n.Between(0, 2), form = n.Between(0, 2);
  if (!n.Fits(n[x].elements() / n[x].shape[3] * depth)) return {};
  const int y =
      kind == 0 ? n.Conv(x, depth, window) : (kind == 1 ? n.Depthwise(x, window) : n.FullyConnected(x, depth));
  std::vector<int> inputs = n.subgraph().operators.back().inputs;
  if (form == 0) {
    inputs.pop_back();
  } else if (form == 1 && n.TypeOf(x) == kInt16) {
    inputs[2] = Parameters(n, kInt32, n.ShapeOf(inputs[2]), 1, 100'000);
  } else {
    n[inputs[1]].data = {};
    n.subgraph().inputs.push_back(inputs[1]);
  }
  n.subgraph().operators.back().inputs = inputs;
  return y;
}

std::optional<int> Indexed(Network& n, int x) {
  Shape shape = n.ShapeOf(x);
  const auto rows = [&](const Shape& values) {
    return n.Constant({.type = kInt32, .shape = {std::ssize(values), 1}}, values);
  };
  const int64_t kind = n.Between(0, 2);
  if (kind == 0) {
    const Shape indices = {n.Between(0, shape[0] - 1), 0};
    shape[0] = 2;
    return n.Fits(Product(shape)) ? std::optional(n.Add("GATHER_ND", {x, rows(indices)}, n.SameAs(x, shape)))
                                  : std::nullopt;
  }
  if (kind == 1 && shape[0] < 20 && n.Fits(2 * Product(shape))) {
    Shape indices(shape[0]++);
    std::iota(indices.rbegin(), indices.rend(), n.Between(0, 1));
    return n.Add("SCATTER_ND", {rows(indices), x, n.Ints(shape)}, n.SameAs(x, shape));
  }
  Shape part = shape, start;
  for (int64_t& size : part) size -= start.emplace_back(n.Between(0, size / 2));
  const int update = n.RandomConstant(part, n.TypeOf(x));
  n[update].quantization = n[x].quantization;
  return n.Add("DYNAMIC_UPDATE_SLICE", {x, update, n.Ints(start)}, n.SameAs(x, shape));
}

std::optional<int> BroadcastTo(Network& n, int x) {
  Shape shape = n.ShapeOf(x);
  for (int64_t& size : shape) size = size == 1 && n.OneIn(2) ? n.Between(2, 17) : size;
  if (!n.Fits(Product(shape))) return {};
  const int result = n.Add("BROADCAST_TO", {x, n.Ints(shape)}, n.SameAs(x, shape));
  n.subgraph().operators.back().version = 2;  // TensorFlow has no version 1.
  return result;
}

// What a converter leaves where it has no integer kernel.
std::optional<int> FloatIsland(Network& n, int x) {
  const tflite::Tensor real{.type = kFloat32, .shape = n.ShapeOf(x)};
  int value = n.Add("DEQUANTIZE", {x}, real);
  value =
      n.OneIn(3) ? n.Add("MUL", {value, value}, real) : n.Add(n.Pick({"SIN", "ELU", "NEG", "FLOOR"}), {value}, real);
  return n.Add("QUANTIZE", {value}, n.Like(n.TypeOf(x), real.shape));
}

std::optional<int> Unusual(Network& n, int x) {
  if (n.TypeOf(x) == kUint8) {
    const int divisor = n.Constant({.type = kUint8, .shape = {1}, .quantization = {{0.02F}, {0}}}, {n.Between(1, 255)});
    return n.Add("DIV", {x, divisor}, n.Like(kUint8, n.ShapeOf(x)));
  }
  if (const int axis = n.Axis(x); n[x].shape[axis] <= 4) {
    const int y = n.Reduce("REDUCE_PROD", x, {axis});
    n[y].quantization.scales[0] *= 8;
    return y;
  }
  return n.Unary("RSQRT", n.Unary("RELU", x));
}

}  // namespace

std::span<const Step> RareSteps() {
  static constexpr Step kSteps[] = {{3, Lstm},        {3, Svdf},        {4, UnusualLayer}, {3, Indexed},
                                    {2, BroadcastTo}, {2, FloatIsland}, {2, Unusual}};
  return kSteps;
}

}  // namespace carina::fuzz
