#pragma once

// The rewrites that make a graph cheaper. None changes an output bit, and none is needed for a correct result.

#include <vector>

#include "core/graph/passes/rewriter.h"

namespace carina {

// Operations on constants become constants, unless that would make them much larger.
std::optional<ValueId> FoldConstants(Rewriter& graph, const Operation& operation);

// Merges and cancels reshapes, slices, transposes and joins. Includes FoldConstants.
std::vector<Rule> SimplifyRules();

// Moves transposes and reshapes later, past the operations that do not care, until they meet and cancel.
std::vector<Rule> SinkRules();

// With `simplifies`, these two include SinkRules, to tidy up after themselves.

// Turns elementwise work on one 8-bit tensor into a table, by evaluating it.
std::vector<Rule> TableRules(bool simplifies = true);

// Folds padding into windows, and rescales, clamps and tables into the operation before or after.
std::vector<Rule> FuseRules(bool simplifies = true);

// Reshapes layers that would leave most of the MAC array or the output unit idle.
std::vector<Rule> FillArrayRules();

// Puts the operations in the order that needs the fewest NPU runs, then the least memory. Returns whether it changed.
bool OrderOperations(Graph& graph);

}  // namespace carina
