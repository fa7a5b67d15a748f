#include "core/graph/output_unit/scale_fit.h"

#include <algorithm>
#include <cmath>

#include "core/base/math.h"

namespace carina::output_unit {

ScaleFit::ScaleFit(double gain, int shift, Rounding rounding, Bounds levels)
    : gain_(gain),
      shift_(shift),
      second_rounding_(rounding == Rounding::kDouble && shift > 31 ? Pow2(30) : 0),
      levels_(levels) {}

int ScaleFit::ShiftFor(double gain) { return std::clamp(29 - std::ilogb(gain), 1, kMaxShift); }

bool ScaleFit::Demand(int64_t sum, int64_t level) {
  level = std::clamp(level, levels_.min, levels_.max);
  const int64_t lowest = level * Pow2(shift_) - Pow2(shift_ - 1) - (sum < 0 ? -second_rounding_ : second_rounding_);
  if (level > levels_.min) AtLeast(sum, lowest);
  if (level < levels_.max) AtLeast(-sum, 1 - lowest - Pow2(shift_));
  return multipliers_.min <= multipliers_.max;
}

Scale ScaleFit::scale() const {
  const auto wanted = static_cast<int64_t>(std::min(std::ldexp(gain_, shift_) + 0.5, double{INT32_MAX}));
  return {std::clamp(wanted, multipliers_.min, multipliers_.max), shift_};
}

void ScaleFit::AtLeast(int64_t factor, int64_t bound) {
  // Most demands are met already, and a product is far cheaper than a quotient.
  if (factor * (factor > 0 ? multipliers_.min : multipliers_.max) >= bound) return;
  if (factor > 0) multipliers_.min = std::min<int64_t>(CeilDiv(bound, factor), Pow2(31));
  if (factor < 0) multipliers_.max = std::max<int64_t>(FloorDiv(-bound, -factor), 0);
  if (factor == 0) multipliers_.max = 0;
}

}  // namespace carina::output_unit
