#pragma once

#include <vector>

#include "core/graph/passes/rewriter.h"

namespace carina {

// Both lists give work the form that the output unit is quickest at. Each form has the same result as the original for
// every input, by construction or by a proof at compile time.

// PRELU, and tables before pools. These span several operations, so they go before those are changed one by one.
std::vector<Rule> ActivationRules();

// Sums, products, tables, resizes and arg-max.
// `spares_sram` leaves out a form that holds more maps at once, for targets that cannot spill them.
std::vector<Rule> OutputUnitRules(bool spares_sram = false);

}  // namespace carina
