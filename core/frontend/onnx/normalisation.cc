// Softmax, and the operators that normalise a mean and a variance.

#include <algorithm>

#include "core/frontend/onnx/call.h"
#include "core/frontend/onnx/elementwise.h"
#include "core/frontend/onnx/layers.h"
#include "core/frontend/onnx/layout.h"
#include "core/frontend/onnx/moves.h"
#include "core/frontend/onnx/reductions.h"
#include "core/frontend/tflite/own_operators.h"

namespace carina::onnx {
namespace {

// TFLite's 8-bit softmax adds a row's exponentials in a number with 12 integer bits.
constexpr int64_t kLongestTfliteRow = 4095;

Value SoftmaxAlong(const Call& call, const Value& x, int axis) {
  Builder& b = call.b;
  const Order order = WithLast(OrderFor(b, x), {axis});
  const auto add = [&](const std::string& type, const Encoding& from, const Encoding& to) {
    const tflite::Options options =
        type == "SOFTMAX" ? tflite::Options{"SoftmaxOptions", {{"beta", 1.0}}} : tflite::Options{};
    return Held(b.Add(type, {TensorOf(b, x, order, from)}, to, Permuted(x.shape, order), options), x.shape, order);
  };
  if (call.node.type == "LogSoftmax") return add("LOG_SOFTMAX", {}, {});
  const std::optional<Encoding> grid = GridOf(b, x);
  if (!grid || !call.goal) return add("SOFTMAX", {}, {});
  if (grid->type != ElementType::kInt8 || call.goal->type != ElementType::kInt8 || x.shape[axis] > kLongestTfliteRow)
    return add(kFineSoftmaxOperator, *grid, *call.goal);
  // TFLite's operator has only these two grids for its result.
  const Encoding narrow{ElementType::kInt8, 1.0F / 256, INT8_MIN}, wide{ElementType::kInt16, 1.0F / 65536, INT16_MIN};
  return add("SOFTMAX", *grid, call.goal == narrow ? narrow : wide);
}

void TranslateSoftmax(Call& call) {
  const Value& x = call.Floats(0, 1);
  const int axis = AxisOf(call.Int("axis", -1), x.rank());
  // QLinearSoftmax says which opset it follows. Before 13, the axis and all after it were taken as one.
  if (call.Int("opset", 13) >= 13) return call.Give(SoftmaxAlong(call, x, axis));
  const int64_t rows = ElementCount(std::span(x.shape).first(axis));
  call.Give(Reshaped(call.b, SoftmaxAlong(call, Reshaped(call.b, x, {rows, x.elements() / rows}), 1), x.shape));
}

// As int32 with a scale, since an operator that has float operands stays on the CPU.
int FixedPointConstant(Builder& b, const Value& constant, const Order& order) {
  const double largest = LargestOf(b, constant);
  Expect(largest <= kMostScale, "its scale or its bias is out of range");
  const auto scale = static_cast<float>(std::ldexp(std::max(largest, kLeastScale), -30));
  return TensorOf(b, constant, order, {ElementType::kInt32, scale, 0});
}

// (x - mean) / sqrt(variance + epsilon) * gains + offsets, with the mean and the variance taken over `axes`.
Value Normalised(const Call& call, const Value& x, const std::vector<int>& axes, Value gains, Value offsets) {
  Builder& b = call.b;
  const double epsilon = call.Float("epsilon", 1e-5);
  Expect(epsilon >= 0, "its epsilon is negative");
  for (Value* factor : {&gains, &offsets}) {
    Expect(JointShape({x.shape, factor->shape}) == x.shape,
           "its scale or its bias has the shape {}, which does not suit {}", ShapeText(factor->shape),
           ShapeText(call.In(0).shape));
    *factor = Reshaped(b, *factor, WithRank(factor->shape, x.shape.size()));
  }
  const std::optional<Encoding> grid = GridOf(b, x);
  if (!grid || !call.goal || !gains.constant || !offsets.constant) {
    const Value floats = x.constant ? x : Encoded(b, x, {});
    const Value centred = Apply(b, "SUB", {floats, Reduced(b, "MEAN", floats, axes)});
    const Value variance = Reduced(b, "MEAN", Apply(b, "MUL", {centred, centred}), axes);
    const Value unit = Apply(b, "DIV", {centred, Apply(b, "SQRT", {Apply(b, "ADD", {variance, Scalar(epsilon)})})});
    return Apply(b, "ADD", {Apply(b, "MUL", {unit, gains}), offsets});
  }
  const Order order = OrderFor(b, x);
  std::vector<int64_t> places;
  for (const int axis : axes) places.push_back(PlaceOf(axis, order));
  const std::vector<int> inputs = {TensorOf(b, x, order, *grid), FixedPointConstant(b, gains, order),
                                   FixedPointConstant(b, offsets, order)};
  const tflite::Options options{"", {{"axes", places}, {"epsilon", epsilon}}};
  return Held(b.Add(kNormaliseOperator, inputs, *call.goal, Permuted(x.shape, order), options), x.shape, order);
}

void TranslateLayerNormalization(Call& call) {
  const Value& x = call.Floats(0, 1);
  const Order all = PlainOrder(x.rank());
  const std::vector<int> axes(all.begin() + AxisOf(call.Int("axis", -1), x.rank()), all.end());
  call.Give(Normalised(call, x, axes, call.Floats(1), call.Has(2) ? call.Floats(2) : Scalar(0)));
}

// Normalises each of `groups` runs of channels, for each item of the batch. An instance normalisation has a group for
// each channel. Its channels may be groups that a reshape has made, which are read as they are stored.
void NormaliseGroups(Call& call, int64_t groups) {
  Builder& b = call.b;
  const Value& x = call.In(0);
  const int64_t batch = x.shape[0], channels = x.shape[1];
  Expect(groups >= 1 && channels % groups == 0, "its {} channels make no {} groups", channels, groups);
  Shape shape = {batch, groups, channels / groups};
  for (const int64_t part : PartsOfLastAxis(Reshaped(b, x, {batch, channels, x.elements() / batch / channels})))
    shape.push_back(part);
  const Order all = PlainOrder(static_cast<int>(shape.size()));
  const auto by_channel = [&](int input) {
    // Before opset 21, a GroupNormalization had one of these for each group.
    Shape along(shape.size(), 1);
    along[1] = groups;
    along[2] = call.Floats(input).elements() == groups ? 1 : shape[2];
    return Reshaped(b, call.In(input), along);
  };
  const Value gains = by_channel(1), offsets = by_channel(2);
  call.Give(
      Reshaped(b, Normalised(call, Reshaped(b, x, shape), {all.begin() + 2, all.end()}, gains, offsets), x.shape));
}

void TranslateInstanceNormalization(Call& call) { NormaliseGroups(call, call.Floats(0, 3).shape[1]); }

void TranslateGroupNormalization(Call& call) {
  call.Floats(0, 2);
  NormaliseGroups(call, call.Int("num_groups"));
}

void TranslateBatchNormalization(Call& call) {
  if (call.Int("training_mode") != 0)
    throw Unsupported("it is in training mode").Remedy("call model.eval() before the export");
  const Value& x = call.Floats(0, 2);
  const int64_t channels = x.shape[1];
  const auto by_channel = [&](int input, std::string_view what) {
    const Array numbers = call.Known(input, what);
    Expect(numbers.size() == channels, "its {} has {} values for {} channels", what, numbers.size(), channels);
    return numbers;
  };
  const Array scale = by_channel(1, "scale"), bias = by_channel(2, "bias"), mean = by_channel(3, "mean"),
              variance = by_channel(4, "variance");
  const double epsilon = call.Float("epsilon", 1e-5);
  const Array gains =
      Array::Of(Type::kFloat64, {channels}, [&](int64_t k) { return scale[k] / std::sqrt(variance[k] + epsilon); });
  std::vector<double> offsets;
  for (int64_t k = 0; k < channels; ++k) offsets.push_back(bias[k] - mean[k] * gains[k]);
  call.Give(ScaledByChannel(call.b, x, 1, gains, offsets, call.goal));
}

void TranslateLpNormalization(Call& call) {
  Builder& b = call.b;
  const Value& x = call.Floats(0, 1);
  const std::vector<int> axes = {AxisOf(call.Int("axis", -1), x.rank())};
  const int64_t power = call.Int("p", 2);
  Expect(power == 1 || power == 2, "its p is {}", power);
  const Value sum = Reduced(b, "SUM", power == 1 ? Apply(b, "ABS", {x}) : Apply(b, "MUL", {x, x}), axes);
  // A row of zeros stays one.
  const Value norm = Apply(b, "MAXIMUM", {power == 1 ? sum : Apply(b, "SQRT", {sum}), Scalar(kLeastScale)});
  call.Give(Apply(b, "DIV", {x, norm}));
}

}  // namespace

std::span<const Translator> NormalisationTranslators() {
  static constexpr std::string_view kConstantFactors = "a constant scale and bias";
  static constexpr Translator kTranslators[] = {
      {"BatchNormalization", TranslateBatchNormalization, "a depthwise layer"},
      {"GroupNormalization", TranslateGroupNormalization, kConstantFactors},
      {"InstanceNormalization", TranslateInstanceNormalization, kConstantFactors},
      {"LayerNormalization", TranslateLayerNormalization, kConstantFactors},
      {"LogSoftmax", TranslateSoftmax, "in floats, on the CPU"},
      {"LpNormalization", TranslateLpNormalization, "in floats, on the CPU"},
      {"Softmax", TranslateSoftmax, "any axis"},
  };
  return kTranslators;
}

}  // namespace carina::onnx
