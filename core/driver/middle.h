#pragma once

#include "core/driver/pass_runner.h"
#include "core/frontend/source.h"
#include "core/layers/program/program.h"

namespace carina {

struct LoweredSubgraph {
  npu::Program program;
  std::vector<int> nchw_tensors;
  std::vector<OperatorNote> cpu_operators, inexact_operators;
};

// From the source to layers: the passes on the graph. Operators that turn out to be unsupported are sent back to the
// CPU together, and the passes start again, a number of times that does not grow with the number of such operators.
LoweredSubgraph LowerSubgraph(const Source& source, int subgraph, const CompileOptions& options, PassRunner& runner);

}  // namespace carina
