#pragma once

// What both the importers and the passes do to a graph.

#include <optional>

#include "core/graph/ir/graph.h"

namespace carina {

// The result of an operation whose operands are all constant. Nothing if it is much larger than they are, or if the
// graph's budget of time and memory for folding does not cover it. Throws Unsupported if the data breaks what the
// operation needs.
std::optional<Tensor> Folded(Graph& graph, const Operation& operation);

// Folds the operations from `first` on in place, but leaves layers, and results that grow, to the passes.
void FoldConstantsFrom(Graph& graph, size_t first);

// Removes the operations that have no effect on an output or a variable, and returns their number.
int DropDeadOperations(Graph& graph);

}  // namespace carina
