#pragma once

#include <functional>
#include <span>
#include <vector>

#include "core/graph/ir/graph.h"

namespace carina {

// The result of any operation but Host. `operands` are in the order of OperandsOf. Throws InputError if the data
// breaks what the operation needs, such as an int32 result that fits or an index in range.
Tensor Evaluate(const Op& op, std::span<const Tensor> operands, const TensorType& result);

// Gives the results of a Host operation for the values of its inputs.
using HostKernel = std::function<std::vector<Tensor>(const Host&, std::span<const Tensor>)>;

struct Interpretation {
  std::vector<Tensor> outputs;
  std::vector<Tensor> variables;  // After the run.
};

// Runs a graph once. `variables` are their contents before the run.
Interpretation Interpret(const Graph& graph, std::span<const Tensor> inputs, std::span<const Tensor> variables = {},
                         const HostKernel& host = {});

}  // namespace carina
