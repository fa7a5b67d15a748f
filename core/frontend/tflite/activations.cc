// Functions of one tensor, and PRELU.

#include <algorithm>
#include <cmath>
#include <set>

#include "core/base/math.h"
#include "core/frontend/common/fixed_point.h"
#include "core/frontend/tflite/float_islands.h"
#include "core/frontend/tflite/float_kernels.h"
#include "core/frontend/tflite/node.h"

namespace carina {
namespace {

// Of 8-bit data. The result is a function of the input less its zero point, and gets its own zero point afterwards.
void SetByTable(Node& node, const std::function<int64_t(int64_t)>& function) {
  const Quantized x = node.QuantizedIn(0), y = node.QuantizedOutLike(x);
  node.Set(Copy(x.value).Through(
      TableOf(x.type, y.type, [&](int64_t v) { return function(v - x.zero_point) + y.zero_point; })));
}

void SetByRealFunction(Node& node, const std::function<float(float)>& function) {
  const Quantized x = node.QuantizedIn(0), y = node.QuantizedOutLike(x);
  if (SizeOf(x.type) == 1) {
    return SetByTable(node,
                      [&](int64_t v) { return RoundToInt(function(x.scale * static_cast<float>(v)) * (1 / y.scale)); });
  }
  if (x.zero_point != 0 || y.zero_point != 0) throw Unsupported("its int16 zero points are not 0");
  const float range = node.op().type == "LOG" ? 65535 * y.scale : 32767 * y.scale + 32768 * y.scale;
  node.Set(Copy(x.value).Through(InterpolatedTableOf(function, -32768 * x.scale, 32767 * x.scale, 65536 / range)));
}

void ImportByFloatKernel(Node& node) { SetByRealFunction(node, FloatFunctionOf(node.op())); }

// Where TFLite has no int16 kernel, the standard is what its converter writes: DEQUANTIZE, the function, and QUANTIZE.
void ImportAsFloatIsland(Node& node) {
  const Quantized x = node.QuantizedIn(0), y = node.QuantizedOutLike(x);
  const std::function<float(float)> function = FloatFunctionOf(node.op());
  std::vector<int64_t> results = AllValuesOf(x.type).Values();
  for (int64_t& v : results)
    v = Saturate(RoundToInt(function(x.scale * static_cast<float>(v - x.zero_point)) / y.scale) + y.zero_point, y.type);
  node.Set(ThroughFunction(node, x.value, Tensor::FromValues({y.type, {std::ssize(results)}}, results)));
}

void ImportGelu(Node& node) {
  if (node.In(0).type == tflite::ElementType::kInt16) return ImportAsFloatIsland(node);
  ImportByFloatKernel(node);
}

void ImportLog(Node& node) {
  const Quantized y = node.QuantizedOut();
  const float lowest = y.scale * static_cast<float>(MinOf(y.type) - y.zero_point);
  SetByRealFunction(node, [&](float v) { return v <= 0 ? lowest : std::log(v); });
}

void ImportRsqrt(Node& node) {
  const Quantized x = node.QuantizedIn(0), y = node.QuantizedOutLike(x);
  if (x.type == DataType::kInt16) {
    return SetByRealFunction(node, [&](float v) { return v <= 0 ? 32767 * y.scale : 1 / std::sqrt(v); });
  }
  constexpr int kFractionBits = 20;
  const Multiplier gain = MultiplierOf(1.0 / (std::sqrt(x.scale) * y.scale));
  SetByTable(node, [&](int64_t v) -> int64_t {
    if (v <= 0) return INT16_MAX;
    const Multiplier root = InverseSqrt(v);
    return Multiply(Multiply(1, {root.mantissa, root.exponent + kFractionBits}),
                    {gain.mantissa, gain.exponent - kFractionBits});
  });
}

template <Table::Kind kCurve>
void ImportSigmoidal(Node& node) {
  const Quantized x = node.QuantizedIn(0);
  if (x.type != DataType::kInt16) {
    if (kCurve == Table::Kind::kTanh) return ImportByFloatKernel(node);
    return SetByRealFunction(node, [](float v) { return 1 / (1 + std::exp(-v)); });
  }
  if (ExactLog2(node.QuantizedOutLike(x).scale) != -15 || x.zero_point != 0) {
    throw Unsupported("its output scale or its zero point is not that of TFLite's int16 kernel");
  }
  // The tables take units of 1/12288.
  Scale scale{3, 0};
  if (kCurve == Table::Kind::kTanh && ExactLog2(x.scale) == -11) {
    scale.multiplier = 6;
  } else if (ExactLog2(x.scale) != -12) {
    // Below these scales every input counts as 0, and above them every other saturates.
    double ratio = 12288.0 * std::clamp(x.scale, 1e-15F, 1e4F);
    for (; ratio <= 16383.5; ratio *= 2) ++scale.shift;
    scale.multiplier = static_cast<int64_t>(ratio);
  }
  node.Set(Copy(x.value).Scaled(scale, Rounding::kNatural).Through({kCurve, DataType::kInt16, {}}));
}

void ImportHardSwish(Node& node) {
  const Quantized x = node.QuantizedIn(0), y = node.QuantizedOutLike(x);
  if (x.type == DataType::kInt16) return ImportAsFloatIsland(node);
  const Multiplier output = MultiplierOf(x.scale / 128 / y.scale), gate = MultiplierOf(x.scale / 128 / (3.0F / 32768));
  // TFLite's integer kernel refuses so fine an output scale, so the function itself is the standard.
  if (output.exponent > 0) return ImportByFloatKernel(node);
  const auto shifted_left = [](int64_t v, int bits) { return Saturate(v << bits, DataType::kInt16); };
  SetByTable(node, [&](int64_t centred) {
    const int64_t v = 128 * centred;
    const int64_t ramp = gate.exponent > 0
                             ? shifted_left(HighMul(shifted_left(v, gate.exponent - 1), gate.narrow_mantissa(), 15), 1)
                             : RoundingShift(HighMul(v, gate.narrow_mantissa(), 15), -gate.exponent);
    return RoundingShift(((ramp + 32768) >> 1) * HighMul(v, output.narrow_mantissa(), 15) / 32768, -output.exponent);
  });
}

template <tflite::Activation kBounds, bool kFromZero = false>
void ImportRelu(Node& node) {
  const Quantized x = node.QuantizedIn(0), y = node.QuantizedOutLike(x);
  const Requant bounds = node.Activation(kBounds);
  node.Set(Copy(x.centred())
               .Scaled(ScaleOf(x.scale / y.scale))
               .Offset(y.zero_point)
               .Clamped(kFromZero ? y.zero_point : bounds.min, bounds.max));
}

void ImportAbs(Node& node) {
  if (node.In(0).type == tflite::ElementType::kInt32 || !node.In(0).is_quantized()) {
    return node.Set(
        Expr(Elementwise::Kind::kAbs, node.Value(0, {tflite::ElementType::kInt16, tflite::ElementType::kInt32})));
  }
  const Quantized x = node.QuantizedIn(0), y = node.QuantizedOutLike(x);
  node.Set(Expr(Elementwise::Kind::kAbs, x.centred()).With(node.Requantization(ScaleOf(x.scale / y.scale))));
}

// y = x * ratio where x is not negative, and else x * slope * slope_ratio, with slope one of `slopes`.
struct Rectifier {
  Multiplier ratio, slope_ratio;
  std::set<int64_t> slopes;

  int64_t operator()(int64_t v, int64_t slope) const {
    return v >= 0 ? Multiply(v, ratio) : Multiply(v * slope, slope_ratio);
  }

  // Whether the result is always the larger of the two branches, or with a sign of -1 the smaller.
  bool TakesExtreme(const Quantized& x, int sign) const {
    for (const int64_t slope : slopes) {
      for (int64_t v = MinOf(x.type) - x.zero_point; v <= MaxOf(x.type) - x.zero_point; ++v) {
        if (sign * (v < 0 ? -1 : 1) * (Multiply(v, ratio) - Multiply(v * slope, slope_ratio)) < 0) return false;
      }
    }
    return true;
  }
};

// `slope` is less its zero point. Without one, the slope is 1.
Expr Rectified(const Rectifier& rectifier, const Quantized& x, const Quantized& y, const std::optional<Expr>& slope) {
  const bool keeps_scale = ScaleOf(rectifier.ratio).is_unit() && x.zero_point == y.zero_point;
  const auto straight = [&] { return Copy(x.centred()).Scaled(ScaleOf(rectifier.ratio)).Offset(y.zero_point); };
  const auto sloped = [&](const Expr& v) {
    return (slope ? v * *slope : Copy(v)).Scaled(ScaleOf(rectifier.slope_ratio)).Offset(y.zero_point);
  };
  for (const auto& [kind, sign] : {std::pair{Elementwise::Kind::kMax, 1}, std::pair{Elementwise::Kind::kMin, -1}}) {
    if (rectifier.slopes.empty() || !rectifier.TakesExtreme(x, sign)) continue;
    // An operand that is scaled on its way in must fit 32 bits, whereas a result saturates.
    const bool may_overflow = std::max(rectifier.ratio.exponent, rectifier.slope_ratio.exponent) > 14;
    if (slope || may_overflow) return {kind, keeps_scale ? Expr(x.value) : straight(), sloped(x.centred())};
    return Expr(kind, Operand{x.value, x.zero_point, ScaleOf(rectifier.ratio)},
                Operand{x.value, x.zero_point, ScaleOf(rectifier.slope_ratio)})
        .Offset(y.zero_point);
  }
  const Expr negative = sloped(Copy(x.value).Clamped(MinOf(x.type), x.zero_point).Less(x.zero_point));
  return (straight().Clamped(y.zero_point, MaxOf(y.type)) + negative.Less(y.zero_point));
}

void ImportLeakyRelu(Node& node) {
  const Quantized x = node.QuantizedIn(0), y = node.QuantizedOutLike(x);
  const float slope_ratio = x.scale * node.options().Float("alpha") / y.scale;
  const int64_t slope = slope_ratio < 0 ? -1 : 1;
  const Rectifier rectifier{MultiplierOf(x.scale / y.scale), MultiplierOf(std::abs(slope_ratio)), {slope}};
  if (SizeOf(x.type) == 1) return SetByTable(node, [&](int64_t v) { return rectifier(v, slope); });
  node.Set(Rectified(rectifier, x, y, slope < 0 ? std::optional<Expr>(-1) : std::nullopt));
}

void ImportPrelu(Node& node) {
  node.ExpectBroadcast({0, 1});
  node.Value(1, {node.In(0).type});
  const Quantized x = node.QuantizedIn(0), alpha = node.QuantizedIn(1), y = node.QuantizedOutLike(x);
  Rectifier rectifier{MultiplierOf(x.scale / y.scale), MultiplierOf(x.scale * alpha.scale / y.scale), {}};
  if (const std::optional<Tensor> slopes = node.Constant(1); slopes && SizeOf(x.type) == 1) {
    for (const int64_t slope : slopes->Values()) rectifier.slopes.insert(slope - alpha.zero_point);
  }
  if (rectifier.slopes.size() == 1 && node.In(0).elements() == node.Out().elements()) {
    return SetByTable(node, [&](int64_t v) { return rectifier(v, *rectifier.slopes.begin()); });
  }
  node.Set(Rectified(rectifier, x, y, alpha.centred()));
}

}  // namespace

std::span<const TfliteImporter> ActivationImporters() {
  static constexpr TfliteImporter kImporters[] = {
      {"ABS", ImportAbs, "8, 16 and 32 bits"},
      {"EXP", ImportByFloatKernel, "8 and 16 bits"},
      {"GELU", ImportGelu, "8 and 16 bits"},
      {"HARD_SWISH", ImportHardSwish, "8 and 16 bits"},
      {"LEAKY_RELU", ImportLeakyRelu, "8 and 16 bits; any slope"},
      {"LOG", ImportLog, "8 and 16 bits"},
      {"LOGISTIC", ImportSigmoidal<Table::Kind::kSigmoid>, "8 and 16 bits"},
      {"PRELU", ImportPrelu, "8 and 16 bits; fastest on 8 bits with constant slopes"},
      {"RELU", ImportRelu<tflite::kRelu>, "8 and 16 bits"},
      {"RELU6", ImportRelu<tflite::kRelu6>, "8 and 16 bits"},
      {"RELU_0_TO_1", ImportRelu<tflite::kReluN1To1, true>, "8 and 16 bits"},
      {"RELU_N1_TO_1", ImportRelu<tflite::kReluN1To1>, "8 and 16 bits"},
      {"RSQRT", ImportRsqrt, "8 and 16 bits"},
      {"TANH", ImportSigmoidal<Table::Kind::kTanh>, "8 and 16 bits"},
  };
  return kImporters;
}

}  // namespace carina
