#pragma once

// How TFLite turns real ratios into integer arithmetic.

#include <cstdint>
#include <functional>

#include "core/base/arithmetic.h"

namespace carina {

// mantissa * 2^(exponent - 31). The mantissa's magnitude is at least 2^30, or 0 for a ratio below 2^-32.
struct Multiplier {
  int64_t mantissa = 0;
  int exponent = 0;

  // The mantissa rounded to 15 bits.
  int64_t narrow_mantissa() const;
};

// These take any ratio. TFLite's arithmetic overflows on one that is too large for its multiplier. Here the largest
// multiplier stands in for it, so every value but 0 saturates, as it would in real numbers.
Multiplier MultiplierOf(double ratio);
// For Rounding::kDouble. The value is taken as shifted left by `headroom_bits`, for which the ratio must leave room.
Scale ScaleOf(Multiplier multiplier, int headroom_bits = 0);
Scale ScaleOf(double ratio, int headroom_bits = 0);
// For Rounding::kNatural: TFLite scales 64-bit sums by a 15-bit multiplier.
Scale NarrowScaleOf(double ratio);

// With Rounding::kDouble it divides a value below 2^30 by 2^bits so that halves go away from zero.
Scale RoundingShiftScale(int bits);

// TFLite's two-step multiply. The multiplier may be negative.
int64_t Multiply(int64_t value, Multiplier multiplier);

// Rounds halves away from zero, and saturates to int32. What is not a number gives the lowest value.
int64_t RoundToInt(double value);

int64_t Saturate(int64_t value, DataType type);

// The exponent of a scale that TFLite takes for a power of two.
std::optional<int> ExactLog2(float scale);

// The table of a function of 8-bit stored values. Its results are saturated to `result`.
Table TableOf(DataType index, DataType result, const std::function<int64_t(int64_t)>& function);

// TFLite's 513-entry table of `function` from `low` to `high`, with results times `gain`, in the precision of Real.
// Throws Unsupported if the function is too steep for such a table.
template <typename Real>
Table InterpolatedTableOf(const std::function<Real(Real)>& function, Real low, Real high, Real gain);

// Whether the differences of neighbouring entries fit int16.
bool SlopesFit(const Table& table);

}  // namespace carina
