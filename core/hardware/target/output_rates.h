#pragma once

// How fast the output unit of a U55 or U65 is at each kind of work (docs/hardware/timing.md, section 4). The cycle
// model and the rewrites that choose between forms both ask here. A U85 is equally fast at all work on 8 and 16 bits.

#include <algorithm>

#include "core/base/math.h"
#include "core/hardware/target/accelerator.h"

namespace carina {

enum class OutputWork : uint8_t {
  kWideUnary,   // Elementwise, on 32-bit data.
  kWideBinary,  // The same with two operands.
  kWideMul,     // To a 32-bit result.
  kMul,         // Also a layer with 40-bit accumulators.
  kAdd,         // ADD and SUB with a 16-bit factor for each operand.
  kScaledAdd,   // With a 32-bit scale for one of them.
  kMaxPool,
  kOther,
};

// With a table no kind of work takes fewer cycles for an element than this.
inline constexpr double kU55TableCycles = 1;

// For one element, on one core.
inline double U55OutputCycles(const Accelerator& accelerator, OutputWork work) {
  constexpr double kCycles[][8] = {{2, 3, 3, 3, 4, 6, 1, 2},
                                   {1, 1.5, 1.5, 1.5, 2, 3, 0.5, 1},
                                   {0.75, 1.25, 0.75, 0.75, 1, 1.5, 0.25, 0.5},
                                   {0.625, 1.125, 0.5, 0.375, 0.5, 0.75, 0.125, 0.25}};
  return kCycles[std::min(BitLength(accelerator.macs / 64), 3)][static_cast<int>(work)];
}

}  // namespace carina
