#pragma once

#include <cstdint>

#include "core/base/arithmetic.h"
#include "core/base/gain.h"

namespace carina::output_unit {

// Finds a scale that takes given sums to given levels. A level is a scaled value before the zero point is added. Each
// demand leaves an interval of multipliers, so the answer is exact and a hopeless search ends early.
class ScaleFit {
 public:
  // The scale will be as near to `gain` as the demands allow. Results are clamped to `levels`, so the levels at its
  // ends stand for all those beyond. Sums must stay below 2^31, levels below 2^10 and the shift at most kMaxShift.
  ScaleFit(double gain, int shift, Rounding rounding, Bounds levels);

  // With the largest shift for which the multiplier has room.
  static int ShiftFor(double gain);
  static constexpr int kMaxShift = 52;

  // Returns whether some scale meets this demand and all before it.
  bool Demand(int64_t sum, int64_t level);

  Scale scale() const;

 private:
  // Narrows the interval to those with factor * multiplier >= bound.
  void AtLeast(int64_t factor, int64_t bound);

  double gain_;
  int shift_;
  int64_t second_rounding_;  // What Rounding::kDouble adds, away from zero.
  Bounds levels_;
  Bounds multipliers_{1, INT32_MAX};
};

}  // namespace carina::output_unit
