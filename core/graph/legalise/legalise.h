#pragma once

// Rewrites each primitive, exactly, into forms of which the target can run each as one operation. A rule that finds no
// such form throws Unsupported, and that sentence is the diagnostic: there is no other list of what is supported.

#include <vector>

#include "core/graph/passes/rewriter.h"

namespace carina {

// With `simplifies` they include SimplifyRules. `writes_weights` allows MatMul::writes_weights.
std::vector<Rule> LegaliseRules(bool simplifies = true, bool writes_weights = true);

// Before those, and not needed for a correct result: splits pools, strides and reductions into stages that are faster.
std::vector<Rule> SplitWindowRules();

}  // namespace carina
