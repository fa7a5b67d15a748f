#include "core/frontend/onnx/layers.h"

#include <algorithm>

#include "core/base/math.h"
#include "core/frontend/onnx/layout.h"
#include "core/frontend/onnx/moves.h"
#include "core/frontend/onnx/windows.h"

namespace carina::onnx {
namespace {

// The bias in the units of the layer's sums, if it fits int32.
std::optional<Array> StoredBiasOf(const Layer& layer, float input_scale) {
  std::vector<double> stored;
  for (size_t k = 0; k < layer.bias.size(); ++k) {
    stored.push_back(layer.bias[k] == 0 ? 0 : std::round(layer.bias[k] / input_scale / layer.weights.scales[k]));
    if (std::isnan(stored.back()) || std::abs(stored.back()) > INT32_MAX) return std::nullopt;
  }
  return Array::Of(Type::kInt32, {std::ssize(stored)}, [&](int64_t k) { return stored[k]; });
}

// With 0 among them.
std::pair<int64_t, int64_t> ExtremesOf(const Array& integers) {
  double least = 0, most = 0;
  for (int64_t i = 0; i < integers.size(); ++i) {
    least = std::min(least, integers[i]);
    most = std::max(most, integers[i]);
  }
  return {static_cast<int64_t>(least), static_cast<int64_t>(most)};
}

// Weights less their zero points can need 9 bits. Those become a sum of `parts` int8 ones, side by side, and each group
// of input channels is repeated to match.
void SplitWeights(Builder& b, Value& input, Value& weights, int64_t parts) {
  const Array whole = weights.constant.value();
  const int64_t depth = weights.shape.back();
  Shape shape = weights.shape;
  shape.back() *= parts;
  weights = ConstantValue(b.Compute(Type::kInt16, shape, [&](int64_t i) {
    const auto weight = static_cast<int64_t>(whole[i / (parts * depth) * depth + i % depth]);
    return FloorDiv(weight + i / depth % parts, parts);
  }));
  Shape repeated = input.shape, grouped = input.shape;
  repeated.back() *= parts;
  grouped.back() /= depth;
  grouped.push_back(depth);
  const Value groups = Reshaped(b, input, grouped);
  input = Reshaped(b, Concatenated(b, std::vector(parts, groups), groups.rank() - 1), repeated);
}

// `weights` are as they will be stored. Their quantisation is by output.
int AddLayerOperator(Builder& b, int input, Layer layer, Array weights, Quantization quantization, int bias,
                     const Encoding& result) {
  if (!layer.pad_before.empty()) input = PaddedTensor(b, input, layer.pad_before, layer.pad_after);
  const int64_t channels = b.ShapeOf(input).back();
  if (layer.type == "CONV_2D" && weights.shape().back() == 1 && channels > 1) {
    layer.type = "DEPTHWISE_CONV_2D";
    layer.options.table = "DepthwiseConv2DOptions";
    layer.options.fields["depth_multiplier"] = weights.shape()[0] / channels;
    weights = Transposed(b, ConstantValue(weights), {3, 1, 2, 0}).constant.value();
    quantization.axis = 3;
  } else if (result.type == ElementType::kInt16) {
    layer.options.fields["quantized_bias_type"] = static_cast<int64_t>(ElementType::kInt32);
  }
  std::vector<int> inputs = {input, b.Constant(weights, std::move(quantization)), bias};
  if (layer.type == "TRANSPOSE_CONV") inputs = {b.Ints(layer.result), inputs[1], input, bias};
  return b.Add(layer.type, inputs, result, layer.result, layer.options);
}

int AddFloatLayer(Builder& b, const Value& input, const Layer& layer) {
  Value weights = layer.weights.values;
  weights.quantization = {layer.weights.scales, std::vector<int64_t>(layer.weights.scales.size())};
  const int tensor = TensorOf(b, input, PlainOrder(input.rank()), {});
  const int bias = b.Constant(Array::Of(Type::kFloat32, {weights.shape[0]}, [&](int64_t k) { return layer.bias[k]; }));
  return AddLayerOperator(b, tensor, layer, NumbersOf(b, weights), {}, bias, {});
}

Encoding AsUnsigned(const Encoding& grid) { return {ElementType::kUint8, grid.scale, grid.zero_point - INT8_MIN}; }

int AddIntegerLayer(Builder& b, Value input, Layer layer, const Array& stored_bias, const Encoding& result) {
  const Encoding grid = b.EncodingOf(input.tensor);
  std::vector<float> scales = layer.weights.scales;
  if (std::ranges::count(scales, scales[0]) == std::ssize(scales)) scales.resize(1);
  Quantization of_bias{scales, std::vector<int64_t>(scales.size())};
  for (float& scale : of_bias.scales) scale *= grid.scale;
  const int bias = b.Constant(stored_bias, of_bias);

  Value& weights = layer.weights.values;
  const auto [least, most] = ExtremesOf(weights.constant.value());
  const int64_t parts = std::max({CeilDiv(most, INT8_MAX), CeilDiv(-least, -INT8_MIN), int64_t{1}});
  // TFLite's uint8 layers take weights with one zero point. The conversions round them cost the NPU nothing.
  const bool is_unsigned =
      parts > 1 && scales.size() == 1 && most - least <= UINT8_MAX && grid.type == ElementType::kInt8;
  if (parts > 1 && !is_unsigned) SplitWeights(b, input, weights, parts);
  const int64_t zero_point = is_unsigned ? -least : 0;
  const Array centred = weights.constant.value();
  const Array stored = b.Compute(is_unsigned ? Type::kUint8 : Type::kInt8, weights.shape,
                                 [&](int64_t i) { return centred[i] + static_cast<double>(zero_point); });
  const Quantization quantization{scales, std::vector(scales.size(), zero_point)};

  int tensor = Arranged(b, input, PlainOrder(input.rank())).tensor;
  if (!is_unsigned) return AddLayerOperator(b, tensor, layer, stored, quantization, bias, result);
  tensor = b.Add("QUANTIZE", {tensor}, AsUnsigned(grid), input.shape);
  tensor = AddLayerOperator(b, tensor, layer, stored, quantization, bias, AsUnsigned(result));
  return b.Add("QUANTIZE", {tensor}, result, layer.result);
}

}  // namespace

Weights WeightsOf(Builder& b, const Value& constant) {
  if (!constant.constant) throw Unsupported("it computes its weights at run time").Remedy("make the weights constant");
  const Array& stored = *constant.constant;
  const Quantization& grid = constant.quantization;
  const size_t count = grid.scales.size();
  const auto is_usable = [](float scale) { return scale >= 0 && scale <= kMostScale; };
  if (count == 0 || (count > 1 && grid.axis != 0) || FactsOf(stored.type()).size_bytes > 1 ||
      !std::ranges::all_of(grid.scales, is_usable))
    return {ConstantValue(NumbersOf(b, constant))};
  const int64_t inner = count == 1 ? stored.size() : stored.size() / constant.shape[0];
  const Array centred = b.Compute(Type::kInt16, constant.shape, [&](int64_t i) {
    return stored[i] - static_cast<double>(grid.zero_points[i / inner]);
  });
  return {ConstantValue(centred), count == 1 ? std::vector(constant.shape[0], grid.scales[0]) : grid.scales};
}

int AddLayer(Builder& b, const Value& input, Layer layer, const Goal& goal) {
  layer.bias.resize(layer.result.back());
  const std::vector<Encoding> encodings =
      EncodingsToCompute(b, {{input}}, layer.weights.scales.empty() ? std::nullopt : goal);
  const std::optional<Array> bias = encodings[0].is_float() ? std::nullopt : StoredBiasOf(layer, encodings[0].scale);
  if (!bias) return AddFloatLayer(b, input, layer);
  const Order order = PlainOrder(input.rank());
  const Value stored = Held(TensorOf(b, input, order, encodings[0]), input.shape, order);
  return AddIntegerLayer(b, stored, std::move(layer), *bias, encodings[1]);
}

// A depthwise layer of one tap, whose scales are the gains.
Value ScaledByChannel(Builder& b, const Value& input, int axis, const Array& gains, std::vector<double> offsets,
                      const Goal& goal) {
  const int64_t channels = input.shape[axis];
  offsets.resize(channels);
  const Encoding grid = EncodingsToCompute(b, {{input}}, goal)[0];
  Weights weights;
  for (int64_t k = 0; k < channels; ++k) {
    // The bias must fit int32.
    const double least_scale = grid.is_float() ? 0 : std::ldexp(std::abs(offsets[k]) / grid.scale, -30);
    weights.scales.push_back(static_cast<float>(std::max({std::abs(gains[k]) / INT8_MAX, least_scale, kLeastScale})));
    Expect(weights.scales.back() <= kMostScale, "its factor or its offset for channel {} is out of range", k);
  }
  weights.values = ConstantValue(Array::Of(Type::kInt16, {channels, 1, 1, 1},
                                           [&](int64_t k) { return std::round(gains[k] / weights.scales[k]); }));

  const Order order = WithLast(OrderFor(b, input), {axis});
  const Value stored = Transposed(b, input, order);
  const int64_t width = stored.rank() > 1 ? stored.shape.end()[-2] : 1;
  const Shape image =
      stored.rank() == 4 ? stored.shape : Shape{1, input.elements() / channels / width, width, channels};
  const Layer layer{"CONV_2D", ConvolutionOptionsOf({}, tflite::kValid), weights, offsets, image};
  return Held(AddLayer(b, Reshaped(b, stored, image), layer, goal), input.shape, order);
}

}  // namespace carina::onnx
