#include "core/import/tidy.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/ir/interpreter.h"

namespace carina {
namespace {

// Keeps the operations from `first` on for which `keep` holds, given their index.
void KeepOperations(Graph& graph, size_t first, const std::function<bool(size_t)>& keep) {
  size_t next = first;
  for (size_t index = first; index < graph.operations.size(); ++index) {
    const bool kept = keep(index);
    for (const ValueId result : graph.operations[index].results) {
      graph[result].producer = kept ? std::optional(static_cast<OpId>(next)) : std::nullopt;
    }
    if (kept && next != index) graph.operations[next] = std::move(graph.operations[index]);
    next += kept ? 1 : 0;
  }
  graph.operations.resize(next);
}

}  // namespace

void FoldConstantsFrom(Graph& graph, size_t first) {
  constexpr int64_t kAlwaysSmall = 4096, kMaxGrowth = 4;
  KeepOperations(graph, first, [&](size_t index) {
    const Operation& operation = graph.operations[index];
    const Op& op = operation.op;
    if (std::holds_alternative<Conv>(op) || std::holds_alternative<MatMul>(op) || std::holds_alternative<Pool>(op) ||
        std::holds_alternative<Host>(op)) {
      return true;
    }
    std::vector<Tensor> operands;
    int64_t elements = 0;
    for (const ValueId operand : OperandsOf(op)) {
      if (!graph[operand].constant) return true;
      operands.push_back(*graph[operand].constant);
      elements = std::max(elements, graph[operand].type.elements());
    }
    Value& result = graph[operation.result()];
    if (result.type.elements() > std::max(kAlwaysSmall, kMaxGrowth * elements)) return true;
    try {
      result.constant = Evaluate(op, operands, result.type);
    } catch (const InputError& error) {
      throw Unsupported("with its constant operands, {}", error.what());
    }
    return false;
  });
}

void DropDeadOperations(Graph& graph) {
  std::vector<bool> is_read(graph.values.size()), is_live(graph.operations.size());
  const auto read = [&](ValueId value) { return is_read[static_cast<size_t>(value)]; };
  for (const Port& output : graph.outputs) read(output.value) = true;
  for (const Variable& variable : graph.variables) read(variable.after) = true;
  for (size_t index = is_live.size(); index-- > 0;) {
    const Operation& operation = graph.operations[index];
    const auto* host = std::get_if<Host>(&operation.op);
    is_live[index] = (host != nullptr && host->has_effects) || std::ranges::any_of(operation.results, read);
    if (!is_live[index]) continue;
    for (const ValueId operand : OperandsOf(operation.op)) read(operand) = true;
  }
  KeepOperations(graph, 0, [&](size_t index) { return is_live[index]; });
}

}  // namespace carina
