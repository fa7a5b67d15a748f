#pragma once

#include <functional>
#include <optional>

#include "core/graph/ir/builder.h"

namespace carina {

// Builds a value with the same bytes as the operation's result, or returns nothing to keep the operation.
using Remaker = std::function<std::optional<ValueId>(const Operation& operation)>;

// One sweep, for passes that need more than a Rule can see. It takes the operations out of the builder's graph, and
// puts each back or defines its result as a reshape of the remade value. So all values stay defined, until those that
// nothing reads are dropped at the end. Returns how many were remade.
int Remake(GraphBuilder& builder, const Remaker& remake);

// For each value, the number of operands, outputs and variables that it is.
std::vector<int> CountUses(const Graph& graph);

}  // namespace carina
