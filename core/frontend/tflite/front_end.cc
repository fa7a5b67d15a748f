#include "core/frontend/tflite/front_end.h"

#include <algorithm>

#include "core/formats/tflite/file.h"
#include "core/frontend/common/layers.h"
#include "core/frontend/tflite/edges.h"
#include "core/frontend/tflite/import.h"
#include "core/frontend/tflite/node.h"
#include "core/frontend/tflite/shapes.h"
#include "core/frontend/tflite/state.h"

namespace carina {
namespace {

Module::Operator ModuleOperatorOf(const tflite::Operator& op) {
  Module::Operator result{
      .type = op.name(), .inputs = op.inputs, .outputs = op.outputs, .cpu_form = &op, .label = op.label};
  const auto callee = [&](std::string_view field) { return static_cast<int>(op.options.Int(field)); };
  if (op.type == "WHILE" && op.options.table == "WhileOptions")
    result.loop = {callee("cond_subgraph_index"), callee("body_subgraph_index")};
  if (op.type == "IF" && op.options.table == "IfOptions")
    result.choice = {callee("then_subgraph_index"), callee("else_subgraph_index")};
  return result;
}

void LabelOperators(tflite::Subgraph& subgraph) {
  for (int index = 0; index < std::ssize(subgraph.operators); ++index) {
    tflite::Operator& op = subgraph.operators[index];
    if (!op.label) op.label = {index, op.name(), op.outputs.empty() ? "" : subgraph.tensors[op.outputs[0]].name};
  }
}

// By subgraph: whether the application can call it, or one that leads to it.
std::vector<bool> Reachable(const tflite::Model& model) {
  std::vector<int> next = {0};
  for (const tflite::Signature& signature : model.signatures) next.push_back(signature.subgraph);
  std::vector<bool> is_reached(model.subgraphs.size());
  while (!next.empty()) {
    const int number = next.back();
    next.pop_back();
    if (is_reached[number]) continue;
    is_reached[number] = true;
    for (const tflite::Operator& op : model.subgraphs[number].operators)
      std::ranges::copy(op.Callees(), std::back_inserter(next));
  }
  return is_reached;
}

// Drops the subgraphs that have lost their callers. One before the last is only emptied, so that the numbers hold.
void DropAbandoned(tflite::Model& model, const std::vector<bool>& was_reachable) {
  const std::vector<bool> is_reachable = Reachable(model);
  for (size_t number = model.subgraphs.size() - 1; number > 0; --number) {
    if (is_reachable[number] || !was_reachable[number]) continue;
    model.subgraphs[number] = {};
    if (number + 1 == model.subgraphs.size()) model.subgraphs.pop_back();
  }
}

// Each subgraph is a function, and any operator can stay on the CPU.
class TfliteFrontEnd : public FrontEnd {
 public:
  TfliteFrontEnd(tflite::Model model, ByteView file, const OpenOptions& options) : model_(std::move(model)) {
    int64_t unpacked_bytes = 0;
    for (const tflite::Subgraph& subgraph : model_.subgraphs) {
      for (const tflite::Tensor& tensor : subgraph.tensors) unpacked_bytes += UnpackedBytes(tensor);
    }
    LimitUnpacked(unpacked_bytes, file);
    std::ranges::for_each(model_.subgraphs, LabelOperators);
    findings_ = InferShapes(model_);
    const std::vector<bool> was_reachable = Reachable(model_);
    std::ranges::move(ChangeEdges(model_, options.edges), std::back_inserter(findings_[0].warnings));
    DropAbandoned(model_, was_reachable);
    AdoptState(model_, options.state, constants_);
    DropAbandoned(model_, was_reachable);

    module_ = {.has_cpu = true, .metadata = model_.metadata, .signatures = model_.signatures};
    for (const tflite::Subgraph& subgraph : model_.subgraphs) {
      module_.functions.push_back({subgraph.name, subgraph.tensors, subgraph.inputs, subgraph.outputs});
      for (const tflite::Operator& op : subgraph.operators)
        module_.functions.back().operators.push_back(ModuleOperatorOf(op));
    }
  }

  const Module& module() const override { return module_; }

  Imported Import(int function, const ImportOptions& options) const override {
    return ImportTflite(model_.subgraphs.at(function), function, options, findings_.at(function));
  }

 private:
  std::deque<Bytes> constants_;  // Those that the file lacks.
  tflite::Model model_;
  std::vector<ShapeFindings> findings_;
  Module module_;
};

}  // namespace

std::unique_ptr<const FrontEnd> OpenTflite(tflite::Model model, ByteView file, const OpenOptions& options) {
  return std::make_unique<TfliteFrontEnd>(std::move(model), file, options);
}

InputFormat TfliteFormat() {
  return {.recognises = tflite::IsTflite,
          .open =
              [](ByteView file, const OpenOptions& options) {
                return OpenTflite(tflite::Read(file, options.max_operators), file, options);
              },
          .operators = [] { return OperatorsOf("TFLite", TfliteImporters()); }};
}

}  // namespace carina
