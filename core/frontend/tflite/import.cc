// Walks a TFLite subgraph. An operator becomes what its importer makes of it, or else a Host with the reason why not.

#include "core/frontend/tflite/import.h"

#include <algorithm>
#include <array>
#include <set>

#include "core/frontend/tflite/float_islands.h"
#include "core/frontend/tflite/node.h"
#include "core/frontend/tflite/obstacles.h"
#include "core/frontend/tflite/state.h"
#include "core/graph/ir/tidy.h"

namespace carina {
namespace {

OperatorNote DescribeTflite(const tflite::Subgraph& subgraph, int number, int op) {
  const tflite::Operator& described = subgraph.operators.at(op);
  if (const auto& label = described.label) return {number, label->number, label->type, label->name};
  return {number, op, described.name(), described.outputs.empty() ? "" : subgraph.tensors[described.outputs[0]].name};
}

class SubgraphImporter {
 public:
  SubgraphImporter(const tflite::Subgraph& subgraph, int number, const ImportOptions& options,
                   const ShapeFindings& findings)
      : subgraph_(subgraph),
        number_(number),
        findings_(findings),
        obstacles_(subgraph, number == 0),
        imported_{.warnings = findings.warnings},
        builder_(imported_.graph),
        scope_{subgraph, options, builder_} {
    const size_t tensors = subgraph.tensors.size();
    scope_.is_entry = number == 0;
    scope_.values.resize(tensors);
    scope_.producers.assign(tensors, -1);
    scope_.uses.assign(tensors, 0);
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
    for (const int tensor : subgraph_.inputs)
      scope_.values[tensor] = builder_.Input(GraphTypeOf(subgraph_.tensors[tensor]), tensor);
    for (int index = 0; index < std::ssize(subgraph_.operators); ++index) AddOperator(index);
    for (const int tensor : subgraph_.outputs) {
      DefineConstant(tensor);
      // Only a variable or an empty tensor has no value, and it stays where the CPU keeps it.
      if (const std::optional<ValueId> value = scope_.values[tensor]) graph().outputs.push_back({*value, tensor});
    }
    KeepState();
    DropDeadOperations(graph());
    WarnOfFloatLayers();
    return std::move(imported_);
  }

 private:
  Graph& graph() { return imported_.graph; }
  const tflite::Tensor& tensor(int index) const { return subgraph_.tensors[index]; }

  void DefineConstant(int index) {
    if (index == tflite::kOmitted || scope_.values[index]) return;
    const tflite::Tensor& constant = tensor(index);
    if (constant.is_constant() && !constant.is_variable) scope_.values[index] = builder_.Constant(ContentsOf(constant));
  }

  void AddOperator(int index) {
    const tflite::Operator& op = subgraph_.operators[index];
    for (const int input : op.inputs) DefineConstant(input);
    builder_.set_origin({index});
    if (op.type == kLoadState || op.type == kStoreState) return AccessState(index);
    const size_t operations = graph().operations.size(), values = graph().values.size();
    builder_.set_max_operations(operations + kMaxAddedForOperator);
    try {
      Node node(scope_, index);
      RespectOptions(node);
      if (!FoldFloats(node) && !ImportOrderOfIslands(node)) ImporterOf(node).import(node);
      for (int k = 0; k < node.output_count(); ++k)
        node.Expect(node.results[k] || node.Out(k).elements() == 0, "it has too many outputs");
      FoldConstantsFrom(graph(), operations);
      Commit(node);
    } catch (const Unsupported& refusal) {
      graph().operations.resize(operations);
      graph().values.resize(values);
      builder_.set_origin({index});
      AddHost(index, {refusal.what(), refusal.remedy()});
    } catch (const InputError& error) {
      const OperatorNote note = DescribeTflite(subgraph_, number_, index);
      throw InputError("{}operator {} {} '{}': {}", number_ == 0 ? "" : fmt::format("subgraph {}: ", number_),
                       note.index, note.type, note.name, error.what());
    }
    for (const int output : op.outputs) scope_.producers[output] = index;
  }

  // A variable's value is the last one stored, so only the first load and the last store involve its memory.
  void AccessState(int index) {
    const tflite::Operator& op = subgraph_.operators[index];
    const int variable = op.inputs[0];
    builder_.set_max_operations(SIZE_MAX);
    if (op.type == kStoreState) {
      state_[variable] = builder_.Reshaped(scope_.values[op.inputs[1]].value(), tensor(variable).shape);
      return;
    }
    if (!state_.contains(variable)) {
      state_[variable] = StoredContents(variable);
      if (op.inputs.size() > 1) AddInitialContents(variable, scope_.values[op.inputs[1]].value(), op.inputs[2]);
    }
    scope_.values[op.outputs[0]] = builder_.Reshaped(state_[variable], tensor(op.outputs[0]).shape);
    scope_.producers[op.outputs[0]] = index;
  }

  ValueId StoredContents(int variable) {
    if (!stored_.contains(variable)) stored_[variable] = builder_.External(GraphTypeOf(tensor(variable)));
    return stored_[variable];
  }

  // In the first inference the variable holds 0, and in all others the factor of `initial` is 0.
  void AddInitialContents(int variable, ValueId initial, int started) {
    using enum Elementwise::Kind;
    const DataType type = builder_.element(initial);
    const ValueId has_started = StoredContents(started);
    const ValueId one = state_[started] = builder_.Constant({DataType::kInt8, {1}}, std::array<int64_t, 1>{1});
    const ValueId is_first = builder_.Binary(kSub, one, has_started, type);
    const ValueId once =
        builder_.Binary(kMul, builder_.Reshaped(initial, {tensor(variable).elements()}), is_first, type);
    state_[variable] = builder_.Binary(kAdd, state_[variable], builder_.Reshaped(once, tensor(variable).shape), type);
  }

  void KeepState() {
    for (const auto& [variable, before] : stored_) graph().variables.push_back({variable, before, state_.at(variable)});
  }

  // Throws Unsupported if the operator has been asked to stay on the CPU.
  void RespectOptions(const Node& node) const {
    if (const auto kept = scope_.options.kept.find(node.index()); kept != scope_.options.kept.end()) {
      throw Unsupported("{}", kept->second.reason).Remedy(kept->second.remedy);
    }
    if (std::ranges::count(scope_.options.cpu_operator_types, node.op().type) != 0) {
      throw Unsupported("the options keep {} on the CPU", node.op().type);
    }
  }

  // A shape may be computed in floating point, which the graph cannot do. Its value is known by now.
  bool FoldFloats(Node& node) {
    const std::vector<int>& outputs = node.op().outputs;
    const auto is_known = [&](int output) { return findings_.values.contains(output); };
    if (outputs.empty() || !std::ranges::all_of(outputs, is_known) || !UsesFloats(subgraph_, node.op())) return false;
    for (int k = 0; k < node.output_count(); ++k) node.Set(builder_.Constant(findings_.values.at(outputs[k])), k);
    return true;
  }

  const TfliteImporter& ImporterOf(const Node& node) const {
    obstacles_.Check(node.index());
    node.Expect(!node.op().outputs.empty(), "it has no output");
    return *FindTfliteImporter(node.op().type);
  }

  void Commit(const Node& node) {
    for (int k = 0; k < node.output_count(); ++k) scope_.values[node.op().outputs[k]] = node.results[k];
    graph().variables.insert(graph().variables.end(), node.variables.begin(), node.variables.end());
    if (!node.warning.empty()) {
      const OperatorNote note = DescribeTflite(subgraph_, number_, node.index());
      imported_.warnings.push_back(fmt::format("op {} {} '{}': {}", note.index, note.type, note.name, node.warning));
    }
    if (node.inexact_reason.empty()) return;
    imported_.inexact.push_back(DescribeTflite(subgraph_, number_, node.index()));
    imported_.inexact.back().reason = node.inexact_reason;
  }

  void AddHost(int index, Refusal refusal) {
    const tflite::Operator& op = subgraph_.operators[index];
    Host host{.source_operator = index, .reason = std::move(refusal.reason), .remedy = std::move(refusal.remedy)};
    host.has_effects = HasEffects(subgraph_, op);
    std::set<int> listed;
    for (const int input : op.inputs) {
      if (input == tflite::kOmitted || tensor(input).is_constant() || !scope_.values[input]) continue;
      if (listed.insert(input).second) host.inputs.push_back({*scope_.values[input], input});
    }
    std::vector<TensorType> types;
    for (const int output : op.outputs) {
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
      if (host == nullptr) continue;
      const tflite::Operator& op = subgraph_.operators[host->source_operator];
      if (!UsesFloats(subgraph_, op) || op.type == "CUSTOM" || op.is_newer() || !op.Callees().empty()) continue;
      float_operators.push_back(host->source_operator);
      if (!HasWeights(op)) continue;
      has_float_layer = true;
      is_hybrid = is_hybrid ||
                  AnyOperand(subgraph_, op, [](const tflite::Tensor& operand) { return BitsOf(operand.type) <= 8; });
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
  const ShapeFindings& findings_;
  Obstacles obstacles_;
  Imported imported_;
  GraphBuilder builder_;
  TfliteScope scope_;
  // By variable tensor: what the last inference left in it, and its value so far in this one.
  std::map<int, ValueId> stored_, state_;
};

}  // namespace

const std::vector<TfliteImporter>& TfliteImporters() {
  static const std::vector<TfliteImporter> kAll = [] {
    std::vector<TfliteImporter> all;
    for (const auto family : {ActivationImporters(), ArithmeticImporters(), ConversionImporters(), IndexingImporters(),
                              LayerImporters(), LogicImporters(), MovementImporters(), RankingImporters(),
                              RecurrentImporters(), ReductionImporters(), ResizeImporters(), RowImporters()}) {
      all.insert(all.end(), family.begin(), family.end());
    }
    std::ranges::sort(all, {}, &TfliteImporter::type);
    return all;
  }();
  return kAll;
}

const TfliteImporter* FindTfliteImporter(std::string_view type) {
  const auto found = std::ranges::lower_bound(TfliteImporters(), type, {}, &TfliteImporter::type);
  if (found != TfliteImporters().end() && found->type == type) return &*found;
  const std::span<const TfliteImporter> own = OwnImporters();
  const auto as_own = std::ranges::find(own, type, &TfliteImporter::type);
  return as_own != own.end() ? &*as_own : nullptr;
}

Imported ImportTflite(const tflite::Subgraph& subgraph, int number, const ImportOptions& options,
                      const ShapeFindings& findings) {
  return SubgraphImporter(subgraph, number, options, findings).Run();
}

}  // namespace carina
