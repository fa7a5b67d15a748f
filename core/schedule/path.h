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

// How far a search trusts that weights can be fetched ahead. Free SRAM comes in scattered pieces, which only the
// finished schedule shows, so the scheduler tries more than one outlook.
struct Outlook {
  double usable_share = 1;     // Of the free SRAM.
  int64_t slices_in_free = 2;  // So many depth slices should fit it.
};

// The fastest path within the budget, if there is one.
//
// The external port is a second engine. While it has nothing else to do it fetches weights ahead into whatever SRAM is
// free, so a partial path is judged by its cycles and by that credit together.
std::optional<Path> FastestPath(const Choices& choices, const Machine& machine, int64_t budget_bytes,
                                const Outlook& outlook = {});

}  // namespace carina
