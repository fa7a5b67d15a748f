// Walks a TFLite subgraph. An operator becomes what its importer makes of it, or else a Host with the reason why not.

#include "core/frontend/tflite/import.h"

#include <algorithm>
#include <set>

#include "core/frontend/tflite/node.h"
#include "core/graph/ir/tidy.h"

namespace carina {
namespace {

bool IsAnyOf(std::string_view type, std::initializer_list<std::string_view> types) {
  return std::ranges::find(types, type) != types.end();
}

bool UsesResources(std::string_view type) {
  return type.starts_with("HASHTABLE") ||
         IsAnyOf(type, {"VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE", "CALL_ONCE"});
}

constexpr std::string_view kQuantiseRemedy =
    "convert with full integer quantisation: a representative_dataset, and supported_ops = [TFLITE_BUILTINS_INT8]";

class SubgraphImporter {
 public:
  SubgraphImporter(const tflite::Subgraph& subgraph, int number, const ImportOptions& options)
      : subgraph_(subgraph), number_(number), builder_(imported_.graph), scope_{subgraph, options, builder_} {
    const size_t tensors = subgraph.tensors.size();
    scope_.values.resize(tensors);
    scope_.producers.assign(tensors, -1);
    scope_.uses.assign(tensors, 0);
    scope_.is_dynamic.assign(tensors, false);
    const auto count = [&](const std::vector<int>& list) {
      for (const int tensor : list) {
        if (tensor != tflite::kOmitted) ++scope_.uses[tensor];
      }
    };
    count(subgraph.inputs);
    count(subgraph.outputs);
    for (const tflite::Operator& op : subgraph.operators) {
      count(op.inputs);
      count(op.outputs);
    }
  }

  Imported Run() && {
    for (const int tensor : subgraph_.inputs) AddInput(tensor);
    for (int index = 0; index < std::ssize(subgraph_.operators); ++index) AddOperator(index);
    for (const int tensor : subgraph_.outputs) {
      DefineConstant(tensor);
      // Only a variable or an empty tensor has no value, and it stays where the CPU keeps it.
      if (const std::optional<ValueId> value = scope_.values[tensor]) graph().outputs.push_back({*value, tensor});
    }
    DropDeadOperations(graph());
    WarnOfFloatLayers();
    return std::move(imported_);
  }

 private:
  Graph& graph() { return imported_.graph; }
  const tflite::Tensor& tensor(int index) const { return subgraph_.tensors[index]; }

  void AddInput(int index) {
    const tflite::Tensor& input = tensor(index);
    scope_.values[index] = builder_.Input(GraphTypeOf(input), index);
    const auto& signature = input.shape_signature;
    has_dynamic_input_ = has_dynamic_input_ || std::ranges::count(signature, -1) != 0;
    if (number_ == 0 && signature.size() > 1 && std::count(signature.begin() + 1, signature.end(), -1) != 0) {
      imported_.warnings.push_back(
          fmt::format("input '{}' has the dynamic shape {} and is compiled as {}; convert with the shape that you need",
                      input.name, tflite::ShapeText(signature), tflite::ShapeText(input.shape)));
    }
  }

  void DefineConstant(int index) {
    if (index == tflite::kOmitted || scope_.values[index]) return;
    const tflite::Tensor& constant = tensor(index);
    if (constant.is_constant() && !constant.is_variable) scope_.values[index] = builder_.Constant(ContentsOf(constant));
  }

  bool AnyOperand(const tflite::Operator& op, const std::function<bool(int)>& holds) const {
    const auto present_and_holds = [&](int index) { return index != tflite::kOmitted && holds(index); };
    return std::ranges::any_of(op.inputs, present_and_holds) || std::ranges::any_of(op.outputs, holds);
  }

  bool IsFloat(const tflite::Operator& op) const {
    return AnyOperand(op, [&](int index) { return IsFloatData(tensor(index).type); });
  }

  void AddOperator(int index) {
    const tflite::Operator& op = subgraph_.operators[index];
    for (const int input : op.inputs) DefineConstant(input);
    builder_.set_origin({index});
    const size_t operations = graph().operations.size(), values = graph().values.size();
    builder_.set_max_operations(operations + kMaxAddedForOperator);
    try {
      Node node(scope_, index);
      ImporterOf(node).import(node);
      node.Expect(std::count(node.results.begin(), node.results.end(), std::nullopt) == 0, "it has too many outputs");
      FoldConstantsFrom(graph(), operations);
      Commit(node);
    } catch (const Unsupported& refusal) {
      graph().operations.resize(operations);
      graph().values.resize(values);
      builder_.set_origin({index});
      AddHost(index, {refusal.what(), refusal.remedy()});
    } catch (const InputError& error) {
      const OperatorNote note = DescribeTflite(subgraph_, number_, index);
      throw InputError("{}operator {} {} '{}': {}", number_ == 0 ? "" : fmt::format("subgraph {}: ", number_), index,
                       note.type, note.name, error.what());
    }
    for (const int output : op.outputs) scope_.producers[output] = index;
  }

  // Throws Unsupported for the reasons that are not particular to one importer.
  const TfliteImporter& ImporterOf(const Node& node) const {
    const tflite::Operator& op = node.op();
    if (const auto kept = scope_.options.kept.find(node.index()); kept != scope_.options.kept.end()) {
      throw Unsupported("{}", kept->second.reason).Remedy(kept->second.remedy);
    }
    if (std::ranges::count(scope_.options.cpu_operator_types, op.type) != 0) {
      throw Unsupported("the options keep {} on the CPU", op.type);
    }
    if (op.type == "CUSTOM") throw Unsupported("it is a custom operator").Remedy("express it with builtin operators");
    if (UsesResources(op.type)) {
      throw Unsupported("the runtime owns resource variables and tables")
          .Remedy("pass the state as an input and an output");
    }
    if (!op.Callees().empty()) throw Unsupported("it is control flow").Remedy("unroll it when you convert the model");
    if (IsFloat(op) && !IsAnyOf(op.type, {"QUANTIZE", "SHAPE", "RANK"})) {
      if (op.type == "DEQUANTIZE") {
        throw Unsupported("its result is floating point")
            .Remedy("take the integer result, as with inference_output_type = int8");
      }
      throw Unsupported("it computes in floating point").Remedy(std::string(kQuantiseRemedy));
    }
    const TfliteImporter* importer = FindTfliteImporter(op.type);
    if (importer == nullptr)
      throw Unsupported("the NPU has no form of it").Remedy("use the operators that `carina ops` lists");
    if (AnyOperand(op, [&](int index) { return scope_.is_dynamic[index]; })) {
      throw Unsupported("the shape of an input depends on the data").Remedy("give its inputs a fixed shape");
    }
    node.Expect(!op.outputs.empty(), "it has no output");
    for (const int output : op.outputs) {
      const tflite::Tensor& result = tensor(output);
      if (result.elements() == 0) throw Unsupported("its result is empty");
      if (result.is_variable) throw Unsupported("it writes the variable '{}'", result.name);
      if (!IsIntegerData(result.type) || !IsInteger(GraphTypeOf(result).element)) {
        throw Unsupported("it has no NPU form for {} data", NameOf(result.type));
      }
    }
    return *importer;
  }

  void Commit(const Node& node) {
    for (int k = 0; k < node.output_count(); ++k) scope_.values[node.op().outputs[k]] = node.results[k];
    graph().variables.insert(graph().variables.end(), node.variables.begin(), node.variables.end());
    if (node.inexact_reason.empty()) return;
    imported_.inexact.push_back(DescribeTflite(subgraph_, number_, node.index()));
    imported_.inexact.back().reason = node.inexact_reason;
  }

  // Whether a dynamic axis of a CPU operator's result is not explained by a dynamic input of the model.
  bool DependsOnData(const tflite::Operator& op) const {
    return !has_dynamic_input_ || op.type.starts_with("NON_MAX") || IsAnyOf(op.type, {"WHERE", "UNIQUE", "CUSTOM"}) ||
           AnyOperand(op, [&](int index) { return scope_.is_dynamic[index]; });
  }

  void AddHost(int index, Refusal refusal) {
    const tflite::Operator& op = subgraph_.operators[index];
    Host host{.source_operator = index, .reason = std::move(refusal.reason), .remedy = std::move(refusal.remedy)};
    host.has_effects = op.type == "CUSTOM" || UsesResources(op.type) || !op.Callees().empty() || op.outputs.empty() ||
                       op.type.starts_with("RANDOM") || op.type == "MULTINOMIAL" ||
                       AnyOperand(op, [&](int operand) { return tensor(operand).is_variable; });
    std::set<int> listed;
    for (const int input : op.inputs) {
      if (input == tflite::kOmitted || tensor(input).is_constant() || !scope_.values[input]) continue;
      if (listed.insert(input).second) host.inputs.push_back({*scope_.values[input], input});
    }
    std::vector<TensorType> types;
    const bool depends_on_data = DependsOnData(op);
    for (const int output : op.outputs) {
      scope_.is_dynamic[output] = depends_on_data && std::ranges::count(tensor(output).shape_signature, -1) != 0;
      if (tensor(output).is_variable) continue;
      host.result_tensors.push_back(output);
      types.push_back(GraphTypeOf(tensor(output)));
    }
    const std::vector<int> tensors = host.result_tensors;
    const std::vector<ValueId> results = builder_.AddHost(std::move(host), types);
    for (size_t k = 0; k < results.size(); ++k) scope_.values[tensors[k]] = results[k];
  }

  void WarnOfFloatLayers() {
    std::vector<int> float_operators;
    bool has_float_layer = false, is_hybrid = false;
    for (const Operation& operation : graph().operations) {
      const auto* host = std::get_if<Host>(&operation.op);
      if (host == nullptr || !IsFloat(subgraph_.operators[host->source_operator])) continue;
      const tflite::Operator& op = subgraph_.operators[host->source_operator];
      if (op.type == "CUSTOM" || !op.Callees().empty()) continue;
      float_operators.push_back(host->source_operator);
      if (op.type.find("CONV") == std::string::npos && op.type.find("LSTM") == std::string::npos &&
          !IsAnyOf(op.type, {"FULLY_CONNECTED", "BATCH_MATMUL", "SVDF"})) {
        continue;
      }
      has_float_layer = true;
      is_hybrid = is_hybrid || AnyOperand(op, [&](int index) { return tflite::BitsOf(tensor(index).type) <= 8; });
    }
    if (!has_float_layer) return;
    imported_.warnings.push_back(fmt::format(
        "{}, which the NPU cannot run, so {} of its {} operators stay on the CPU; {}",
        is_hybrid ? "only the model's weights are quantised (dynamic range): it still computes in floating point"
                  : "the model computes in floating point",
        float_operators.size(), subgraph_.operators.size(), kQuantiseRemedy));
    imported_.covered_by_warning = std::move(float_operators);
  }

  const tflite::Subgraph& subgraph_;
  int number_;
  Imported imported_;
  GraphBuilder builder_;
  TfliteScope scope_;
  bool has_dynamic_input_ = false;
};

}  // namespace

const std::vector<TfliteImporter>& TfliteImporters() {
  static const std::vector<TfliteImporter> kAll = [] {
    std::vector<TfliteImporter> all;
    for (const auto family : {ActivationImporters(), ArithmeticImporters(), ConversionImporters(), IndexingImporters(),
                              LayerImporters(), LogicImporters(), MovementImporters(), RecurrentImporters(),
                              ReductionImporters(), ResizeImporters(), RowImporters()}) {
      all.insert(all.end(), family.begin(), family.end());
    }
    std::ranges::sort(all, {}, &TfliteImporter::type);
    return all;
  }();
  return kAll;
}

const TfliteImporter* FindTfliteImporter(std::string_view type) {
  const auto found = std::ranges::lower_bound(TfliteImporters(), type, {}, &TfliteImporter::type);
  return found != TfliteImporters().end() && found->type == type ? &*found : nullptr;
}

Imported ImportTflite(const tflite::Subgraph& subgraph, int number, const ImportOptions& options) {
  return SubgraphImporter(subgraph, number, options).Run();
}

OperatorNote DescribeTflite(const tflite::Subgraph& subgraph, int number, int op) {
  const tflite::Operator& described = subgraph.operators.at(op);
  return {number, op, described.name(), described.outputs.empty() ? "" : subgraph.tensors[described.outputs[0]].name};
}

}  // namespace carina
