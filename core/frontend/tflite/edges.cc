#include "core/frontend/tflite/edges.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "core/base/error.h"
#include "core/frontend/common/cut.h"
#include "core/frontend/tflite/state.h"

namespace carina {
namespace {

using tflite::ElementType;

// Ends the entry at other tensors. What they read from a resource variable, they also need to have assigned.
void CutEntry(tflite::Model& model, std::span<const std::string> outputs) {
  tflite::Subgraph& entry = model.subgraphs[0];
  Dependencies dependencies = EndAt(entry, outputs);
  const std::map<int, std::string> variables = VariablesByHandle(entry);
  // Nothing says what another subgraph does with the runtime's variables and tables.
  const bool calls = std::ranges::any_of(
      entry.operators, [](const tflite::Operator& op) { return op.type != "CALL_ONCE" && !op.Callees().empty(); });
  std::map<std::string, std::vector<int>> assignments;
  std::vector<int> other_effects;
  for (int index = 0; index < std::ssize(entry.operators); ++index) {
    const tflite::Operator& op = entry.operators[index];
    if (op.type == "ASSIGN_VARIABLE" && !calls && !op.inputs.empty() && variables.contains(op.inputs[0])) {
      assignments[variables.at(op.inputs[0])].push_back(index);
    } else if (op.outputs.empty() || !op.Callees().empty()) {
      other_effects.push_back(index);
    }
  }
  const bool has_resources = std::ranges::any_of(model.subgraphs, [](const tflite::Subgraph& subgraph) {
    return std::ranges::count(subgraph.tensors, ElementType::kResource, &tflite::Tensor::type) > 0;
  });
  for (std::vector<int> added = dependencies.RequireTensors(entry.outputs); has_resources && !added.empty();) {
    const tflite::Operator& op = entry.operators[added.back()];
    added.pop_back();
    const bool makes_handle = !op.outputs.empty() && entry.tensors[op.outputs[0]].type == ElementType::kResource;
    if (!makes_handle && op.Callees().empty()) continue;
    std::vector<int> effects = std::exchange(other_effects, {});
    if (makes_handle && variables.contains(op.outputs[0]))
      std::ranges::copy(std::exchange(assignments[variables.at(op.outputs[0])], {}), std::back_inserter(effects));
    for (const int effect : effects) std::ranges::copy(dependencies.RequireOperator(effect), std::back_inserter(added));
  }
  dependencies.DropTheRest(entry);

  for (tflite::Signature& signature : model.signatures) {
    if (signature.subgraph != 0) continue;
    const std::vector<tflite::Signature::Entry> before = std::exchange(signature.outputs, {});
    for (const int output : entry.outputs) {
      const auto kept = std::ranges::find(before, output, &tflite::Signature::Entry::tensor);
      signature.outputs.push_back({kept != before.end() ? kept->name : entry.tensors[output].name, output});
    }
  }
}

bool IsQuantisedData(const tflite::Tensor& tensor) {
  using enum ElementType;
  return (tensor.type == kInt8 || tensor.type == kUint8 || tensor.type == kInt16) &&
         tensor.quantization.scales.size() == 1;
}

// The same range of real numbers in another type. It holds every value exactly, unless it has fewer bits.
tflite::Tensor Retyped(tflite::Tensor tensor, ElementType type) {
  using enum ElementType;
  if (type == tensor.type) return tensor;
  float scale = tensor.scale();
  int64_t zero_point = tensor.zero_point() - (tensor.type == kUint8 ? 128 : 0);
  if (type == kInt16) {
    // TFLite's int16 has no zero point, so it must reach 255 steps to either side.
    scale /= 128;
    zero_point = 0;
  } else if (tensor.type == kInt16) {
    scale *= 256;
    zero_point = zero_point >> 8;
  }
  tensor.type = type;
  tensor.quantization =
      type == kFloat32 ? Quantization{} : Quantization{{scale}, {zero_point + (type == kUint8 ? 128 : 0)}};
  return tensor;
}

// Gives the entry's edges other types. Where the model converts at an edge, that conversion changes: if it is left with
// nothing to do, later passes drop it. Elsewhere one is added.
class EdgeRetyper {
 public:
  explicit EdgeRetyper(tflite::Model& model)
      : model_(model), entry_(model.subgraphs[0]), readers_(entry_.tensors.size()), producers_(readers_.size(), -1) {
    for (int index = 0; index < std::ssize(entry_.operators); ++index) {
      const tflite::Operator& op = entry_.operators[index];
      for (const int input : op.inputs) {
        if (input != tflite::kOmitted) readers_[input].push_back(index);
      }
      for (const int output : op.outputs) producers_[output] = index;
      next_number_ = std::max(next_number_, op.label.value().number + 1);
    }
  }

  std::vector<std::string> Run(const Edges& edges) && {
    const std::set<int> outputs(entry_.outputs.begin(), entry_.outputs.end());
    for (const int input : std::set(entry_.inputs.begin(), entry_.inputs.end()))
      RetypeInput(input, edges.input_type, outputs.contains(input));
    for (const int output : outputs) RetypeOutput(output, edges.output_type);
    entry_.operators.insert(entry_.operators.begin(), first_.begin(), first_.end());
    entry_.operators.insert(entry_.operators.end(), last_.begin(), last_.end());
    const auto replace = [](int& tensor, const std::map<int, int>& by) {
      if (by.contains(tensor)) tensor = by.at(tensor);
    };
    for (int& input : entry_.inputs) replace(input, new_inputs_);
    for (int& output : entry_.outputs) replace(output, new_outputs_);
    for (tflite::Signature& signature : model_.signatures) {
      if (signature.subgraph != 0) continue;
      for (tflite::Signature::Entry& input : signature.inputs) replace(input.tensor, new_inputs_);
      for (tflite::Signature::Entry& output : signature.outputs) replace(output.tensor, new_outputs_);
    }
    return std::move(warnings_);
  }

 private:
  static bool IsConversion(const tflite::Operator& op) {
    return (op.type == "QUANTIZE" || op.type == "DEQUANTIZE") && op.inputs.size() == 1 && op.outputs.size() == 1 &&
           op.inputs[0] != tflite::kOmitted;
  }

  // The type that an edge is to have, or nothing if it stays. `inner` is the quantised tensor behind it, if any.
  std::optional<ElementType> TypeFor(int edge, std::optional<int> inner, EdgeType wanted, std::string_view kind) {
    using enum ElementType;
    const tflite::Tensor& tensor = entry_.tensors[edge];
    const bool is_float = tensor.type == kFloat32;
    if (wanted == EdgeType::kAsInModel || (!is_float && !IsQuantisedData(tensor))) return std::nullopt;
    if (wanted == EdgeType::kFloat32) return is_float ? std::nullopt : std::optional(kFloat32);
    if (is_float && !inner) {
      const std::string why =
          fmt::format("the {} '{}' {}", kind, tensor.name,
                      kind == "input" ? "is used in floating point, or with several scales"
                                      : "is computed in floating point; --outputs can end the model before that");
      if (wanted != EdgeType::kQuantised) throw InputError("no integers lie behind a float edge: {}", why);
      warnings_.push_back("an edge stays float32: " + why);
      return std::nullopt;
    }
    if (wanted == EdgeType::kQuantised) return is_float ? std::optional(entry_.tensors[*inner].type) : std::nullopt;
    const ElementType type = wanted == EdgeType::kInt8 ? kInt8 : (wanted == EdgeType::kUint8 ? kUint8 : kInt16);
    return type == tensor.type ? std::nullopt : std::optional(type);
  }

  // The result of the conversions that read an input, if nothing else does and they all agree.
  std::optional<int> BehindInput(int input) const {
    std::optional<int> inner;
    for (const int reader : readers_[input]) {
      const tflite::Operator& op = entry_.operators[reader];
      if (op.type == "SHAPE" || op.type == "RANK") continue;
      if (!IsConversion(op) || !IsQuantisedData(entry_.tensors[op.outputs[0]])) return std::nullopt;
      const tflite::Tensor &result = entry_.tensors[op.outputs[0]],
                           &first = entry_.tensors[inner.value_or(op.outputs[0])];
      if (result.type == entry_.tensors[input].type || result.type != first.type || result.scale() != first.scale() ||
          result.zero_point() != first.zero_point())
        return std::nullopt;
      inner = op.outputs[0];
    }
    return inner;
  }

  void RetypeInput(int input, EdgeType wanted, bool is_output) {
    const std::optional<int> inner = is_output ? std::nullopt : BehindInput(input);
    const std::optional<ElementType> type = TypeFor(input, inner, wanted, "input");
    if (!type) return;
    // TFLite Micro quantises floats to int8, but not to uint8.
    const auto needs_detour = [&](int to) {
      return type == ElementType::kFloat32 && entry_.tensors[to].type == ElementType::kUint8;
    };
    if (inner && !needs_detour(*inner)) return TakeScale(input, Retyped(entry_.tensors[*inner], *type));
    int from = new_inputs_[input] = AddTensor(Retyped(entry_.tensors[input], *type));
    if (needs_detour(input)) {
      const int as_int8 = AddTensor(Retyped(entry_.tensors[input], ElementType::kInt8));
      first_.push_back(Conversion(std::exchange(from, as_int8), as_int8));
    }
    first_.push_back(Conversion(from, input));
  }

  void RetypeOutput(int output, EdgeType wanted) {
    const int producer = producers_[output];
    std::optional<int> inner;
    if (producer >= 0 && IsConversion(entry_.operators[producer])) {
      const int source = entry_.operators[producer].inputs[0];
      if (IsQuantisedData(entry_.tensors[source]) && entry_.tensors[source].type != entry_.tensors[output].type)
        inner = source;
    }
    const std::optional<ElementType> type = TypeFor(output, inner, wanted, "output");
    if (!type) return;
    tflite::Tensor edge = entry_.tensors[output];
    edge.type = *type;
    edge.data = {};
    edge.is_variable = false;
    edge.quantization = Retyped(entry_.tensors[inner.value_or(output)], *type).quantization;
    // The tensor stays as it is for the operators that read it. If there are none, its own conversion is dead.
    last_.push_back(Conversion(inner.value_or(output), new_outputs_[output] = AddTensor(edge)));
    if (inner && readers_[output].empty()) {
      tflite::Operator& conversion = entry_.operators[producer];
      last_.back().label->number = conversion.label.value().number;
      conversion = std::move(last_.back());
      last_.pop_back();
    }
  }

  void TakeScale(int edge, const tflite::Tensor& from) {
    entry_.tensors[edge].type = from.type;
    entry_.tensors[edge].quantization = from.quantization;
  }

  int AddTensor(tflite::Tensor tensor) {
    entry_.tensors.push_back(std::move(tensor));
    return static_cast<int>(entry_.tensors.size() - 1);
  }

  tflite::Operator Conversion(int from, int to) {
    const std::string type = entry_.tensors[to].type == ElementType::kFloat32 ? "DEQUANTIZE" : "QUANTIZE";
    return {.type = type,
            .inputs = {from},
            .outputs = {to},
            .version = 2,
            .label = tflite::Label{next_number_++, type, entry_.tensors[to].name}};
  }

  tflite::Model& model_;
  tflite::Subgraph& entry_;
  std::vector<std::vector<int>> readers_;
  std::vector<int> producers_;
  int next_number_ = 0;  // Added operators are numbered after the model's own.
  std::vector<tflite::Operator> first_, last_;
  std::map<int, int> new_inputs_, new_outputs_;
  std::vector<std::string> warnings_;
};

}  // namespace

std::vector<std::string> ChangeEdges(tflite::Model& model, const Edges& edges) {
  if (edges == Edges{}) return {};
  for (const tflite::Subgraph& subgraph : model.subgraphs) {
    if (std::ranges::any_of(subgraph.operators, &tflite::Operator::runs_on_npu))
      throw InputError("the model is already compiled, so its edges are fixed; compile the model that it came from");
  }
  if (!edges.outputs.empty()) CutEntry(model, edges.outputs);
  // It describes the inputs and outputs that the model had.
  std::erase_if(model.metadata, [](const tflite::Metadata& entry) { return entry.name == "TFLITE_METADATA"; });
  return EdgeRetyper(model).Run(edges);
}

}  // namespace carina
