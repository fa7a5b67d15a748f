#pragma once

#include <vector>

#include "core/graph/passes/rewriter.h"

namespace carina {

// Gives elementwise work, tables, resizes and arg-max the forms that the output unit is quickest at. Each form has the
// same result as the original for every input, by construction or by a proof at compile time.
// `spares_sram` leaves out a form that needs more memory than the original.
std::vector<Rule> OutputUnitRules(bool spares_sram = false);

}  // namespace carina
