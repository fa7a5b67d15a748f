#pragma once

#include <cmath>

#include "core/base/arithmetic.h"

namespace carina {

// The real number by which a scale multiplies.
inline double GainOf(const Scale& scale) { return std::ldexp(static_cast<double>(scale.multiplier), -scale.shift); }

}  // namespace carina
