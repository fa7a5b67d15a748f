#include "core/frontend/onnx/admission.h"

#include <algorithm>
#include <set>

#include "core/base/error.h"
#include "core/frontend/onnx/qoperators.h"

namespace carina::onnx {
namespace {

// Opsets 22 and 23 only give the operators of 21 further types.
constexpr int64_t kFirstOpset = 13, kLastOpset = 23;

constexpr std::string_view kQuantiseInPython = R"(
    from onnxruntime.quantization import CalibrationDataReader, quantize_static
    class Samples(CalibrationDataReader):
        def __init__(self, arrays):  # Some hundred typical inputs, as float32 NumPy arrays.
            self.feeds = ({{"{}": array}} for array in arrays)
        def get_next(self):
            return next(self.feeds, None)
    quantize_static("float.onnx", "quantised.onnx", Samples(arrays), per_channel=True))";

bool QuantisesAtRunTime(const Node& node) {
  return node.type.starts_with("DynamicQuantize") || node.type == "MatMulIntegerToFloat" || node.type == "QAttention";
}

// Weights alone may be quantised in a model that computes in floats.
bool QuantisesActivations(const Model& model) {
  std::set<std::string_view> computed;
  for (const Input& input : model.inputs) computed.insert(input.name);
  for (const Node& node : model.nodes) {
    if (std::ranges::none_of(node.inputs, [&](const std::string& input) { return computed.contains(input); })) continue;
    if (node.type == "QuantizeLinear" || node.type == "DequantizeLinear" || IsQOperator(node)) return true;
    computed.insert(node.outputs.begin(), node.outputs.end());
    computed.erase("");
  }
  return false;
}

}  // namespace

void Admit(const Model& model) {
  const std::string python =
      fmt::format(fmt::runtime(kQuantiseInPython), model.inputs.empty() ? "input" : model.inputs[0].name);
  if (const auto dynamic = std::ranges::find_if(model.nodes, QuantisesAtRunTime); dynamic != model.nodes.end()) {
    throw InputError(
        "the model is quantised dynamically: node {} {} '{}' finds its scale at run time, which the NPU cannot. It "
        "needs static quantisation, of the float model:{}",
        dynamic->number, dynamic->type, dynamic->name, python);
  }
  if (!QuantisesActivations(model)) {
    throw InputError("the model is not quantised: it computes in floating point, which the NPU cannot. Quantise it:{}",
                     python);
  }
  if (model.opset < kFirstOpset || model.opset > kLastOpset) {
    throw InputError(
        "the model has opset {}, and Carina reads {} to {}; export it with opset_version=20, or convert it with "
        "onnx.version_converter",
        model.opset, kFirstOpset, kLastOpset);
  }
}

}  // namespace carina::onnx
