#include <fmt/format.h>

#include "core/base/overloaded.h"
#include "core/graph/ir/graph.h"

namespace carina {
namespace {

std::string ValueText(const Graph& graph, ValueId id) {
  const Value& value = graph[id];
  if (!value.constant) return fmt::format("%{}", static_cast<uint32_t>(id));
  if (value.type.elements() == 1) return fmt::format("{}({})", NameOf(value.type.element), (*value.constant)[0]);
  return "const " + ToString(value.type);
}

std::string WindowText(const Window& w) {
  return fmt::format(" kernel {}x{} stride {}x{} dilation {}x{} pad {},{}", w.y.kernel, w.x.kernel, w.y.stride,
                     w.x.stride, w.y.dilation, w.x.dilation, w.y.pad_before, w.x.pad_before);
}

std::string LatticeText(const Lattice& at) {
  return fmt::format(" at [{}] by [{}]", fmt::join(at.begin, ","), fmt::join(at.step, ","));
}

std::string AttributeText(const Op& any) {
  return std::visit(
      Overloaded{
          [](const Conv& op) { return fmt::format("{} groups {}", WindowText(op.window), op.groups); },
          [](const Pool& op) { return WindowText(op.window); },
          [](const Reduce& op) { return fmt::format(" axis {}", op.axis); },
          [](const Slice& op) { return LatticeText(op.at); },
          [](const Transpose& op) { return fmt::format(" order [{}]", fmt::join(op.order, ",")); },
          [](const Pad& op) { return fmt::format(" before [{}] with {}", fmt::join(op.before, ","), op.value); },
          [](const Host& op) { return fmt::format(" ({})", op.reason); },
          [](const Join& op) {
            std::string text;
            for (const Join::Piece& piece : op.pieces) text += LatticeText(piece.at);
            return text;
          },
          [](const auto&) { return std::string(); },
      },
      any);
}

std::string RequantText(const Requant& requant, DataType result) {
  std::string text;
  if (requant.per_channel()) {
    text += " per-channel";
  } else if (requant.rescales()) {
    text += fmt::format(" scale {}>>{}", requant.scale(0).multiplier, requant.scale(0).shift);
  }
  if (requant.zero_point != 0) text += fmt::format(" zero {}", requant.zero_point);
  if (const Bounds bounds = ClampOf(requant, result); bounds != ClampOf({.table = requant.table}, result)) {
    text += fmt::format(" clamp {}..{}", bounds.min, bounds.max);
  }
  return requant.table ? text + " table" : text;
}

}  // namespace

std::string ToString(const Graph& graph) {
  std::string text;
  const auto line = [&](std::string_view role, ValueId value, int tensor) {
    text += fmt::format("{} {}: {}  ; tensor {}\n", role, ValueText(graph, value), ToString(graph[value].type), tensor);
  };
  for (const Port& port : graph.inputs) line("input", port.value, port.tensor);
  for (const Variable& variable : graph.variables) line("load", variable.before, variable.tensor);
  for (const Operation& operation : graph.operations) {
    std::vector<std::string> results, operands;
    for (const ValueId id : operation.results)
      results.push_back(ValueText(graph, id) + ": " + ToString(graph[id].type));
    for (const ValueId id : OperandsOf(operation.op)) operands.push_back(ValueText(graph, id));
    const Requant* requant = RequantOf(operation.op);
    text += fmt::format("{} = {}({}){}{}  ; op {}\n", fmt::join(results, ", "), NameOf(operation.op),
                        fmt::join(operands, ", "), AttributeText(operation.op),
                        requant != nullptr ? RequantText(*requant, graph[operation.result()].type.element) : "",
                        fmt::join(operation.origin, ","));
  }
  for (const Variable& variable : graph.variables) line("store", variable.after, variable.tensor);
  for (const Port& port : graph.outputs) line("output", port.value, port.tensor);
  return text;
}

}  // namespace carina
