#pragma once

// What the importers do to a graph so that they can go on with it.

#include "core/ir/graph.h"

namespace carina {

// Turns the operations from `first` on whose operands are all constant into constants, except for layers and results
// much larger than their operands. Throws Unsupported if the data breaks what an operation needs.
void FoldConstantsFrom(Graph& graph, size_t first);

// An importer may bypass earlier operations, as a table does with floating-point ones. This removes them.
void DropDeadOperations(Graph& graph);

}  // namespace carina
