#include "core/frontend/onnx/qoperators.h"

#include <fmt/core.h>

#include <algorithm>

namespace carina::onnx {
namespace {

struct QOperator {
  std::string_view type, float_type;
  // A letter for each group of inputs. 'Q' is a tensor with its scale and zero point, and 'W' the same for weights.
  // 'y' is the result's scale and zero point, 'b' an int32 bias and 'c' a plain input. '*' is any number of 'Q'.
  std::string_view inputs;
};

constexpr QOperator kQOperators[] = {
    {"QGemm", "Gemm", "QWby"},
    {"QLinearAdd", "Add", "QQy"},
    {"QLinearAveragePool", "AveragePool", "Qy"},
    {"QLinearConcat", "Concat", "y*"},
    {"QLinearConv", "Conv", "QWyb"},
    {"QLinearGlobalAveragePool", "GlobalAveragePool", "Qy"},
    {"QLinearLeakyRelu", "LeakyRelu", "Qy"},
    {"QLinearMatMul", "MatMul", "QWy"},
    {"QLinearMul", "Mul", "QQy"},
    {"QLinearReduceMean", "ReduceMean", "Qy"},
    {"QLinearSigmoid", "Sigmoid", "Qy"},
    {"QLinearSoftmax", "Softmax", "Qy"},
    {"QLinearWhere", "Where", "cQQy"},
};

const QOperator* QOperatorOf(const Node& node) {
  const QOperator* found = std::ranges::find(kQOperators, node.type, &QOperator::type);
  return found != std::end(kQOperators) && (node.domain.empty() || node.domain == "com.microsoft") ? found : nullptr;
}

Array IntsAttribute(const Shape& values) {
  return Array::Of(Type::kInt64, {std::ssize(values)}, [&](int64_t i) { return values[i]; });
}

class Expansion {
 public:
  explicit Expansion(const Node& node) : node_(node) {}

  std::vector<Node> Run(const QOperator& form) && {
    std::vector<std::string> operands, result_grid;
    for (const char letter : form.inputs) {
      if (letter == 'y') result_grid = {Next(), Next()};
      if (letter == 'c') operands.push_back(Next());
      if (letter == 'Q' || letter == 'W') operands.push_back(Dequantised(letter == 'W'));
      if (letter == 'b') operands.push_back(Bias());
      while (letter == '*' && next_ < node_.inputs.size()) operands.push_back(Dequantised(false));
    }
    const bool has_channels_last = Flag("channels_last");
    if (has_channels_last && !operands.empty())
      operands[0] = Add("Transpose", {operands[0]}, {{"perm", IntsAttribute({0, 3, 1, 2})}});
    // These operators follow the opset that they were first written for, unless they name one.
    Attributes attributes = node_.attributes;
    attributes.try_emplace("opset", IntsAttribute({13}));
    std::string result = Add(std::string(form.float_type), operands, attributes);
    if (has_channels_last) result = Add("Transpose", {result}, {{"perm", IntsAttribute({0, 2, 3, 1})}});
    // A QGemm without a scale for its result gives floats.
    if (!result_grid[0].empty()) {
      if (result_grid[1].empty()) result_grid[1] = Add("CastLike", {Constant(0), integers_});
      Add("QuantizeLinear", {result, result_grid[0], result_grid[1]});
    }
    nodes_.back().outputs = node_.outputs;
    return std::move(nodes_);
  }

 private:
  using Attributes = decltype(Node::attributes);

  std::string Next() { return next_++ < node_.inputs.size() ? node_.inputs[next_ - 1] : ""; }

  const Array* Numbers(std::string_view name) const {
    const auto found = node_.attributes.find(name);
    return found == node_.attributes.end() ? nullptr : std::get_if<Array>(&found->second);
  }
  bool Flag(std::string_view name) const { return Numbers(name) != nullptr && Numbers(name)->Largest() != 0; }

  std::string Add(std::string type, std::vector<std::string> inputs, Attributes attributes = {}) {
    // No exporter writes a name with a zero byte.
    const std::string output = fmt::format("{}{}.{}", '\0', node_.number, nodes_.size());
    nodes_.push_back(
        {node_.number, node_.name, "", std::move(type), std::move(inputs), {output}, std::move(attributes)});
    return output;
  }

  std::string Constant(double number) {
    return Add("Constant", {}, {{"value", Array::Of(Type::kFloat32, {}, [&](int64_t) { return number; })}});
  }

  std::string Dequantised(bool is_weights) {
    const std::vector<std::string> inputs = {Next(), Next(), Next()};
    scales_.push_back(inputs[1]);
    if (integers_.empty()) integers_ = inputs[2].empty() ? inputs[0] : inputs[2];
    // Several scales are by output for weights, and by row for the left side of a product.
    const bool has_outputs_first = node_.type == "QLinearConv" || Flag("transB");
    const int64_t axis = is_weights ? (has_outputs_first ? 0 : -1) : -2;
    return Add("DequantizeLinear", inputs, {{"axis", IntsAttribute({axis})}});
  }

  // It is in the units of the products.
  std::string Bias() {
    const std::string stored = Next();
    if (stored.empty()) return "";
    std::string unit = Add("Mul", scales_);
    if (const Array* alpha = Numbers("alpha")) unit = Add("Mul", {unit, Add("Constant", {}, {{"value", *alpha}})});
    return Add("Mul", {Add("CastLike", {stored, unit}), unit});
  }

  const Node& node_;
  size_t next_ = 0;
  std::vector<std::string> scales_;  // Of the operands so far.
  std::string integers_;             // A tensor that has the type of the first operand.
  std::vector<Node> nodes_;
};

}  // namespace

bool IsQOperator(const Node& node) { return QOperatorOf(node) != nullptr; }

std::vector<std::string_view> QOperatorTypes() {
  std::vector<std::string_view> types;
  for (const QOperator& each : kQOperators) types.push_back(each.type);
  return types;
}

std::vector<Node> InQdqForm(const Node& node) {
  const QOperator* form = QOperatorOf(node);
  return form == nullptr ? std::vector{node} : Expansion(node).Run(*form);
}

}  // namespace carina::onnx
