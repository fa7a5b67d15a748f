#include "core/graph/ir/tidy.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/math.h"
#include "core/base/overloaded.h"
#include "core/graph/ir/interpreter.h"

namespace carina {
namespace {

// A step makes one byte of a result, or adds one term to it.
constexpr int64_t kMaxFoldingSteps = Pow2(29);
// No result grows beyond this.
constexpr int64_t kMaxGrownElements = Pow2(24);

// Keeps the operations from `first` on for which `keep` holds, given their index.
template <typename Keep>
void KeepOperations(Graph& graph, size_t first, Keep keep) {
  size_t next = first;
  for (size_t index = first; index < graph.operations.size(); ++index) {
    const bool kept = keep(index);
    if (!kept || next != index) {
      for (const ValueId result : graph.operations[index].results)
        graph[result].producer = kept ? std::optional(static_cast<OpId>(next)) : std::nullopt;
    }
    if (kept && next != index) graph.operations[next] = std::move(graph.operations[index]);
    next += kept ? 1 : 0;
  }
  graph.operations.resize(next);
}

// How many terms go into each element of the result, if that is more than a few.
int64_t TermsOf(const Graph& graph, const Op& any) {
  const auto type = [&](ValueId value) -> const TensorType& { return graph[value].type; };
  return std::visit(Overloaded{[&](const Conv& op) { return type(op.weights).elements() / type(op.weights).shape[0]; },
                               [&](const MatMul& op) { return type(op.left).depth(); },
                               [&](const Pool& op) { return op.window.taps(); },
                               [&](const Reduce& op) { return type(op.input).shape[op.axis]; },
                               [](const auto&) { return int64_t{0}; }},
                    any);
}

}  // namespace

std::optional<Tensor> Folded(Graph& graph, const Operation& operation) {
  bool is_constant = true;
  ForEachOperand(operation.op, [&](ValueId operand) { is_constant = is_constant && graph[operand].constant; });
  if (!is_constant || std::holds_alternative<Host>(operation.op)) return std::nullopt;
  std::vector<Tensor> operands;
  int64_t given = 0;
  ForEachOperand(operation.op, [&](ValueId operand) {
    operands.push_back(graph[operand].constant.value());
    given += graph[operand].type.elements();
  });
  const TensorType& type = graph[operation.result()].type;
  if (type.elements() > std::max(given, kMaxGrownElements)) return std::nullopt;
  const int64_t each =
      std::holds_alternative<Reshape>(operation.op) ? 0 : SizeOf(type.element) + TermsOf(graph, operation.op);
  if (each > (kMaxFoldingSteps - graph.folding_steps) / type.elements()) return std::nullopt;
  graph.folding_steps += each * type.elements();
  try {
    return Evaluate(operation.op, operands, type);
  } catch (const InputError& error) {
    throw Unsupported("with its constant operands, {}", error.what());
  }
}

void FoldConstantsFrom(Graph& graph, size_t first) {
  constexpr int64_t kAlwaysSmall = 4096, kMaxGrowth = 4;
  KeepOperations(graph, first, [&](size_t index) {
    const Operation& operation = graph.operations[index];
    const Op& op = operation.op;
    if (std::holds_alternative<Conv>(op) || std::holds_alternative<MatMul>(op) || std::holds_alternative<Pool>(op) ||
        std::holds_alternative<Host>(op)) {
      return true;
    }
    int64_t elements = 0;
    ForEachOperand(op, [&](ValueId operand) { elements = std::max(elements, graph[operand].type.elements()); });
    Value& result = graph[operation.result()];
    if (result.type.elements() <= std::max(kAlwaysSmall, kMaxGrowth * elements))
      result.constant = Folded(graph, operation);
    return !result.constant;
  });
}

int DropDeadOperations(Graph& graph) {
  std::vector<bool> is_read(graph.values.size()), is_live(graph.operations.size());
  const auto read = [&](ValueId value) { return is_read[static_cast<size_t>(value)]; };
  for (const Port& output : graph.outputs) read(output.value) = true;
  for (const Variable& variable : graph.variables) read(variable.after) = true;
  int dead = 0;
  for (size_t index = is_live.size(); index-- > 0;) {
    const Operation& operation = graph.operations[index];
    const auto* host = std::get_if<Host>(&operation.op);
    if (host == nullptr ? read(operation.result())
                        : host->has_effects || std::ranges::any_of(operation.results, read)) {
      is_live[index] = true;
      ForEachOperand(operation.op, [&](ValueId operand) { read(operand) = true; });
    } else {
      ++dead;
    }
  }
  if (dead > 0) KeepOperations(graph, 0, [&](size_t index) -> bool { return is_live[index]; });
  return dead;
}

}  // namespace carina
