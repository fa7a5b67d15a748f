// The operators that multiply by weights.

#include "core/frontend/common/layers.h"

#include <algorithm>
#include <numeric>

#include "core/base/math.h"
#include "core/frontend/common/quantization.h"
#include "core/frontend/tflite/node.h"

namespace carina {
namespace {

using tflite::ElementType;

// Which inputs of a layer are what.
struct LayerInputs {
  int input = 0, weights = 1, bias = 2;
  int channel_axis = 0;  // Of the weights.
  // With one weight scale, TFLite multiplies the scales in single precision and honours the weights' zero point.
  bool is_dense = false;
};

// A U85 scales the sums of int16 data in a pass of their own, which has one shift for all channels. So the scales take
// the least among them, if that leaves them more precise than a 16-bit result can show.
void ShareShift(std::vector<Scale>& scales) {
  constexpr int kMostLostBits = 11;
  const int shift = std::ranges::min(scales, {}, &Scale::shift).shift;
  for (Scale& scale : scales) {
    if (scale.shift - shift <= kMostLostBits)
      scale = {ApplyScale(scale.multiplier, {1, scale.shift - shift}, Rounding::kNatural), shift};
  }
}

// Checks the types of a layer, and adds the bias and the scales to the sums that `accumulate` makes.
template <typename Accumulate>
ValueId ImportLayer(Node& node, const LayerInputs& at, int64_t channels, Accumulate accumulate) {
  GraphBuilder& b = node.builder();
  const Quantized x = node.QuantizedIn(at.input), y = node.QuantizedOut();
  const tflite::Tensor& weights = node.In(at.weights);
  const Factors raw{x.value, node.Value(at.weights)};
  const DataType weight_type = b.element(raw.weights);
  const bool is_unsigned = x.type == DataType::kUint8, is_matmul = node.op().type == "BATCH_MATMUL";
  const bool weights_suit =
      weight_type == (is_unsigned || (is_matmul && weight_type == DataType::kInt16) ? x.type : DataType::kInt8);
  if (!weights_suit || (y.type != x.type && y.type != DataType::kInt16)) {
    throw Unsupported("it has no NPU form for {} data, {} weights and an {} result", NameOf(x.type),
                      NameOf(weights.type), NameOf(y.type))
        .Remedy(weights_suit ? "give its result the type of its input" : "use int8 weights with int8 or int16 data");
  }
  const std::vector<float>& scales = weights.quantization.scales;
  if (scales.empty()) throw Unsupported("its weights have no scale").Remedy("quantise the weights");
  if (scales.size() > 1 && (weights.quantization.axis != at.channel_axis || is_unsigned)) {
    throw Unsupported("its weights have several scales, but not one for each output of an int8 layer");
  }
  const bool is_per_tensor = is_unsigned || (at.is_dense && scales.size() == 1);
  const bool has_bias = at.bias >= 0 && node.Has(at.bias);
  const ElementType bias_type =
      has_bias ? node.In(at.bias).type : static_cast<ElementType>(node.options().Int("quantized_bias_type"));
  const bool is_wide = x.type == DataType::kInt16 && bias_type != ElementType::kInt32;

  Requant requant = node.Requantization({}, is_wide ? Rounding::kNatural : node.rounding());
  requant.scales.clear();
  for (const float scale : scales) {
    const double ratio = (is_per_tensor ? double{x.scale * scale} : double{x.scale} * scale) / y.scale;
    requant.scales.push_back(is_wide ? NarrowScaleOf(ratio) : ScaleOf(ratio));
  }
  if (x.type == DataType::kInt16 && !is_wide && requant.rounding == Rounding::kNatural) ShareShift(requant.scales);
  const int64_t weight_zero_point = node.WeightZeroPoint(at.weights);
  const Factors factors{raw.input, raw.weights, x.zero_point, is_per_tensor ? weight_zero_point : 0};
  if (!has_bias) return accumulate(factors, requant, y.type);

  node.Expect(node.In(at.bias).elements() == channels, "it has {} biases for {} output channels",
              node.In(at.bias).elements(), channels);
  const ValueId bias = node.Value(at.bias, {ElementType::kInt32, is_wide ? ElementType::kInt64 : ElementType::kInt32});
  if (const std::optional<Tensor> values = b.constant(bias)) {
    requant.bias = values->Values();
    for (const int64_t value : requant.bias) {
      if (value < -Pow2(47) || value >= Pow2(47)) throw Unsupported("its bias {} needs more than 48 bits", value);
    }
    return accumulate(factors, requant, y.type);
  }
  if (is_wide) throw Unsupported("it computes a 64-bit bias at run time").Remedy("make the bias constant");
  const ValueId sums = accumulate(factors, Requant{}, DataType::kInt32);
  return Copy(Expr(sums) + b.Reshaped(bias, {channels})).As(y.type).With(requant).Emit(b);
}

void ImportConv(Node& node) {
  GraphBuilder& b = node.builder();
  const Shape input = b.shape(node.Ranked(0, 4)), weights = b.shape(node.Ranked(1, 4));
  const int64_t groups = input[3] / weights[3];
  node.Expect(input[3] % weights[3] == 0 && weights[0] % groups == 0,
              "its input has {} channels, but its weights {} are made for {}", input[3], ShapeText(weights),
              weights[3]);
  Shape output = {input[0], 0, 0, weights[0]};
  const Window window = node.WindowOf(input, weights[1], weights[2], true, output);
  node.Set(ImportLayer(node, {}, weights[0], [&](const Factors& factors, const Requant& requant, DataType type) {
    return b.Add(ConvOf(factors, groups, window, requant), {type, output});
  }));
}

void ImportDepthwise(Node& node) {
  GraphBuilder& b = node.builder();
  const Shape input = b.shape(node.Ranked(0, 4)), weights = b.shape(node.Ranked(1, 4));
  node.Expect(weights[0] == 1 && weights[3] % input[3] == 0, "its input has {} channels, which weights {} do not suit",
              input[3], ShapeText(weights));
  Shape output = {input[0], 0, 0, weights[3]};
  const Window window = node.WindowOf(input, weights[1], weights[2], true, output);
  node.Set(
      ImportLayer(node, {.channel_axis = 3}, weights[3], [&](Factors factors, const Requant& requant, DataType type) {
        factors.weights = b.Transposed(factors.weights, {3, 1, 2, 0});
        return b.Add(ConvOf(factors, input[3], window, requant), {type, output});
      }));
}

void ImportTransposeConv(Node& node) {
  GraphBuilder& b = node.builder();
  const Shape input = b.shape(node.Ranked(2, 4)), weights = b.shape(node.Ranked(1, 4));
  const Shape output = node.Ints(0, "output shape", 4);
  node.Expect(input[3] == weights[3], "its input has {} channels, but its weights {} are made for {}", input[3],
              ShapeText(weights), weights[3]);
  node.Expect(output == node.Out().shape && output[0] == input[0] && output[3] == weights[0],
              "its output shape {} suits neither its operands nor its result", ShapeText(output));
  // The padding is that of the convolution which it undoes.
  Shape undone = input;
  const Window window = node.WindowOf(output, weights[1], weights[2], false, undone);
  node.Set(ImportLayer(node, {.input = 2, .bias = 3}, weights[0],
                       [&](const Factors& factors, const Requant& requant, DataType type) {
                         return TransposedConv(b, ConvOf(factors, 1, window, requant), {type, output});
                       }));
}

void ImportFullyConnected(Node& node) {
  GraphBuilder& b = node.builder();
  const Shape weights = b.shape(node.Ranked(1, 2));
  const int64_t elements = node.In(0).elements();
  node.Expect(elements % weights[1] == 0, "its input {} is no whole number of rows of depth {}",
              ShapeText(node.In(0).shape), weights[1]);
  node.Expect(node.Out().elements() == elements / weights[1] * weights[0],
              "it gives {} rows of {}, but its result has the shape {}", elements / weights[1], weights[0],
              ShapeText(node.Out().shape));
  if (node.options().Int("weights_format") != 0) {
    throw Unsupported("its weights are shuffled").Remedy("convert with the default weights format");
  }
  const ValueId rows = ImportLayer(
      node, {.is_dense = true}, weights[0],
      [&](const Factors& factors, const Requant& requant, DataType type) { return Dense(b, factors, requant, type); });
  node.Set(b.Reshaped(rows, node.Out().shape));
}

// An operand of a batch product as [batch, rows, k], with its leading axes broadcast to `leading`.
ValueId AsBatch(GraphBuilder& b, ValueId value, bool transpose, Shape leading) {
  if (transpose) {
    std::vector<int> order(b.type(value).rank());
    std::iota(order.begin(), order.end(), 0);
    std::swap(order.back(), order[order.size() - 2]);
    value = b.Transposed(value, order);
  }
  const Shape shape = b.shape(value), matrices = {ElementCount(leading), shape.end()[-2], shape.back()};
  leading.insert(leading.end(), shape.end() - 2, shape.end());
  return b.Reshaped(b.Broadcast(value, leading), matrices);
}

void ImportBatchMatMul(Node& node) {
  GraphBuilder& b = node.builder();
  const Shape &left = node.In(0).shape, &right = node.In(1).shape;
  node.Expect(left.size() >= 2 && right.size() >= 2, "its inputs need a rank of at least 2");
  const bool adjoint_left = node.options().Flag("adj_x"), adjoint_right = node.options().Flag("adj_y");
  const int64_t rows = left.end()[adjoint_left ? -1 : -2], columns = right.end()[adjoint_right ? -2 : -1];
  const Shape left_batch = WithRank({left.begin(), left.end() - 2}, right.size() - 2);
  const Shape right_batch = WithRank({right.begin(), right.end() - 2}, left.size() - 2);
  node.Expect(
      left.end()[adjoint_left ? -2 : -1] == right.end()[adjoint_right ? -1 : -2] &&
          std::ranges::equal(left_batch, right_batch, [](int64_t m, int64_t n) { return m == n || m == 1 || n == 1; }),
      "the shapes {} and {} cannot be multiplied", ShapeText(left), ShapeText(right));
  const LayerInputs at{.bias = -1, .channel_axis = -1, .is_dense = true};
  const auto multiply = [&](Factors factors, const Requant& requant, DataType type) {
    Shape result = BroadcastShape(left_batch, right_batch);
    factors.input = AsBatch(b, factors.input, adjoint_left, result);
    factors.weights =
        AsBatch(b, factors.weights, !adjoint_right, ElementCount(right_batch) == 1 ? right_batch : result);
    result.insert(result.end(), {rows, columns});
    return b.Reshaped(BatchedDense(b, factors, requant, type), result);
  };
  if (node.Out().type != ElementType::kInt32) return node.Set(ImportLayer(node, at, columns, multiply));
  // For an int32 result TFLite multiplies the stored values, whatever their scales and zero points.
  const Factors stored{node.Value(0, {ElementType::kInt8}), node.Value(1, {ElementType::kInt8})};
  node.Set(multiply(stored, {}, DataType::kInt32));
}

}  // namespace

std::span<const TfliteImporter> LayerImporters() {
  static constexpr TfliteImporter kImporters[] = {
      {"CONV_2D", ImportConv, "8 and 16 bits; any stride, dilation and groups; int4, int8 or run-time weights"},
      {"DEPTHWISE_CONV_2D", ImportDepthwise, "8 and 16 bits; any stride, dilation and depth multiplier"},
      {"TRANSPOSE_CONV", ImportTransposeConv, "8 and 16 bits; one convolution for each phase of the strides"},
      {"FULLY_CONNECTED", ImportFullyConnected, "8 and 16 bits; int4, int8 or run-time weights"},
      {"BATCH_MATMUL", ImportBatchMatMul,
       "8 and 16 bits, or int8 with an int32 result; fastest with a constant int8 right side"},
  };
  return kImporters;
}

}  // namespace carina
