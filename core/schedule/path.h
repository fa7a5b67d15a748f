#pragma once

#include <optional>
#include <vector>

#include "core/schedule/choices.h"

namespace carina {

// Choices that cover all the steps, in order.
struct Path {
  struct Leg {
    Choice choice;
    int64_t slices = 1;
  };
  std::vector<Leg> legs;
  double cycles = 0;  // Estimated.
};

// For each number of steps from the first, the least SRAM in which they can run. The last is that of the program.
std::vector<int64_t> LeastSram(const Choices& choices);

// The fastest path within the budget, if there is one.
//
// The external port is a second engine. While it has nothing else to do it fetches weights ahead into whatever SRAM is
// free, so a partial path is judged by its cycles and by that credit together.
std::optional<Path> FastestPath(const Choices& choices, const Machine& machine, int64_t budget_bytes);

}  // namespace carina
