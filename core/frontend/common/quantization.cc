#include "core/frontend/common/quantization.h"

#include <algorithm>
#include <cmath>

#include "core/base/error.h"
#include "core/base/math.h"

namespace carina {

int64_t Multiplier::narrow_mantissa() const { return std::min<int64_t>((mantissa + Pow2(15)) >> 16, INT16_MAX); }

Multiplier MultiplierOf(double ratio) {
  if (std::isnan(ratio)) throw Unsupported("the ratio of its scales is not a number");
  ratio = std::clamp<double>(ratio, -INT32_MAX, INT32_MAX);
  Multiplier result;
  result.mantissa = std::llround(std::ldexp(std::frexp(ratio, &result.exponent), 31));
  if (result.mantissa == Pow2(31)) result = {Pow2(30), result.exponent + 1};
  return result.exponent < -31 ? Multiplier{} : result;
}

Scale ScaleOf(Multiplier multiplier, int headroom_bits) {
  const int shift = 31 - multiplier.exponent - headroom_bits;
  if (multiplier.mantissa < 0) throw Unsupported("the ratio of its scales is negative");
  CARINA_CHECK(shift >= 0, "a ratio of 2^{} leaves no headroom of {} bits", multiplier.exponent, headroom_bits);
  return {multiplier.mantissa, shift};
}

Scale ScaleOf(double ratio, int headroom_bits) { return ScaleOf(MultiplierOf(ratio), headroom_bits); }

Scale NarrowScaleOf(double ratio) {
  const Multiplier multiplier = MultiplierOf(std::min<double>(ratio, INT16_MAX));
  return {multiplier.narrow_mantissa(), 15 - multiplier.exponent};
}

Scale RoundingShiftScale(int bits) { return bits == 0 ? Scale{} : Scale{INT32_MAX, 31 + bits}; }

int64_t Multiply(int64_t value, Multiplier multiplier) {
  return ApplyScale(multiplier.mantissa < 0 ? -value : value, {std::abs(multiplier.mantissa), 31 - multiplier.exponent},
                    Rounding::kDouble);
}

int64_t RoundToInt(double value) {
  return std::isnan(value) ? INT32_MIN : std::llround(std::clamp<double>(value, INT32_MIN, INT32_MAX));
}

int64_t Saturate(int64_t value, DataType type) { return std::clamp(value, MinOf(type), MaxOf(type)); }

std::optional<int> ExactLog2(float scale) {
  const float exponent = std::log(scale) * (1.0F / std::log(2.0F));
  if (!(std::abs(exponent - std::round(exponent)) < 1e-3F)) return std::nullopt;
  return static_cast<int>(std::round(exponent));
}

Table TableOf(DataType index, DataType result, const std::function<int64_t(int64_t)>& function) {
  return TableOf(index, [&](int64_t value) { return Saturate(function(value), result); });
}

template <typename Real>
Table InterpolatedTableOf(const std::function<Real(Real)>& function, Real low, Real high, Real gain) {
  const Real step = (high - low) / 512;
  const auto knot = [&](int i) { return std::fma(static_cast<Real>(i), step, low); };
  Table table{Table::Kind::kInterpolated, DataType::kInt16, {}};
  bool is_defined = true;
  const auto add = [&](Real entry) {
    is_defined = is_defined && !std::isnan(entry);
    table.entries.push_back(static_cast<int32_t>(Saturate(RoundToInt(entry), DataType::kInt16)));
  };
  for (int i = 0; i < 512; ++i) {
    // An entry is moved by half the error that interpolation makes in the middle of its step.
    const Real sample = std::round(function(knot(i)) * gain);
    const Real interpolated = std::round(std::fma(function(knot(i + 1)), gain, sample) / 2);
    add(sample - std::round((interpolated - std::round(function(knot(i) + step / 2) * gain)) / 2));
  }
  add(function(high) * gain);
  if (!is_defined || !SlopesFit(table)) {
    throw Unsupported("its function is too steep for a 16-bit table").Remedy("narrow the range of its input");
  }
  return table;
}

template Table InterpolatedTableOf(const std::function<float(float)>&, float, float, float);
template Table InterpolatedTableOf(const std::function<double(double)>&, double, double, double);

bool SlopesFit(const Table& table) {
  return std::ranges::adjacent_find(table.entries, [](int64_t a, int64_t b) {
           return Saturate(b - a, DataType::kInt16) != b - a;
         }) == table.entries.end();
}

}  // namespace carina
