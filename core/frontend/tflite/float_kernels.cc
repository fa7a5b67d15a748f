#include "core/frontend/tflite/float_kernels.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "core/base/window.h"
#include "core/frontend/common/quantization.h"
#include "core/frontend/tflite/own_operators.h"
#include "core/graph/ir/positions.h"

namespace carina {
namespace {

float Gelu(float v) { return 0.5F * v * std::erfc(v * static_cast<float>(-std::numbers::sqrt2 / 2)); }

float ApproximateGelu(float v) {
  const auto gain = static_cast<float>(std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  return 0.5F * v * (1 + std::tanh(gain * std::fma(0.044715F * v * v, v, v)));
}

// TFLite's float kernel, unlike its table, takes short cuts at both ends.
float Logistic(float v) {
  if (v > 16.619047164916992188F) return 1;
  return v < -9 ? std::exp(v) : 1 / (1 + std::exp(-v));
}

using BinaryFunction = float (*)(float, float);

BinaryFunction BinaryFunctionOf(std::string_view type) {
  static const std::map<std::string_view, BinaryFunction> kFunctions = {
      {"ADD", [](float a, float b) { return a + b; }},
      {"SUB", [](float a, float b) { return a - b; }},
      {"MUL", [](float a, float b) { return a * b; }},
      {"DIV", [](float a, float b) { return a / b; }},
      {"POW", [](float a, float b) { return std::pow(a, b); }},
      {"MAXIMUM", [](float a, float b) { return std::max(a, b); }},
      {"MINIMUM", [](float a, float b) { return std::min(a, b); }},
      {"SQUARED_DIFFERENCE", [](float a, float b) { return (a - b) * (a - b); }},
  };
  return kFunctions.contains(type) ? kFunctions.at(type) : nullptr;
}

// They give 1 or 0.
BinaryFunction RelationOf(std::string_view type) {
  static const std::map<std::string_view, BinaryFunction> kRelations = {
      {"EQUAL", [](float a, float b) { return a == b ? 1.0F : 0.0F; }},
      {"NOT_EQUAL", [](float a, float b) { return a != b ? 1.0F : 0.0F; }},
      {"GREATER", [](float a, float b) { return a > b ? 1.0F : 0.0F; }},
      {"GREATER_EQUAL", [](float a, float b) { return a >= b ? 1.0F : 0.0F; }},
      {"LESS", [](float a, float b) { return a < b ? 1.0F : 0.0F; }},
      {"LESS_EQUAL", [](float a, float b) { return a <= b ? 1.0F : 0.0F; }},
  };
  return kRelations.contains(type) ? kRelations.at(type) : nullptr;
}

float Activated(float v, int64_t activation) {
  if (activation == tflite::kRelu) return std::max(v, 0.0F);
  if (activation == tflite::kRelu6) return std::clamp(v, 0.0F, 6.0F);
  return activation == tflite::kReluN1To1 ? std::clamp(v, -1.0F, 1.0F) : v;
}

float FloatAt(const Tensor& tensor, int64_t index) { return Load<float>(&tensor.bytes()[index * 4]); }

Tensor FloatTensor(const Shape& shape, const std::function<float(int64_t)>& element) {
  Bytes bytes(ElementCount(shape) * 4);
  for (int64_t i = 0; i < std::ssize(bytes) / 4; ++i) Store(&bytes[i * 4], element(i));
  return {{DataType::kFloat32, shape}, std::move(bytes)};
}

std::optional<Tensor> RunBinary(BinaryFunction function, int64_t activation, const Tensor& a, const Tensor& b) {
  const Shape a_shape = WithRank(a.type().shape, b.type().rank()), b_shape = WithRank(b.type().shape, a_shape.size());
  const std::array at = {BroadcastTo(a_shape, a_shape.size()), BroadcastTo(b_shape, a_shape.size())};
  for (size_t axis = 0; axis < a_shape.size(); ++axis) {
    if (a_shape[axis] != b_shape[axis] && a_shape[axis] != 1 && b_shape[axis] != 1) return std::nullopt;
  }
  const Shape shape = BroadcastShape(a_shape, b_shape);
  std::vector<float> values;
  ForEachPosition<2>(shape, at, [&](const auto& i) { values.push_back(function(FloatAt(a, i[0]), FloatAt(b, i[1]))); });
  return FloatTensor(shape, [&](int64_t i) { return Activated(values[i], activation); });
}

// The root of the mean square over the elements of each window that are not padding.
std::optional<Tensor> RunL2Pool(const tflite::Options& options, const Tensor& input, const Shape& result) {
  const Shape& shape = input.type().shape;
  if (shape.size() != 4 || result.size() != 4 || shape[0] != result[0] || shape[3] != result[3]) return std::nullopt;
  const auto reads = [&](int axis, int64_t output) {
    WindowAxis window{options.Int(axis == 1 ? "filter_height" : "filter_width"),
                      options.Int(axis == 1 ? "stride_h" : "stride_w")};
    window.pad_before = window.PadAfter(shape[axis], result[axis]) / 2;
    return window.Reads({output, output + 1}, shape[axis]);
  };
  return FloatTensor(result, [&](int64_t i) {
    const int64_t pixel = i / shape[3], batch = pixel / (result[1] * result[2]);
    const Range rows = reads(1, pixel / result[2] % result[1]), columns = reads(2, pixel % result[2]);
    float sum = 0;
    for (int64_t y = rows.begin; y < rows.end; ++y) {
      for (int64_t x = columns.begin; x < columns.end; ++x) {
        const float v = FloatAt(input, ((batch * shape[1] + y) * shape[2] + x) * shape[3] + i % shape[3]);
        sum = std::fma(v, v, sum);
      }
    }
    return Activated(std::sqrt(sum / static_cast<float>(rows.size() * columns.size())),
                     options.Int("fused_activation_function"));
  });
}

std::optional<Tensor> RunToInteger(const tflite::Operator& op, const Tensor& input, const tflite::Tensor& result) {
  const DataType type = GraphTypeOf(result).element;
  const bool quantizes = op.type == "QUANTIZE" && result.quantization.scales.size() == 1;
  if (!IsInteger(type) || (!quantizes && op.type != "CAST" && !IsComparison(op))) return std::nullopt;
  std::vector<int64_t> values(input.type().elements());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const float v = FloatAt(input, i);
    if (quantizes) {
      values[i] = Saturate(RoundToInt(v / result.scale()) + result.zero_point(), type);
    } else {
      values[i] = result.type == tflite::ElementType::kBool ? static_cast<int64_t>(v != 0) : RoundToInt(std::trunc(v));
    }
  }
  return Tensor::FromValues({type, input.type().shape}, values);
}

std::optional<Tensor> RunToFloat(const tflite::Operator& op, const Tensor& input, const tflite::Tensor& declared) {
  const bool dequantizes = op.type == "DEQUANTIZE" && declared.quantization.scales.size() == 1;
  if (!IsInteger(input.type().element) || (!dequantizes && op.type != "CAST")) return std::nullopt;
  return FloatTensor(input.type().shape, [&](int64_t i) {
    return dequantizes ? declared.scale() * static_cast<float>(input[i] - declared.zero_point())
                       : static_cast<float>(input[i]);
  });
}

}  // namespace

std::function<float(float)> FloatFunctionOf(const tflite::Operator& op) {
  static const std::map<std::string_view, float (*)(float)> kFunctions = {
      {"ABS", [](float v) { return std::abs(v); }},
      {"CEIL", [](float v) { return std::ceil(v); }},
      {"COS", [](float v) { return std::cos(v); }},
      {"ELU", [](float v) { return v < 0 ? std::expm1(v) : v; }},
      {kErfOperator, [](float v) { return std::erf(v); }},
      {"EXP", [](float v) { return std::exp(v); }},
      {"FLOOR", [](float v) { return std::floor(v); }},
      {"HARD_SWISH", [](float v) { return v * std::clamp(v + 3, 0.0F, 6.0F) / 6; }},
      {"LOG", [](float v) { return std::log(v); }},
      {"LOGISTIC", Logistic},
      {"NEG", [](float v) { return -v; }},
      {"RELU", [](float v) { return Activated(v, tflite::kRelu); }},
      {"RELU6", [](float v) { return Activated(v, tflite::kRelu6); }},
      {"RELU_0_TO_1", [](float v) { return std::clamp(v, 0.0F, 1.0F); }},
      {"RELU_N1_TO_1", [](float v) { return Activated(v, tflite::kReluN1To1); }},
      {"ROUND", [](float v) { return std::nearbyint(v); }},
      {"RSQRT", [](float v) { return 1 / std::sqrt(v); }},
      {"SIGN", [](float v) { return v == 0 ? 0 : std::copysign(1.0F, v); }},
      {"SIN", [](float v) { return std::sin(v); }},
      {"SQRT", [](float v) { return std::sqrt(v); }},
      {"SQUARE", [](float v) { return v * v; }},
      {"TANH", [](float v) { return std::tanh(v); }},
  };
  if (op.type == "GELU") return op.options.Flag("approximate") ? ApproximateGelu : Gelu;
  if (op.type == "LEAKY_RELU") return [alpha = op.options.Float("alpha")](float v) { return v > 0 ? v : v * alpha; };
  return kFunctions.contains(op.type) ? kFunctions.at(op.type) : nullptr;
}

bool IsComparison(const tflite::Operator& op) { return RelationOf(op.type) != nullptr; }

std::vector<float> FloatsOf(const Tensor& tensor) {
  std::vector<float> values(tensor.type().elements());
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = FloatAt(tensor, i);
  return values;
}

std::optional<Tensor> RunFloatKernel(std::span<const DeclaredTensor> tensors, const tflite::Operator& op,
                                     std::span<const Tensor> inputs) {
  if (op.is_newer() || inputs.empty() || op.outputs.size() != 1 || std::ranges::count(op.inputs, tflite::kOmitted) != 0)
    return std::nullopt;
  const tflite::Tensor& result = tensors[op.outputs[0]];
  const bool from_float =
      std::ranges::all_of(inputs, [](const Tensor& input) { return input.type().element == DataType::kFloat32; });
  if (IsComparison(op)) {
    if (!from_float || inputs.size() != 2) return std::nullopt;
    const std::optional<Tensor> verdicts = RunBinary(RelationOf(op.type), tflite::kNoActivation, inputs[0], inputs[1]);
    return verdicts ? RunToInteger(op, *verdicts, result) : std::nullopt;
  }
  if (result.type != tflite::ElementType::kFloat32)
    return from_float ? RunToInteger(op, inputs[0], result) : std::nullopt;
  if (!from_float) return RunToFloat(op, inputs[0], tensors[op.inputs[0]]);
  if (const std::function<float(float)> function = FloatFunctionOf(op)) {
    return FloatTensor(inputs[0].type().shape, [&](int64_t i) { return function(FloatAt(inputs[0], i)); });
  }
  if (op.type == "L2_POOL_2D") return RunL2Pool(op.options, inputs[0], result.shape);
  const BinaryFunction function = BinaryFunctionOf(op.type);
  if (function == nullptr || inputs.size() != 2) return std::nullopt;
  return RunBinary(function, op.options.Int("fused_activation_function"), inputs[0], inputs[1]);
}

}  // namespace carina
