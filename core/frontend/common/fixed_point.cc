#include "core/frontend/common/fixed_point.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/base/math.h"

namespace carina {
namespace {

constexpr double kSqrtHalf = std::numbers::sqrt2 / 2;

// The same steps serve numbers and formulas.
template <typename T, typename AddFourTimes>
T NewtonReciprocal(const T& value, int bits, AddFourTimes add_four_times) {
  T estimate = HighMul(value, FixedConstant(-8.0 / 17, bits), bits) + FixedConstant(12.0 / 17, bits);
  for (int step = 0; step < 3; ++step) {
    estimate = add_four_times(estimate, HighMul(estimate, Pow2(bits - 2) - HighMul(value, estimate, bits), bits));
  }
  return estimate;
}

template <typename T>
T NewtonReciprocal(const T& value) {
  return NewtonReciprocal(value, 31, [](const T& a, const T& b) { return a + b * 4; });
}

// The mantissa of 1 / sqrt(v), from v / 4 for a v in 2^27 to 2^29.
template <typename T>
T NewtonInverseSqrt(const T& quarter) {
  // The first step starts from 1, whose cube is known.
  T estimate = (3 * Pow2(24) - HighMul(quarter, Pow2(28))) * 8;
  for (int step = 1; step < 5; ++step) {
    const T cube = HighMul(HighMul(estimate, estimate), estimate) * 64;
    estimate = (HighMul(estimate, 3 * Pow2(27)) - HighMul(quarter, cube)) * 8;
  }
  return HighMul(estimate, FixedConstant(kSqrtHalf));
}

// exp(-magnitude / 2^15) with 15 fraction bits, as int32. The magnitude is an int32 [rows, columns]. Results below 2
// may be 0.
Expr NarrowExpOfNegative(GraphBuilder& b, const Expr& magnitude, int factors) {
  constexpr int64_t kQuarter = 8192, kVanishingQuarters = 42;
  // The argument is a number of whole quarters, and a rest that is taken about the middle of the next quarter.
  const Expr centred = Min(magnitude - kQuarter / 2, kVanishingQuarters * kQuarter - kQuarter / 2);
  const Expr quarters = Copy(centred).Scaled({Pow2(20) - 1, 33}, Rounding::kNatural);
  const Expr t = (quarters * kQuarter - centred).As(DataType::kInt16);

  const Expr square = HighMul(t, t, 15);
  const Expr high_terms = (square * square).Scaled({Pow2(16), 33}) + HighMul(square, t, 15);
  const Expr series = t + (HighMul(high_terms, FixedConstant(1.0 / 3, 15), 15) + square).Shifted(1);
  const int64_t eighth = FixedConstant(std::exp(-0.125), 15);
  Expr result = (HighMul(series, eighth, 15) + eighth).As(DataType::kInt32);

  // Each set bit of `quarters` multiplies by a constant. One table gives all the factors, 1 for a bit that is clear.
  std::vector<int64_t> starts;
  for (int bit = 0; bit < factors; ++bit) starts.push_back(bit * kVanishingQuarters + INT8_MIN);
  const Table table = TableOf(DataType::kInt8, DataType::kInt32, [](int64_t index) -> int64_t {
    const auto [bit, count] = std::div(index - INT8_MIN, kVanishingQuarters);
    if (count == kVanishingQuarters - 1) return 0;
    return (count >> bit) % 2 == 0 ? Pow2(15) : FixedConstant(std::exp(-std::ldexp(0.25, static_cast<int>(bit))), 15);
  });
  const ValueId all = (quarters + b.Constant({DataType::kInt32, {factors, 1, 1}}, starts)).Through(table).Emit(b);
  const Shape shape = b.shape(quarters.Emit(b));
  for (int bit = 0; bit < factors; ++bit)
    result = HighMul(result, b.Reshaped(b.SlicedAlong(all, 0, bit, 1), shape), 15);
  return result;
}

}  // namespace

int64_t FixedConstant(double value, int bits) { return RoundingShift(std::llround(std::ldexp(value, 31)), 31 - bits); }

int64_t HighMul(int64_t a, int64_t b, int bits) { return std::min((a * b + Pow2(bits - 1)) >> bits, Pow2(bits) - 1); }

Expr HighMul(Expr a, Expr b, int bits) { return (std::move(a) * std::move(b)).Shifted(bits); }

int64_t RoundingShift(int64_t value, int bits) { return ApplyScale(value, {1, bits}, Rounding::kAwayFromZero); }

int64_t ExpOfNegative(int64_t value) {
  if (value == 0) return INT32_MAX;
  const int64_t rest = (value & (Pow2(24) - 1)) - Pow2(24);
  const int64_t t = rest * 32 + Pow2(28), square = HighMul(t, t);
  const int64_t high_terms = RoundingShift(HighMul(square, square), 2) + HighMul(square, t);
  const int64_t series = t + RoundingShift(HighMul(high_terms, FixedConstant(1.0 / 3)) + square, 1);
  const int64_t eighth = FixedConstant(std::exp(-0.125));
  int64_t result = Saturate(eighth + HighMul(eighth, series), DataType::kInt32);
  for (int k = -2; k <= 4; ++k) {
    if (((rest - value) & Pow2(26 + k)) != 0) result = HighMul(result, FixedConstant(std::exp(-std::ldexp(1.0, k))));
  }
  return result;
}

int64_t HalfReciprocal(int64_t value) { return NewtonReciprocal(value); }

Expr HalfReciprocal(const Expr& value) { return NewtonReciprocal(value); }

Multiplier InverseSqrt(int64_t value) {
  if (value <= 1) return {INT32_MAX, 0};
  int exponent = -11;
  for (; value >= Pow2(29); value >>= 2) --exponent;
  for (; value < Pow2(27); value <<= 2) ++exponent;
  return {NewtonInverseSqrt((value + 2) >> 2) << std::max(exponent, 0), std::min(exponent, 0)};
}

MultiplierExpr InverseSqrt(const Expr& value) {
  const Expr pairs = (LeadingZeros(value) - 4).Shifted(1);
  return {NewtonInverseSqrt(Copy(value << (pairs + pairs)).Shifted(2)), pairs - 11};
}

Expr NaturalLog(const Expr& value) {
  const int64_t root_half = FixedConstant(kSqrtHalf);
  const double c = std::sqrt(kSqrtHalf);
  // The value is normalised twice, half an octave apart. The smaller result lies between the root of 1/2 and 1.
  const Expr zeros = LeadingZeros(value), other_zeros = LeadingZeros(HighMul(value, root_half));
  const Expr half = Min(HighMul(value << (zeros - 1), root_half), value << (other_zeros - 2));
  const Expr r = half + half, q = (r - FixedConstant(c)) * 2, square = HighMul(q, q);
  const Expr numerator = HighMul(q, r) + HighMul(HighMul(q, square), FixedConstant(11 / (240 * c)));
  const Expr denominator = HighMul(half + (FixedConstant(c) + 1) / 2,
                                   q + FixedConstant(2 * c - 1 / c) + HighMul(square, FixedConstant(1 / (20 * c)))) +
                           HighMul(q, FixedConstant(1 / (4 * c)));
  const Expr inverse = HalfReciprocal((denominator - 1).Shifted(1) + Pow2(30));
  const Expr octaves = Max(49 - zeros * 4, 51 - other_zeros * 4);
  return (HighMul(octaves, FixedConstant(std::numbers::ln2), 8) +
          HighMul(Copy(numerator).Scaled(RoundingShiftScale(6)), inverse, 30)) *
         2;
}

// Both functions are made of n = 1 / (1 + exp(-|v|)), with v the argument for the sigmoid and twice that for tanh, so
// one sequence of operations serves all columns.
GateValues SigmoidAndTanh(GraphBuilder& b, ValueId input, int64_t sigmoid_columns, int tanh_integer_bits) {
  const int64_t columns = b.shape(input).back(), tanh_columns = columns - sigmoid_columns;
  const auto by_column = [&](int64_t for_sigmoid, int64_t for_tanh) -> Expr {
    if (sigmoid_columns == 0 || tanh_columns == 0) return sigmoid_columns == 0 ? for_tanh : for_sigmoid;
    std::vector<int64_t> values(sigmoid_columns, for_sigmoid);
    values.resize(columns, for_tanh);
    return b.Constant({DataType::kInt16, {columns}}, values);
  };
  const int widest = std::max(sigmoid_columns > 0 ? 3 : 0, tanh_columns > 0 ? tanh_integer_bits + 1 : 0);
  const Expr sign = Copy(input).Clamped(-1, 1);
  const Expr magnitude = (input * (sign * by_column(8, Pow2(tanh_integer_bits + 1)))).As(DataType::kInt32);
  const Expr half_denominator =
      (NarrowExpOfNegative(b, magnitude, std::min(widest + 2, 6)) + INT16_MAX).Shifted(1).As(DataType::kInt16);
  const Expr n = NewtonReciprocal(half_denominator, 15, [](const Expr& x, const Expr& y) { return x + y.Times(4); });
  // tanh is the signed 2n - 1. The sigmoid is the middle between 1 and that, up to a difference in the last bit.
  const ValueId odd = ((n.Times(4) + by_column(-INT16_MAX, INT16_MIN)) * sign).Emit(b);
  GateValues values;
  if (sigmoid_columns > 0)
    values.sigmoid = (Expr(b.SlicedAlong(odd, 1, 0, sigmoid_columns)) + INT16_MAX).Shifted(1).Emit(b);
  if (tanh_columns > 0) values.tanh = b.SlicedAlong(odd, 1, sigmoid_columns, tanh_columns);
  return values;
}

}  // namespace carina
