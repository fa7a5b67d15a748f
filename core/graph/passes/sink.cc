// op(transpose(x)) -> transpose(op(x)), and likewise for reshapes. Exact because the operation treats all positions
// alike, or is told the axes' new order. A model converted from NCHW has transposes round every convolution, and only
// those at its edges remain.

#include <algorithm>

#include "core/base/overloaded.h"
#include "core/graph/passes/passes.h"

namespace carina {
namespace {

// Entry order[k] of the result is entry k of `values`.
std::vector<int64_t> BeforeTranspose(const std::vector<int64_t>& values, const std::vector<int>& order) {
  std::vector<int64_t> before(order.size());
  for (size_t axis = 0; axis < order.size(); ++axis) before[order[axis]] = values[axis];
  return before;
}

// The order by which all operands that are not constant have been transposed, if there is one.
std::optional<std::vector<int>> CommonOrder(const Rewriter& graph, const Operation& operation) {
  std::optional<std::vector<int>> order;
  for (const ValueId operand : OperandsOf(operation.op)) {
    // With a single axis of data, an operand can be reshaped to any order.
    const Shape& shape = graph.graph()[operand].type.shape;
    if (graph.graph()[operand].constant || std::ranges::count(shape, 1) + 1 >= std::ssize(shape)) continue;
    const std::optional<Transpose> transpose = graph.ProducerAs<Transpose>(operand);
    if (!transpose || (order && order != transpose->order)) return std::nullopt;
    order = transpose->order;
  }
  return order;
}

std::optional<ValueId> SinkTranspose(Rewriter& graph, const Operation& operation) {
  bool follows_transpose = false;
  Origin transposed_by;  // The transpose keeps its origin, so that its copy is reported under that.
  ForEachOperand(operation.op, [&](ValueId operand) {
    const Operation* producer = graph.Producer(operand);
    if (producer == nullptr || !std::holds_alternative<Transpose>(producer->op)) return;
    follows_transpose = true;
    transposed_by = producer->origin;
  });
  if (!follows_transpose) return std::nullopt;
  const bool may_sink = std::visit(
      Overloaded{// On its way in from outside the data must be copied anyway, and a rescale can be that copy.
                 [&](const Rescale& op) {
                   const std::optional<Transpose> transpose = graph.ProducerAs<Transpose>(op.input);
                   return transpose && graph.Producer(transpose->input) != nullptr && !op.requant.per_channel();
                 },
                 [](const Elementwise& op) { return !op.requant.per_channel(); }, [](const Pad&) { return true; },
                 [](const Join&) { return true; }, [](const Slice&) { return true; },
                 [](const auto&) { return false; }},
      operation.op);
  const std::optional<std::vector<int>> order = may_sink ? CommonOrder(graph, operation) : std::nullopt;
  TensorType type = graph.type(operation.result());
  if (!order || order->size() != type.shape.size()) return std::nullopt;
  // An input that is transposed once for a convolution would be transposed again for each sunk reader.
  const auto is_shared_input = [&](ValueId operand) {
    const std::optional<Transpose> transpose = graph.ProducerAs<Transpose>(operand);
    if (!transpose) return false;
    const Operation* source = graph.Producer(transpose->input);
    const bool is_pad = std::holds_alternative<Pad>(operation.op);
    // A pad stays next to its convolution also if the input comes from the CPU, as a float one does.
    if (source != nullptr) return is_pad && std::holds_alternative<Host>(source->op);
    return is_pad || !graph.HasOneUse(operand);
  };
  if (std::ranges::any_of(OperandsOf(operation.op), is_shared_input)) return std::nullopt;

  std::vector<int> inverse(order->size());
  for (int axis = 0; axis < std::ssize(inverse); ++axis) inverse[(*order)[axis]] = axis;
  Op sunk = operation.op;
  ForEachOperand(sunk, [&](ValueId& operand) {
    operand = graph.Transposed(graph.Reshaped(operand, WithRank(graph.shape(operand), order->size())), inverse);
  });
  const auto reorder = [&](Lattice& at) { at = {BeforeTranspose(at.begin, *order), BeforeTranspose(at.step, *order)}; };
  std::visit(
      Overloaded{[&](Pad& op) { op.before = BeforeTranspose(op.before, *order); }, [&](Slice& op) { reorder(op.at); },
                 [&](Join& op) { std::ranges::for_each(op.pieces, reorder, &Join::Piece::at); }, [](auto&) {}},
      sunk);
  type.shape = BeforeTranspose(type.shape, *order);
  const ValueId result = graph.Add(std::move(sunk), type);
  graph.set_origin(transposed_by);
  return graph.Transposed(result, *order);
}

// This brings an activation next to its layer, where it can be fused.
std::optional<ValueId> SinkReshape(Rewriter& graph, const Rescale& rescale, const TensorType& type) {
  const std::optional<Reshape> reshape = graph.ProducerAs<Reshape>(rescale.input);
  if (!reshape || graph.element(reshape->input) != graph.element(rescale.input) ||
      (rescale.requant.per_channel() && graph.type(reshape->input).depth() != type.depth())) {
    return std::nullopt;
  }
  return graph.Reshaped(graph.Rescaled(reshape->input, rescale.input_zero_point, type.element, rescale.requant),
                        type.shape);
}

}  // namespace

std::vector<Rule> SinkRules() {
  std::vector<Rule> rules = SimplifyRules();
  rules.insert(rules.end(), {{"sink-transpose", SinkTranspose}, {"sink-reshape", On<Rescale, SinkReshape>}});
  return rules;
}

}  // namespace carina
