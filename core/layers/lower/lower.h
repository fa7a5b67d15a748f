#pragma once

#include <map>

#include "core/base/error.h"
#include "core/graph/ir/graph.h"
#include "core/hardware/target/target.h"
#include "core/hardware/timing/prices.h"
#include "core/layers/program/program.h"

namespace carina {

// Turns a legalised graph into layers, in the graph's order. With `folds_ports`, a tensor that is constant is left to
// the file; otherwise the NPU writes it. If an operation is unsupported, its source operators are added to `refusals`
// and the program is of no use. With `prices`, copies run on the MAC array where that is faster.
npu::Program Lower(const Graph& graph, const Accelerator& accelerator, bool folds_ports,
                   std::map<int, Unsupported>& refusals, const Prices* prices = nullptr);

// Joins elementwise layers to the layer before them where the target can, and where the memory traffic that this saves
// is worth the registers that a chain must set again. Returns how many it joined.
int FormChains(npu::Program& program, const Target& target);

}  // namespace carina
