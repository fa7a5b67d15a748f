#include "core/layers/channels/remake.h"

#include <utility>

#include "core/graph/ir/tidy.h"

namespace carina {

int Remake(GraphBuilder& builder, const Remaker& remake) {
  Graph& graph = builder.graph();
  int remade = 0;
  for (Operation& operation : std::exchange(graph.operations, {})) {
    builder.set_origin(operation.origin);
    if (const auto value = std::holds_alternative<Host>(operation.op) ? std::nullopt : remake(operation)) {
      operation.op = Reshape{*value};
      ++remade;
    }
    for (const ValueId result : operation.results) graph[result].producer = static_cast<OpId>(graph.operations.size());
    graph.operations.push_back(std::move(operation));
  }
  DropDeadOperations(graph);
  return remade;
}

std::vector<int> CountUses(const Graph& graph) {
  std::vector<int> uses(graph.values.size());
  const auto count = [&](ValueId value) { ++uses[static_cast<size_t>(value)]; };
  for (const Operation& operation : graph.operations) ForEachOperand(operation.op, count);
  for (const Port& output : graph.outputs) count(output.value);
  for (const Variable& variable : graph.variables) count(variable.after);
  return uses;
}

}  // namespace carina
