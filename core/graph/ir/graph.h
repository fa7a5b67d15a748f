#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/origin.h"
#include "core/graph/ir/ops.h"

namespace carina {

// Defined once: as a constant, by a port of the graph, or by an operation.
struct Value {
  TensorType type;
  std::optional<Tensor> constant;
  std::optional<OpId> producer;
};

struct Operation {
  Op op;
  std::vector<ValueId> results;  // One, except for Host.
  Origin origin;

  ValueId result() const { return results.front(); }
};

// A tensor that keeps its contents from one inference to the next.
struct Variable {
  int tensor = 0;
  ValueId before, after;
};

// One subgraph of the source. Operations are in an order in which they can run.
struct Graph {
  std::vector<Value> values;
  std::vector<Operation> operations;
  std::vector<Port> inputs, outputs;
  std::vector<Variable> variables;
  int64_t folding_steps = 0;  // What folding its constants has cost so far.

  const Value& operator[](ValueId id) const { return values[static_cast<size_t>(id)]; }
  Value& operator[](ValueId id) { return values[static_cast<size_t>(id)]; }
  const Operation& operator[](OpId id) const { return operations[static_cast<size_t>(id)]; }
  Operation& operator[](OpId id) { return operations[static_cast<size_t>(id)]; }
};

// One line for each operation.
std::string ToString(const Graph& graph);

// Throws InternalError unless definitions precede uses, and types and shapes agree with the operations.
void Verify(const Graph& graph);

}  // namespace carina
