#pragma once

#include <functional>
#include <vector>

#include "core/graph/ir/graph.h"

namespace carina {

// Makes the graph take its rank-4 inputs, or give its rank-4 outputs, as NCHW, by adding transposes. Those go inside
// any CPU operators at the edge that `ignores_layout`, such as a conversion from float. Returns the tensors whose
// shapes have changed. Throws InputError if another CPU operator, or the other edge, uses such a tensor.
std::vector<int> UseNchwAtEdges(Graph& graph, bool inputs, bool outputs,
                                const std::function<bool(const Host&)>& ignores_layout);

}  // namespace carina
