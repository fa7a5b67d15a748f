#include "core/frontend/tflite/shapes.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "core/base/error.h"
#include "core/formats/tflite/file.h"
#include "core/frontend/tflite/float_kernels.h"
#include "core/frontend/tflite/node.h"
#include "core/frontend/tflite/operator_alone.h"
#include "core/frontend/tflite/shape_rules.h"

namespace carina {
namespace {

using tflite::ElementType;
// A shape for each of some tensors; nothing for one that is not known.
using MaybeShapes = std::vector<std::optional<Shape>>;

// A longer tensor is no shape, nor the sizes of a split, so it is not worth computing here.
constexpr int64_t kMaxShapeValues = 256;

bool MayDescribeShape(const tflite::Tensor& tensor) {
  using enum ElementType;
  const bool is_number = tensor.type == kInt32 || tensor.type == kInt64 || tensor.type == kFloat32;
  return (is_number || tensor.type == kBool) && tensor.elements() <= kMaxShapeValues && !tensor.has_open_shape() &&
         !tensor.is_variable && !tensor.is_sparse();
}

// Old files store a result of unknown shape as they do a scalar.
bool IsPlaceholder(const tflite::Tensor& tensor) {
  const bool has_no_shape = tensor.shape.empty() && !tensor.has_rank && tensor.type != ElementType::kResource;
  return tensor.has_open_shape() || has_no_shape;
}

bool IsOpenBeyondBatch(const tflite::Tensor& tensor) {
  const Shape& signature = tensor.shape_signature;
  return signature.size() > 1 && std::count(signature.begin() + 1, signature.end(), -1) != 0;
}

void Settle(tflite::Tensor& tensor, const Shape& shape) {
  // TFLite Micro goes by the stored shape, so one that is no placeholder and has the right size stays.
  const tflite::Tensor stored{.shape = tensor.shape};
  const bool is_placeholder = IsPlaceholder(tensor);
  tensor.shape_signature.clear();
  if (shape == stored.shape) return;
  tensor.shape = shape;
  try {
    tflite::Validate(tensor);
  } catch (const InputError& error) {
    throw InputError("tensor '{}': {}", tensor.name, error.what());
  }
  if (!is_placeholder && tensor.elements() == stored.elements()) tensor.shape = stored.shape;
}

MaybeShapes ShapesOf(const tflite::Subgraph& subgraph, std::span<const int> tensors) {
  MaybeShapes shapes;
  for (const int index : tensors) {
    const bool is_known = index != tflite::kOmitted && !subgraph.tensors[index].has_open_shape();
    shapes.push_back(is_known ? std::optional(subgraph.tensors[index].shape) : std::nullopt);
  }
  return shapes;
}

class ShapeInference {
 public:
  // Without `follows_calls`, a subgraph that is called knows only the shapes of its inputs that are not open.
  ShapeInference(tflite::Model& model, bool follows_calls)
      : model_(model),
        follows_calls_(follows_calls),
        findings_(model.subgraphs.size()),
        is_done_(model.subgraphs.size()) {}

  // Nothing if the inputs of a subgraph have different shapes in different calls, or trips of a loop.
  std::optional<std::vector<ShapeFindings>> Run() && {
    std::vector<bool> is_called(model_.subgraphs.size());
    for (const tflite::Subgraph& subgraph : model_.subgraphs) {
      for (const tflite::Operator& op : subgraph.operators) {
        for (const int callee : op.Callees()) is_called[callee] = true;
      }
    }
    for (int number = 0; number < std::ssize(is_called); ++number) {
      if (number > 0 && is_called[number]) continue;
      TakeInputsAsStored(number);
      InferSubgraph(number);
    }
    for (int number = 0; number < std::ssize(is_called); ++number) InferSubgraph(number);
    return calls_disagree_ ? std::nullopt : std::optional(std::move(findings_));
  }

 private:
  void TakeInputsAsStored(int number) {
    for (const int index : model_.subgraphs[number].inputs) {
      tflite::Tensor& input = model_.subgraphs[number].tensors[index];
      has_open_input_ = has_open_input_ || input.has_open_shape();
      if (IsOpenBeyondBatch(input)) {
        open_inputs_advice_ = fmt::format(
            "input '{}' has the dynamic shape {} and is compiled as {}; convert with the shape that you need",
            input.name, ShapeText(input.shape_signature), ShapeText(input.shape));
        findings_[number].warnings.push_back(open_inputs_advice_);
      }
      input.shape_signature.clear();
    }
  }

  void InferSubgraph(int number) {
    if (is_done_[number]) return;
    is_done_[number] = true;
    tflite::Subgraph& subgraph = model_.subgraphs[number];
    for (tflite::Tensor& tensor : subgraph.tensors) {
      if (tensor.is_constant() || tensor.is_variable) tensor.shape_signature.clear();
    }
    for (int index = 0; index < std::ssize(subgraph.operators); ++index) {
      const tflite::Operator& op = subgraph.operators[index];
      try {
        InferOperator(number, index);
      } catch (const InputError& error) {
        throw InputError("{}operator {} {}: {}{}{}", number == 0 ? "" : fmt::format("subgraph {}: ", number),
                         op.label.value().number, op.label.value().type, error.what(),
                         open_inputs_advice_.empty() ? "" : ". The ", open_inputs_advice_);
      }
      ComputeValues(number, op);
    }
  }

  void InferOperator(int number, int index) {
    tflite::Subgraph& subgraph = model_.subgraphs[number];
    const tflite::Operator& op = subgraph.operators[index];
    const MaybeShapes shapes = op.Callees().empty() ? ShapesByRule(number, op) : ShapesOfCall(subgraph, op);
    bool is_explained = HasOpenInput(subgraph, op);
    for (size_t k = 0; k < op.outputs.size(); ++k) {
      tflite::Tensor& result = subgraph.tensors[op.outputs[k]];
      if (k < shapes.size() && shapes[k]) {
        if (op.name() == tflite::kDetectionOperator) result.type = ElementType::kFloat32;
        Settle(result, *shapes[k]);
      } else if (IsPlaceholder(result) && !result.is_variable) {
        if (!result.has_open_shape()) result.shape_signature = {-1};
        if (!std::exchange(is_explained, true)) WarnOfUnknownSize(number, index, result);
      }
    }
  }

  static bool HasOpenInput(const tflite::Subgraph& subgraph, const tflite::Operator& op) {
    return std::ranges::any_of(
        op.inputs, [&](int input) { return input != tflite::kOmitted && subgraph.tensors[input].has_open_shape(); });
  }

  void WarnOfUnknownSize(int number, int index, const tflite::Tensor& result) {
    const tflite::Label& label = model_.subgraphs[number].operators[index].label.value();
    findings_[number].warnings.push_back(
        fmt::format("the size of '{}', a result of op {} {}, is not known before the model runs, so it has no place in "
                    "the memory plan; TFLite Micro gives it only the {} bytes of its stored shape {}",
                    result.name, label.number, label.type, result.size_bytes(), ShapeText(result.shape)));
  }

  MaybeShapes ShapesByRule(int number, const tflite::Operator& op) const {
    const tflite::Subgraph& subgraph = model_.subgraphs[number];
    try {
      const std::optional<std::vector<Shape>> shapes =
          ResultShapes({subgraph, op, [&](int tensor) { return ValueOf(number, tensor); }});
      return shapes ? MaybeShapes(shapes->begin(), shapes->end()) : ShapesWithoutRule(subgraph, op);
    } catch (const NotKnownYet&) {
      return {};
    } catch (const InputError& error) {
      // With stored shapes to go by, the operator's importer names the fault more exactly.
      const auto is_open = [&](int output) { return subgraph.tensors[output].has_open_shape(); };
      if (std::ranges::none_of(op.outputs, is_open)) return ShapesOf(subgraph, op.outputs);
      std::vector<std::string> inputs;
      for (const std::optional<Shape>& shape : ShapesOf(subgraph, op.inputs))
        inputs.push_back(shape ? ShapeText(*shape) : "none");
      throw InputError("{}; the shapes of its inputs are {}", error.what(), fmt::join(inputs, ", "));
    }
  }

  // A result that is open only on its first axis is taken to follow the model's batch, if the operands kept to that.
  // Nothing is assumed of a custom operator.
  MaybeShapes ShapesWithoutRule(const tflite::Subgraph& subgraph, const tflite::Operator& op) const {
    if (op.type == "CUSTOM" || HasOpenInput(subgraph, op)) return {};
    const bool batch_is_one = has_open_input_ && std::ranges::all_of(op.inputs, [&](int input) {
                                if (input == tflite::kOmitted) return true;
                                const tflite::Tensor& tensor = subgraph.tensors[input];
                                return tensor.is_constant() || tensor.rank() == 0 || tensor.shape[0] == 1;
                              });
    MaybeShapes shapes;
    for (const int output : op.outputs) {
      const tflite::Tensor& result = subgraph.tensors[output];
      const bool is_known = result.has_open_shape() ? batch_is_one && !IsOpenBeyondBatch(result) : !op.is_newer();
      shapes.push_back(is_known ? std::optional(result.shape) : std::nullopt);
    }
    return shapes;
  }

  MaybeShapes ShapesOfCall(const tflite::Subgraph& caller, const tflite::Operator& op) {
    const auto callee = [&](std::string_view field) { return static_cast<int>(op.options.Int(field)); };
    if (op.type == "IF" && op.options.table == "IfOptions" && !op.inputs.empty()) {
      const MaybeShapes operands = ShapesOf(caller, std::span(op.inputs).subspan(1));
      const MaybeShapes first = Call(callee("then_subgraph_index"), operands);
      return WhereEqual(first, Call(callee("else_subgraph_index"), operands));
    }
    if (op.type == "WHILE" && op.options.table == "WhileOptions") {
      const MaybeShapes carried = ShapesOf(caller, op.inputs);
      const MaybeShapes after_trip = Call(callee("body_subgraph_index"), carried);
      for (const char* field : {"body_subgraph_index", "cond_subgraph_index"}) {
        Call(callee(field), carried);
        Call(callee(field), after_trip);
      }
      return WhereEqual(carried, after_trip);
    }
    return ShapesWithoutRule(caller, op);
  }

  static MaybeShapes WhereEqual(MaybeShapes shapes, const MaybeShapes& others) {
    for (size_t k = 0; k < shapes.size(); ++k) {
      if (k >= others.size() || shapes[k] != others[k]) shapes[k].reset();
    }
    return shapes;
  }

  // The shapes of a subgraph's outputs. Its first call decides those of its open inputs.
  MaybeShapes Call(int number, const MaybeShapes& operands) {
    tflite::Subgraph& callee = model_.subgraphs[number];
    for (size_t k = 0; follows_calls_ && k < std::min(operands.size(), callee.inputs.size()); ++k) {
      tflite::Tensor& input = callee.tensors[callee.inputs[k]];
      if (!is_done_[number] && operands[k] && IsPlaceholder(input)) {
        Settle(input, *operands[k]);
        settled_inputs_.insert({number, k});
      }
      calls_disagree_ = calls_disagree_ || (settled_inputs_.contains({number, k}) && operands[k] != input.shape);
    }
    InferSubgraph(number);
    return ShapesOf(callee, callee.outputs);
  }

  std::optional<Tensor> ValueOf(int number, int index) const {
    const tflite::Tensor& tensor = model_.subgraphs[number].tensors[index];
    if (tensor.is_constant() && tensor.elements() > 0 && MayDescribeShape(tensor)) return ContentsOf(tensor);
    const auto found = findings_[number].values.find(index);
    return found == findings_[number].values.end() ? std::nullopt : std::optional(found->second);
  }

  void ComputeValues(int number, const tflite::Operator& op) {
    const tflite::Subgraph& subgraph = model_.subgraphs[number];
    const auto is_wanted = [&](int output) { return MayDescribeShape(subgraph.tensors[output]); };
    if (op.outputs.empty() || !std::ranges::all_of(op.outputs, is_wanted) || HasOpenInput(subgraph, op)) return;
    std::vector<Tensor> operands;
    for (const int input : op.inputs) {
      if (input == tflite::kOmitted) return;
      const std::optional<Tensor> value = ValueOf(number, input);
      const bool reads_contents = op.type != "SHAPE" && op.type != "RANK" && subgraph.tensors[input].elements() > 0;
      if (!value && reads_contents) return;
      operands.push_back(value.value_or(Tensor()));
    }
    const std::vector<Tensor> results = ResultsOf(subgraph, op, operands);
    for (size_t k = 0; k < results.size(); ++k) {
      const TensorType type = GraphTypeOf(subgraph.tensors[op.outputs[k]]);
      const ByteView bytes = results[k].bytes();
      if (!bytes.empty() && std::ssize(bytes) == type.size_bytes())
        findings_[number].values.emplace(op.outputs[k], Tensor(type, Bytes(bytes.begin(), bytes.end())));
    }
  }

  // Empty if they cannot be computed.
  static std::vector<Tensor> ResultsOf(const tflite::Subgraph& subgraph, const tflite::Operator& op,
                                       std::span<const Tensor> operands) {
    const bool has_contents = std::ranges::none_of(operands, [](const Tensor& each) { return each.bytes().empty(); });
    if (const auto result = has_contents ? RunFloatKernel(subgraph.tensors, op, operands) : std::nullopt)
      return {*result};
    try {
      const Graph graph = ImportAlone(subgraph.tensors, op, operands);
      std::vector<Tensor> results;
      for (const Port& output : graph.outputs) results.push_back(graph[output.value].constant.value_or(Tensor()));
      return results.size() == op.outputs.size() ? results : std::vector<Tensor>();
    } catch (const InputError&) {
      return {};  // The import of the whole subgraph reports it.
    }
  }

  tflite::Model& model_;
  bool follows_calls_;
  std::vector<ShapeFindings> findings_;
  std::vector<bool> is_done_;
  std::set<std::pair<int, size_t>> settled_inputs_;  // By a call: the subgraph, and the position among its inputs.
  bool calls_disagree_ = false;
  bool has_open_input_ = false;
  std::string open_inputs_advice_;
};

}  // namespace

std::vector<ShapeFindings> InferShapes(tflite::Model& model) {
  // A single subgraph calls none, so it needs no second try.
  std::vector<tflite::Subgraph> stored;
  if (model.subgraphs.size() > 1) stored = model.subgraphs;
  if (std::optional<std::vector<ShapeFindings>> findings = ShapeInference(model, true).Run()) return *findings;
  model.subgraphs = std::move(stored);
  return ShapeInference(model, false).Run().value();
}

}  // namespace carina
