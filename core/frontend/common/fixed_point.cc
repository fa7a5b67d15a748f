#include "core/frontend/common/fixed_point.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/base/math.h"

namespace carina {
namespace {

constexpr double kSqrtHalf = std::numbers::sqrt2 / 2;

// The same steps serve numbers and formulas.
template <typename T>
T NewtonReciprocal(const T& value) {
  T estimate = HighMul(value, FixedConstant(-8.0 / 17)) + FixedConstant(12.0 / 17);
  for (int step = 0; step < 3; ++step) estimate = estimate + HighMul(estimate, Pow2(29) - HighMul(value, estimate)) * 4;
  return estimate;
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

}  // namespace carina
