// f(g(x), h(x), constants) -> table(x), for an 8-bit x. Exact because the table is the interpreter's own result for
// each of the 256 values.

#include <algorithm>
#include <numeric>
#include <ranges>

#include "core/graph/ir/interpreter.h"
#include "core/graph/passes/passes.h"

namespace carina {
namespace {

constexpr int kMaxDepth = 24;

// A value as a function of one 8-bit tensor.
struct Tabulated {
  ValueId root;
  Tensor results;
  std::vector<ValueId> through;  // The values on the way, which the table makes needless.
};

bool IsPointwise(const Op& op) {
  return (std::holds_alternative<Elementwise>(op) || std::holds_alternative<Rescale>(op)) &&
         !RequantOf(op)->per_channel();
}

std::optional<Tabulated> Tabulate(const Rewriter& graph, const Op& op, const TensorType& type, int depth);

std::optional<Tabulated> TabulateValue(const Rewriter& graph, ValueId value, int depth) {
  const Operation* producer = graph.Producer(value);
  const TensorType& type = graph.graph()[value].type;
  if (producer != nullptr && depth < kMaxDepth && graph.HasOneUse(value)) {
    if (std::optional<Tabulated> inner = Tabulate(graph, producer->op, type, depth + 1)) {
      inner->through.push_back(value);
      return inner;
    }
  }
  if (SizeOf(type.element) != 1 || !IsInteger(type.element)) return std::nullopt;
  std::vector<int64_t> all(256);
  std::iota(all.begin(), all.end(), MinOf(type.element));
  return Tabulated{value, Tensor::FromValues({type.element, {256}}, all)};
}

std::optional<Tabulated> Tabulate(const Rewriter& graph, const Op& op, const TensorType& type, int depth) {
  if (!IsPointwise(op)) return std::nullopt;
  std::optional<Tabulated> result;
  std::vector<Tensor> operands;
  const std::vector<ValueId> values = OperandsOf(op);
  for (const ValueId operand : values) {
    // Only one operation reads a value on the way, but following both of its reads would double the work at each level.
    if (!operands.empty() && operand == values.front()) {
      operands.push_back(operands.front());
      continue;
    }
    if (const std::optional<Tensor> constant = graph.constant(operand)) {
      if (constant->type().elements() != 1) return std::nullopt;
      operands.push_back(constant->As({constant->type().element, {}}));
      continue;
    }
    const std::optional<Tabulated> inner = TabulateValue(graph, operand, depth);
    if (!inner || (result && result->root != inner->root) || graph.shape(inner->root) != type.shape)
      return std::nullopt;
    if (!result) result = Tabulated{inner->root};
    result->through.insert(result->through.end(), inner->through.begin(), inner->through.end());
    operands.push_back(inner->results);
  }
  try {
    if (result) result->results = Evaluate(op, operands, {type.element, {256}});
  } catch (const InputError&) {
    return std::nullopt;  // Some input has no defined result, so it must be one that never comes.
  }
  return result;
}

std::optional<ValueId> MakeTable(Rewriter& graph, const Operation& operation) {
  const TensorType& type = graph.result_type();
  if (SizeOf(type.element) != 1) return std::nullopt;
  const std::optional<Tabulated> function = Tabulate(graph, operation.op, type, 0);
  if (!function) return std::nullopt;
  // A single operation is worth a table only if that then rides on the operation before.
  const Operation* producer = graph.Producer(function->root);
  const Requant* before = producer == nullptr ? nullptr : RequantOf(producer->op);
  const bool will_fuse = before != nullptr && !before->table && graph.HasOneUse(function->root);
  if (function->through.empty() && !(will_fuse && std::holds_alternative<Elementwise>(operation.op)))
    return std::nullopt;

  for (const ValueId value : std::views::reverse(function->through)) graph.Absorb(value);
  const std::vector<int64_t> entries = function->results.Values();
  const Table table{Table::Kind::kDirect, graph.element(function->root), {entries.begin(), entries.end()}};
  return graph.Rescaled(function->root, 0, type.element, {.table = table});
}

}  // namespace

std::vector<Rule> TableRules(bool simplifies) {
  std::vector<Rule> rules = simplifies ? SinkRules() : std::vector<Rule>();
  rules.push_back({"make-table", MakeTable});
  return rules;
}

}  // namespace carina
