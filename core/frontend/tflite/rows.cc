// The operators that normalise along the last axis.

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "core/base/math.h"
#include "core/frontend/common/fixed_point.h"
#include "core/frontend/common/layers.h"
#include "core/frontend/tflite/node.h"

namespace carina {
namespace {

// The sum of a row of exponentials has 12 integer bits.
constexpr int kSumBits = 12;

ValueId AlongRows(GraphBuilder& b, Reduce::Kind kind, const Expr& input) {
  const ValueId value = input.Emit(b);
  const DataType type = kind == Reduce::Kind::kSum ? DataType::kInt32 : b.element(value);
  return b.Reduced(kind, value, b.type(value).rank() - 1, 0, type);
}

Quantized RowInput(const Node& node) {
  node.Expect(node.In(0).rank() >= 1, "its input is a scalar");
  return node.QuantizedIn(0);
}

// An 8-bit element's distance below the maximum of its row, scaled to 26 fraction bits.
class ScaledDistance {
 public:
  ScaledDistance(float scale, float beta)
      : multiplier_(MultiplierOf(std::min<double>(std::ldexp(double{beta} * scale, 26), INT32_MAX))) {
    if (multiplier_.mantissa < 0) throw Unsupported("its beta is negative");
  }

  // Nothing for an element that is too small to count.
  std::optional<int64_t> operator()(int64_t difference) const {
    if (-difference > (31 * Pow2(26)) >> std::max(multiplier_.exponent, 0)) return std::nullopt;
    return Multiply(difference, multiplier_);
  }

  int64_t Exp(int64_t difference) const {
    const std::optional<int64_t> scaled = (*this)(difference);
    return scaled ? ExpOfNegative(*scaled) : 0;
  }

 private:
  Multiplier multiplier_;
};

// An int32 function of each element's difference from `maximum`, which is -255 to 0.
Expr OfDifference(ValueId input, ValueId maximum, const std::function<int64_t(int64_t)>& function) {
  const Table table = TableOf(DataType::kInt8, DataType::kInt32, [&](int64_t v) { return function(v - INT8_MAX); });
  return (Expr(input) - maximum).Offset(INT8_MAX).As(DataType::kInt32).Through(table);
}

// With two classes a result depends only on the difference between its element and the other, so it is a table.
// Nothing if the function is too steep for one.
std::optional<ValueId> TwoClassSoftmax(GraphBuilder& b, const Quantized& x, DataType type,
                                       const ScaledDistance& distance) {
  const auto result = [&](int64_t lead) {
    const int64_t own = distance.Exp(std::min<int64_t>(lead, 0)), other = distance.Exp(std::min<int64_t>(-lead, 0));
    const int64_t sum = RoundingShift(own, kSumBits) + RoundingShift(other, kSumBits);
    const int zeros = std::countl_zero(static_cast<uint32_t>(sum));
    const int64_t share = HighMul(Saturate(2 * HalfReciprocal(sum << (zeros - 1)), DataType::kInt32), own);
    return Saturate(RoundingShift(share, 31 + kSumBits - zeros - 8 * static_cast<int>(SizeOf(type))) + MinOf(type),
                    type);
  };
  // A convolution takes the differences, of several rows at once so that it fills the NPU's lanes.
  const int64_t rows = b.type(x.value).elements() / 2, depth = 2 * std::gcd(rows, 8);
  std::vector<int64_t> weights(depth * depth);
  for (int64_t i = 0; i < depth; ++i) {
    weights[i * depth + i] = 1;
    weights[i * depth + (i ^ 1)] = -1;
  }
  const Factors factors{x.value, b.Constant({DataType::kInt8, {depth, depth}}, weights), x.zero_point};
  Requant requant;
  if (SizeOf(type) == 1 && result(INT8_MIN) == result(-255) && result(INT8_MAX) == result(255)) {
    requant.table = TableOf(DataType::kInt8, type, result);
    return b.Reshaped(Dense(b, factors, requant, type), b.shape(x.value));
  }
  // Steps of 128 land on the entries of a 16-bit table.
  requant.scales = {{128, 0}};
  requant.table = {Table::Kind::kInterpolated, DataType::kInt16, {}};
  for (int64_t lead = -256; lead <= 256; ++lead) {
    requant.table->entries.push_back(static_cast<int32_t>(result(std::clamp<int64_t>(lead, -255, 255))));
  }
  if (!SlopesFit(*requant.table)) return std::nullopt;
  const ValueId wide = Dense(b, factors, requant, DataType::kInt16);
  return b.Reshaped(type == DataType::kInt16 ? wide : b.Rescaled(wide, 0, type), b.shape(x.value));
}

Expr EightBitSoftmax(GraphBuilder& b, const Quantized& x, DataType type, const ScaledDistance& distance) {
  const int shift = 31 + kSumBits - 8 * static_cast<int>(SizeOf(type));
  const Expr exps =
      OfDifference(x.value, AlongRows(b, Reduce::Kind::kMax, x.value), [&](int64_t d) { return distance.Exp(d); });
  const Expr sum = AlongRows(b, Reduce::Kind::kSum, Copy(exps).Shifted(kSumBits));
  // Multiplying by this normalises the sum, and undoes that in the result.
  const Expr normaliser = 1 << LeadingZeros(sum);
  const Expr half_reciprocal = HalfReciprocal((sum * normaliser).Shifted(1));
  // TFLite's reciprocal of 1 is a bit short of 1, which shows only if an exponential lies on a rounding boundary.
  bool must_saturate = false;
  for (int64_t d = -255; d < 0; ++d) {
    must_saturate = must_saturate || (distance.Exp(d) > Pow2(30) && distance.Exp(d) % Pow2(shift - kSumBits - 1) == 0);
  }
  const Expr share = must_saturate ? HighMul(exps, Min(half_reciprocal, Pow2(30) - 1) + half_reciprocal)
                                   : HighMul(exps, half_reciprocal, 30);
  return (share * normaliser).Shifted(shift).Offset(MinOf(type)).As(type);
}

Expr SixteenBitSoftmax(GraphBuilder& b, const Quantized& x, float beta) {
  const Table exp = InterpolatedTableOf<double>([](double v) { return std::exp(v); }, -10, 0, 32768);
  const Table inverse = InterpolatedTableOf<double>([](double v) { return 1 / (1 + v); }, 0, 1, 32768);
  const Scale scale = ScaleOf(x.scale * beta / (10.0 / 65535));
  const Expr exps =
      (Expr(x.value) - AlongRows(b, Reduce::Kind::kMax, x.value)).Scaled(scale).Offset(INT16_MAX).Through(exp);
  const Expr sum = AlongRows(b, Reduce::Kind::kSum, exps);
  const Expr normaliser = 1 << LeadingZeros(sum);
  const Expr reciprocal = ((sum * normaliser).Shifted(15) - 3 * Pow2(15)).As(DataType::kInt16).Through(inverse);
  return ((exps * reciprocal).As(DataType::kInt32) * normaliser).Shifted(31).As(DataType::kInt16);
}

void ImportSoftmax(Node& node) {
  GraphBuilder& b = node.builder();
  const Quantized x = RowInput(node), y = node.QuantizedOut();
  const float beta = node.options().Float("beta");
  if (x.type == DataType::kInt16) {
    node.QuantizedOutLike(x);
    if (node.In(0).shape.back() > 65536) throw Unsupported("its rows exceed 65536 elements");
    return node.Set(SixteenBitSoftmax(b, x, beta));
  }
  if (y.type != DataType::kInt16) node.QuantizedOutLike(x);
  const ScaledDistance distance(x.scale, beta);
  if (node.In(0).shape.back() == 2) {
    if (const std::optional<ValueId> by_table = TwoClassSoftmax(b, x, y.type, distance)) return node.Set(*by_table);
  }
  node.Set(EightBitSoftmax(b, x, y.type, distance));
}

void ImportLogSoftmax(Node& node) {
  GraphBuilder& b = node.builder();
  const Quantized x = RowInput(node), y = node.QuantizedOutLike(x);
  if (SizeOf(x.type) != 1) throw Unsupported("it has no NPU form for int16 data");
  const ScaledDistance distance(x.scale, 1);
  const ValueId maximum = AlongRows(b, Reduce::Kind::kMax, x.value);
  const Expr sum =
      AlongRows(b, Reduce::Kind::kSum,
                OfDifference(x.value, maximum, [&](int64_t d) { return RoundingShift(distance.Exp(d), kSumBits); }));
  // Anything below -17 gives the lowest result. Results are negative, so subtracting 1 sends halves away from zero.
  const Expr logits = OfDifference(
      x.value, maximum, [&](int64_t d) { return std::max(distance(d).value_or(INT32_MIN), -17 * Pow2(26)) - 1; });
  node.Set((logits - NaturalLog(sum)).Shifted(22).Offset(MaxOf(y.type)).As(y.type));
}

void ImportL2Normalization(Node& node) {
  GraphBuilder& b = node.builder();
  const Quantized x = RowInput(node), y = node.QuantizedOutLike(x);
  if (SizeOf(x.type) != 1) throw Unsupported("it has no NPU form for int16 data");
  const int64_t largest = std::max(MaxOf(x.type) - x.zero_point, x.zero_point - MinOf(x.type));
  if (node.In(0).shape.back() * largest * largest >= Pow2(29))
    throw Unsupported("a row's sum of squares can exceed 2^29");
  const Expr squares = (Expr(x.centred()) * x.centred()).As(DataType::kInt32);
  const auto [mantissa, exponent] = InverseSqrt(Max(AlongRows(b, Reduce::Kind::kSum, squares), 1));
  // The factor 128 of the result's scale joins the exponent for int8, and the input for uint8.
  const bool is_signed = x.type == DataType::kInt8;
  const Expr total = is_signed ? exponent + 7 : exponent, left = Max(total, 0);
  const Expr wide = Copy(x.centred()).Scaled({is_signed ? 1 : 128, 0}).As(DataType::kInt32);
  node.Set(Copy(RoundingShift(HighMul(wide << left, mantissa), left - total)).Offset(is_signed ? 0 : 128).As(y.type));
}

}  // namespace

std::span<const TfliteImporter> RowImporters() {
  static constexpr TfliteImporter kImporters[] = {
      {"SOFTMAX", ImportSoftmax, "8 and 16 bits; two 8-bit classes take only a table"},
      {"LOG_SOFTMAX", ImportLogSoftmax, "8 bits"},
      {"L2_NORMALIZATION", ImportL2Normalization, "8 bits; rows of up to 8256 elements"},
  };
  return kImporters;
}

}  // namespace carina
