// The arithmetic operators with two operands.

#include <algorithm>

#include "core/base/math.h"
#include "core/frontend/common/fixed_point.h"
#include "core/frontend/tflite/node.h"

namespace carina {
namespace {

using tflite::ElementType;
using Kind = Elementwise::Kind;

bool IsPlainInteger(const Node& node) { return BitsOf(node.In(0).type) > 16; }

// Of two int32 inputs. Shapes and indices are often int64, and those fold.
std::pair<Expr, Expr> PlainOperands(const Node& node) {
  node.ExpectBroadcast({0, 1});
  const bool folds = node.In(0).type == ElementType::kInt64 && node.Constant(0) && node.Constant(1);
  const ElementType type = folds ? ElementType::kInt64 : ElementType::kInt32;
  return {node.Value(0, {type}), node.Value(1, {type})};
}

struct QuantizedOperands {
  Quantized a, b, result;
};

QuantizedOperands OperandsWithScales(const Node& node) {
  node.ExpectBroadcast({0, 1});
  const Quantized a = node.QuantizedIn(0), b = node.QuantizedIn(1);
  node.Expect(a.type == b.type, "its inputs are {} and {}", NameOf(a.type), NameOf(b.type));
  return {a, b, node.op().type == "MUL" ? node.QuantizedOut() : node.QuantizedOutLike(a)};
}

// Both operands in units of twice the larger scale, over 2^headroom_bits.
Expr InCommonUnits(Kind kind, const Quantized& a, const Quantized& b, int headroom_bits) {
  const double unit = 2.0 * std::max(a.scale, b.scale);
  const auto operand = [&](const Quantized& x) {
    return Operand{x.value, x.zero_point, ScaleOf(x.scale / unit, headroom_bits), headroom_bits};
  };
  return {kind, operand(a), operand(b)};
}

// With scales that are powers of two, TFLite rounds the finer int16 operand instead of the sum.
std::optional<Expr> PowerOfTwoSum(const Node& node, Kind kind, const QuantizedOperands& operands) {
  const auto& [a, b, result] = operands;
  const std::optional<int> a_log = ExactLog2(a.scale), b_log = ExactLog2(b.scale), result_log = ExactLog2(result.scale);
  if (a.type != DataType::kInt16 || !node.options().Flag("pot_scale_int16") || !a_log || !b_log || !result_log)
    return {};
  // TFLite refuses other cases, and TFLite Micro gives them the general formula.
  if (std::max(*a_log, *b_log) != *result_log || std::min(*a_log, *b_log) < *result_log - 31) return {};
  const auto aligned = [&](ValueId value, int bits) {
    return bits == 0 ? Expr(value) : Copy(value).Scaled(RoundingShiftScale(bits));
  };
  return Expr(kind, aligned(a.value, *result_log - *a_log), aligned(b.value, *result_log - *b_log))
      .With(node.Activation());
}

template <Kind kKind>
void ImportSum(Node& node) {
  if (IsPlainInteger(node)) {
    const auto [a, b] = PlainOperands(node);
    return node.Set(Expr(kKind, a, b).With(node.Activation()));
  }
  const QuantizedOperands operands = OperandsWithScales(node);
  if (const std::optional<Expr> sum = PowerOfTwoSum(node, kKind, operands)) return node.Set(*sum);
  const auto& [a, b, result] = operands;
  const int headroom_bits = a.type == DataType::kInt16 ? 15 : 20;
  const double ratio = 2.0 * std::max(a.scale, b.scale) / (static_cast<double>(Pow2(headroom_bits)) * result.scale);
  node.Set(InCommonUnits(kKind, a, b, headroom_bits).With(node.Requantization(ScaleOf(ratio))));
}

void ImportMul(Node& node) {
  if (IsPlainInteger(node)) {
    const auto [a, b] = PlainOperands(node);
    return node.Set((a * b).With(node.Activation()));
  }
  const auto [a, b, result] = OperandsWithScales(node);
  const Scale scale = ScaleOf(a.scale * b.scale / result.scale);
  node.Set((Expr(a.centred()) * b.centred()).As(result.type).With(node.Requantization(scale, node.rounding())));
}

void ImportSquaredDifference(Node& node) {
  if (IsPlainInteger(node)) {
    const auto [a, b] = PlainOperands(node);
    const Expr difference = a - b;
    return node.Set(difference * difference);
  }
  const auto [a, b, result] = OperandsWithScales(node);
  const bool is_wide = SizeOf(a.type) == 2;
  if (is_wide && (a.zero_point != 0 || b.zero_point != 0)) throw Unsupported("its int16 zero points are not 0");
  // An 8-bit operand is at most 255 * 64, so the difference fits int16. Only TFLite Micro has a kernel for int16, where
  // the difference can reach 32768.
  const int headroom_bits = is_wide ? 0 : 7;
  const double unit = 2.0 * std::max(a.scale, b.scale);
  const Expr difference =
      InCommonUnits(Kind::kSub, a, b, headroom_bits).As(is_wide ? DataType::kInt32 : DataType::kInt16);
  const Scale scale = ScaleOf(unit * unit / (static_cast<double>(Pow2(2 * headroom_bits)) * result.scale));
  node.Set((difference * difference).As(result.type).With(node.Requantization(scale)));
}

// TFLite normalises both operands, multiplies by the divisor's reciprocal, and shifts by what that took.
void ImportQuantizedDiv(Node& node) {
  const auto [a, b, result] = OperandsWithScales(node);
  if (SizeOf(a.type) != 1) throw Unsupported("it has no NPU form for int16 data").Remedy("multiply by the reciprocal");
  // From this ratio on every quotient but 0 saturates, and a larger one would need a shift to the left.
  constexpr float kSaturatingRatio = 0x1p21F;
  const Multiplier multiplier = MultiplierOf(std::min(a.scale / (b.scale * result.scale), kSaturatingRatio));
  const Expr divisor = Copy(b.centred()).As(DataType::kInt32);
  const Expr sign = Max(Min(divisor, 1), -1);
  const Expr magnitude = Max(divisor * sign, 1), zeros = LeadingZeros(magnitude);
  const Expr half_reciprocal = HalfReciprocal(magnitude << (zeros - 1));
  const Expr reciprocal = Min(half_reciprocal, Pow2(30) - 1) + half_reciprocal;
  const Expr dividend = Copy(a.centred()).As(DataType::kInt32) * sign;
  const Expr headroom = LeadingZeros(Max(dividend, -1 - dividend)) - 1;
  const Expr quotient = HighMul(HighMul(dividend << headroom, reciprocal), multiplier.mantissa);
  // A shift past 31 bits is undefined in TFLite. The quotient is then below a half, so it rounds to 0.
  const Expr shift = headroom + ((31 - multiplier.exponent) - zeros), is_defined = Max(Min(32 - shift, 1), 0);
  const Expr rounded = RoundingShift(quotient * is_defined, Min(shift, 31));
  node.Set(Copy(rounded).As(result.type).With(node.Requantization({})));
}

void ImportDiv(Node& node) {
  if (!IsPlainInteger(node)) return ImportQuantizedDiv(node);
  const auto [a, b] = PlainOperands(node);
  node.Set(Expr(Kind::kDiv, a, b).With(node.Activation()));
}

template <bool kRemainder>
void ImportFloorDivision(Node& node) {
  const auto [a, b] = PlainOperands(node);
  const Expr quotient(Kind::kDiv, a, b), remainder = a - quotient * b;
  const std::optional<Tensor> divisors = node.Constant(1);
  const bool is_positive = divisors && std::ranges::min(divisors->Values()) > 0;
  // -1 where rounding towards zero has rounded up.
  const Expr correction = Max(Min(is_positive ? remainder : remainder * Max(Min(b, 1), -1), 0), -1);
  node.Set(kRemainder ? remainder - correction * b : quotient + correction);
}

template <Kind kKind>
void ImportOnStoredValues(Node& node) {
  node.ExpectBroadcast({0, 1});
  if (IsPlainInteger(node)) {
    const auto [a, b] = PlainOperands(node);
    return node.Set(Expr(kKind, a, b));
  }
  node.Set(Expr{kKind, node.Value(0), node.Value(1, {node.In(0).type})});
}

void ImportRightShift(Node& node) {
  node.ExpectBroadcast({0, 1});
  const ValueId a = node.Value(0, {ElementType::kInt8, ElementType::kUint8, ElementType::kInt16, ElementType::kInt32});
  const Expr amount = Max(Min(node.Value(1, {node.In(0).type}), BitsOf(node.In(0).type) - 1), 0);
  node.Set(Expr(Kind::kShiftRight, a, amount).Scaled({}, Rounding::kFloor));
}

void ImportAddN(Node& node) {
  GraphBuilder& b = node.builder();
  ValueId sum = node.Value(0, {ElementType::kInt32});
  for (int k = 1; k < node.input_count(); ++k) {
    node.Expect(node.In(k).shape == node.In(0).shape, "its inputs have different shapes");
    sum = b.Binary(Kind::kAdd, sum, node.Value(k, {ElementType::kInt32}), DataType::kInt32);
  }
  node.Set(sum);
}

void ImportNeg(Node& node) { node.Set(0 - Expr(node.Value(0, {ElementType::kInt32}))); }

}  // namespace

std::span<const TfliteImporter> ArithmeticImporters() {
  static constexpr TfliteImporter kImporters[] = {
      {"ADD", ImportSum<Kind::kAdd>, "8, 16 and 32 bits"},
      {"SUB", ImportSum<Kind::kSub>, "8, 16 and 32 bits"},
      {"MUL", ImportMul, "8, 16 and 32 bits"},
      {"SQUARED_DIFFERENCE", ImportSquaredDifference, "8, 16 and 32 bits"},
      {"DIV", ImportDiv, "8 and 32 bits"},
      {"FLOOR_DIV", ImportFloorDivision<false>, "int32"},
      {"FLOOR_MOD", ImportFloorDivision<true>, "int32"},
      {"MAXIMUM", ImportOnStoredValues<Kind::kMax>, "8, 16 and 32 bits"},
      {"MINIMUM", ImportOnStoredValues<Kind::kMin>, "8, 16 and 32 bits"},
      {"BITWISE_XOR", ImportOnStoredValues<Kind::kXor>, "8, 16 and 32 bits"},
      {"RIGHT_SHIFT", ImportRightShift, "8, 16 and 32 bits"},
      {"ADD_N", ImportAddN, "int32"},
      {"NEG", ImportNeg, "int32"},
  };
  return kImporters;
}

}  // namespace carina
