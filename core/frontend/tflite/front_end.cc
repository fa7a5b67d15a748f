#include "core/frontend/tflite/front_end.h"

#include "core/formats/tflite/file.h"
#include "core/frontend/common/layers.h"
#include "core/frontend/tflite/import.h"
#include "core/frontend/tflite/node.h"
#include "core/frontend/tflite/shapes.h"

namespace carina {
namespace {

Module::Operator ModuleOperatorOf(const tflite::Operator& op) {
  Module::Operator result{.type = op.name(), .inputs = op.inputs, .outputs = op.outputs, .cpu_form = &op};
  const auto callee = [&](std::string_view field) { return static_cast<int>(op.options.Int(field)); };
  if (op.type == "WHILE" && op.options.table == "WhileOptions")
    result.loop = {callee("cond_subgraph_index"), callee("body_subgraph_index")};
  if (op.type == "IF" && op.options.table == "IfOptions")
    result.choice = {callee("then_subgraph_index"), callee("else_subgraph_index")};
  return result;
}

// Each subgraph is a function, and any operator can stay on the CPU.
class TfliteFrontEnd : public FrontEnd {
 public:
  TfliteFrontEnd(ByteView file, int64_t max_operators) : model_(tflite::Read(file, max_operators)) {
    int64_t unpacked_bytes = 0;
    for (const tflite::Subgraph& subgraph : model_.subgraphs) {
      for (const tflite::Tensor& tensor : subgraph.tensors) unpacked_bytes += UnpackedBytes(tensor);
    }
    LimitUnpacked(unpacked_bytes, file);
    findings_ = InferShapes(model_);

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
  tflite::Model model_;
  std::vector<ShapeFindings> findings_;
  Module module_;
};

}  // namespace

InputFormat TfliteFormat() {
  return {.recognises = tflite::IsTflite,
          .open = [](ByteView file, int64_t max_operators) -> std::unique_ptr<const FrontEnd> {
            return std::make_unique<TfliteFrontEnd>(file, max_operators);
          },
          .operators = [] { return OperatorsOf("TFLite", TfliteImporters()); }};
}

}  // namespace carina
