#include "core/frontend/onnx/edges.h"

#include <algorithm>
#include <ranges>

#include "core/frontend/common/cut.h"
#include "core/frontend/onnx/layout.h"

namespace carina::onnx {
namespace {

bool Converts(const Node& node) {
  return (node.type == "QuantizeLinear" || node.type == "DequantizeLinear") && !node.inputs.empty() &&
         !node.outputs.empty();
}

bool TransposesBy(const Node& node, const Shape& order) {
  const auto found = node.attributes.find("perm");
  const Array* given = found == node.attributes.end() ? nullptr : std::get_if<Array>(&found->second);
  return node.type == "Transpose" && !node.inputs.empty() && !node.outputs.empty() && given != nullptr &&
         given->Ints() == order;
}

Order OrderOfEdge(EdgeLayout wanted, bool is_nhwc, int rank) {
  if (rank == 4 && wanted == EdgeLayout::kNhwc && !is_nhwc) return ChannelsLast(rank);
  return rank == 4 && wanted == EdgeLayout::kNchw && is_nhwc ? Inverse(ChannelsLast(rank)) : PlainOrder(rank);
}

// How the application holds what the translation holds as `inner`.
Encoding OuterEncodingOf(Type type, const Encoding& inner) {
  if (type == Type::kUint16)
    throw Unsupported("it is uint16, which TFLite Micro lacks").Remedy("leave it float32, or quantise to int16");
  if (type == Type::kUint8) return {ElementType::kUint8, inner.scale, inner.zero_point + OffsetOf(type)};
  return type == Type::kInt64 ? Encoding{ElementType::kInt64} : inner;
}

int AcrossEdge(Builder& b, int tensor, const Encoding& to) {
  return b.EncodingOf(tensor) == to ? tensor
                                    : b.Add(to.scale == 0 ? "CAST" : "QUANTIZE", {tensor}, to, b.ShapeOf(tensor));
}

}  // namespace

std::vector<Output> OutputsOf(const Model& model, const std::vector<std::string>& wanted) {
  std::vector<Output> outputs;
  if (wanted.empty()) {
    for (const std::string& name : model.outputs) outputs.push_back({name, name});
    return outputs;
  }
  std::vector<std::string> names;
  std::map<std::string, std::string> quantised, dequantised;
  for (const Node& node : model.nodes) {
    std::ranges::copy_if(node.outputs, std::back_inserter(names),
                         [](const std::string& name) { return !name.empty(); });
    if (Converts(node))
      (node.type == "QuantizeLinear" ? quantised : dequantised).emplace(node.inputs[0], node.outputs[0]);
  }
  for (const int index : FindTensors(wanted, names)) {
    const std::string& name = names[index];
    const bool comes_back = std::ranges::count(model.outputs, name) == 0 && quantised.contains(name) &&
                            !dequantised[quantised[name]].empty();
    outputs.push_back({name, comes_back ? dequantised[quantised[name]] : name});
  }
  return outputs;
}

std::vector<const Node*> NodesFor(const Model& model, const std::vector<Output>& outputs) {
  std::set<std::string_view> needed;
  for (const Output& output : outputs) needed.insert(output.source);
  std::vector<const Node*> nodes;
  for (const Node& node : std::views::reverse(model.nodes)) {
    if (std::ranges::none_of(node.outputs, [&](const std::string& name) { return needed.contains(name); })) continue;
    nodes.push_back(&node);
    needed.insert(node.inputs.begin(), node.inputs.end());
    needed.erase("");
  }
  std::ranges::reverse(nodes);
  return nodes;
}

EdgeOrders::EdgeOrders(const Model& model, EdgeLayout of_inputs, EdgeLayout of_outputs)
    : of_inputs_(of_inputs), of_outputs_(of_outputs) {
  for (const Node& node : model.nodes) {
    if (TransposesBy(node, {0, 2, 3, 1}) || (Converts(node) && nhwc_outputs_.contains(node.inputs[0])))
      nhwc_outputs_.insert(node.outputs[0]);
  }
  for (const Node& node : std::views::reverse(model.nodes)) {
    const bool leads_there = !node.inputs.empty() && !node.outputs.empty() && nhwc_inputs_.contains(node.outputs[0]);
    if (TransposesBy(node, {0, 3, 1, 2}) || (leads_there && (Converts(node) || node.type == "Cast")))
      nhwc_inputs_.insert(node.inputs[0]);
  }
}

Order EdgeOrders::OfInput(const std::string& name, int rank) const {
  return OrderOfEdge(of_inputs_, nhwc_inputs_.contains(name), rank);
}

Order EdgeOrders::OfOutput(const std::string& name, int rank) const {
  return OrderOfEdge(of_outputs_, nhwc_outputs_.contains(name), rank);
}

Shape ShapeOf(const Input& input) {
  Shape shape;
  for (const Dimension& dimension : input.shape) {
    const Dimension& first = input.shape.front();
    const bool is_batch = shape.empty() || dimension.name.starts_with("batch") ||
                          (!dimension.name.empty() && dimension.name == first.name);
    if (dimension.size == 0 && !is_batch) {
      throw Unsupported("the size of its axis {}{} is open, and only the batch may be", shape.size(),
                        dimension.name.empty() ? "" : fmt::format(", '{}',", dimension.name))
          .Remedy("export with that size fixed, or fix it with `python -m onnxruntime.tools.make_dynamic_shape_fixed`");
    }
    shape.push_back(std::max<int64_t>(dimension.size, 1));
  }
  CheckShape(shape, input.type);
  return shape;
}

Value AddInput(Builder& b, const Input& input, const Order& order, const std::optional<Encoding>& grid) {
  const Shape shape = ShapeOf(input);
  const Encoding inner = grid.value_or(PlainEncodingOf(input.type));
  const int outer = b.Input(input.name, OuterEncodingOf(input.type, inner), Permuted(shape, order));
  return Held(AcrossEdge(b, outer, inner), shape, order, {input.type});
}

void AddOutput(Builder& b, const std::string& name, const Value& value, const Order& order) {
  const Encoding inner = IsFloat(value.type) ? PlainEncodingOf(value.type) : EncodingToPick(b, {&value, 1}, {});
  const Encoding outer = OuterEncodingOf(value.type, inner);
  b.Output(name, AcrossEdge(b, TensorOf(b, value, order, inner), outer));
}

}  // namespace carina::onnx
