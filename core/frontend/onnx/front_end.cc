// An ONNX model is translated into a TFLite one, whose front end does the rest. What is left here is to speak to the
// user of ONNX.

#include "core/frontend/onnx/front_end.h"

#include <algorithm>

#include "core/formats/firmware/kernels.h"
#include "core/formats/onnx/file.h"
#include "core/formats/tflite/file.h"
#include "core/frontend/onnx/call.h"
#include "core/frontend/onnx/qoperators.h"
#include "core/frontend/onnx/translate.h"
#include "core/frontend/tflite/front_end.h"
#include "core/frontend/tflite/import.h"
#include "core/frontend/tflite/node.h"
#include "core/frontend/tflite/obstacles.h"

namespace carina {
namespace {

constexpr std::string_view kRoundingNote =
    "ONNX defines quantised operators in floats, and the NPU computes in integers, so a result may differ from ONNX "
    "Runtime's by a step of its scale, and later layers carry that on";

// What TFLite Micro lacks to run an operator, as in "GATHER with int16 data". Empty if nothing.
std::string MissingKernelOf(const Module::Function& function, const tflite::Operator& op) {
  tflite::Subgraph alone{.operators = {op}};
  for (std::vector<int>* list : {&alone.operators[0].inputs, &alone.operators[0].outputs}) {
    for (int& tensor : *list) {
      alone.tensors.push_back(function.tensors.at(tensor));
      tensor = static_cast<int>(alone.tensors.size()) - 1;
    }
  }
  const std::vector<std::string> missing = KernelsOf({.subgraphs = {alone}}).missing;
  if (!missing.empty()) return missing[0];

  // No TFLite converter writes these forms, so the kernels take them, and compute something else.
  const TfliteImporter* importer = FindTfliteImporter(op.type);
  const bool heeds_zero_points = op.type.ends_with("QUANTIZE") || (importer != nullptr && importer->only_moves);
  const auto is_int16 = [](const DeclaredTensor& tensor) { return tensor.type == ElementType::kInt16; };
  const auto is_offset = [&](const DeclaredTensor& tensor) { return is_int16(tensor) && tensor.zero_point() != 0; };
  if (!heeds_zero_points && is_int16(alone.tensors[0]) && std::ranges::any_of(alone.tensors, is_offset))
    return op.type + " with int16 data that has a zero point";
  if (op.type == "TRANSPOSE_CONV" && is_int16(alone.tensors.back()))
    return op.type + " with int16 data and an int32 bias";
  return "";
}

class OnnxFrontEnd : public FrontEnd {
 public:
  OnnxFrontEnd(ByteView file, OpenOptions options) {
    onnx::Builder builder(storage_, std::ssize(file));
    auto [model, nchw_edges] = onnx::Translate(onnx::Read(file, options.max_operators), options, builder);
    tflite::Validate(model);
    options.edges.outputs.clear();
    translated_ = OpenTflite(std::move(model), file, options);
    module_ = translated_->module();
    module_.is_translated = true;
    module_.nchw_edges = std::move(nchw_edges);
    // The number after a tensor's name depends on the layouts.
    const auto stem_of = [](const std::string& name) { return name.substr(0, name.rfind(':')); };
    std::set<std::pair<std::string, std::string>> stems;
    for (const auto& [type, result] : options.on_cpu) stems.emplace(type, stem_of(result));
    for (int index = 0; index < std::ssize(module_.entry().operators); ++index) {
      const Module::Operator& op = module_.entry().operators[index];
      if (stems.contains({op.type, stem_of(module_.entry().tensors[op.outputs[0]].name)}))
        on_cpu_[index] = {"the compiled file has it on the CPU"};
    }
  }

  const Module& module() const override { return module_; }

  Imported Import(int function, const ImportOptions& options) const override {
    ImportOptions as_onnx = options;
    as_onnx.follows_onnx = true;
    as_onnx.kept.insert(on_cpu_.begin(), on_cpu_.end());
    Imported imported = translated_->Import(function, as_onnx);
    // Each float operator gets its own warning, since the model as a whole is quantised.
    std::erase_if(imported.warnings, [](const std::string& warning) { return warning.ends_with(kQuantiseRemedy); });
    imported.covered_by_warning.clear();
    imported.notes.emplace_back(kRoundingNote);
    for (Operation& operation : imported.graph.operations) {
      if (auto* host = std::get_if<Host>(&operation.op)) Explain(*host);
    }
    return imported;
  }

 private:
  // Throws InputError if the CPU cannot run the operator either.
  void Explain(Host& host) const {
    const Module::Operator& op = module_.entry().operators.at(host.source_operator);
    const tflite::Label& node = op.label.value();
    const auto has_floats = [&](int tensor) { return IsFloatData(module_.entry().tensors[tensor].type); };
    if (!op.type.ends_with("QUANTIZE") && (has_floats(op.outputs[0]) || std::ranges::any_of(op.inputs, has_floats))) {
      host.reason = "it computes in floating point";
      host.remedy = "quantise its inputs and its result, as by adding its type to op_types_to_quantize";
      if (const onnx::Translator* translator = onnx::TranslatorOf({.type = node.type});
          translator != nullptr && translator->note.find("CPU") != std::string_view::npos)
        host.remedy = fmt::format("see `carina ops` for the forms of {} that the NPU has", node.type);
    }
    const std::string missing = MissingKernelOf(module_.entry(), *op.cpu_form);
    if (missing.empty()) return;
    throw InputError(
        "node {} {} '{}' cannot be compiled: it cannot run on the NPU, since {}, and TFLite Micro has no "
        "kernel for it ({}); {}",
        node.number, node.type, node.name, host.reason, missing,
        host.remedy.empty() ? "replace it, or end the model before it with --outputs" : host.remedy);
  }

  onnx::Builder::Storage storage_;
  std::unique_ptr<const FrontEnd> translated_;
  Module module_;
  std::map<int, Refusal> on_cpu_;
};

std::vector<SupportedOperator> OnnxOperators() {
  std::vector<SupportedOperator> operators = OperatorsOf("ONNX", onnx::Translators());
  for (const std::string_view type : onnx::QOperatorTypes()) operators.push_back({"ONNX", type, "as its QDQ form"});
  std::ranges::sort(operators, {}, &SupportedOperator::type);
  return operators;
}

}  // namespace

InputFormat OnnxFormat() {
  return {.recognises = onnx::IsOnnx,
          .open = [](ByteView file, const OpenOptions& options) -> std::unique_ptr<const FrontEnd> {
            return std::make_unique<OnnxFrontEnd>(file, options);
          },
          .operators = OnnxOperators};
}

}  // namespace carina
