#include "core/frontend/tflite/obstacles.h"

#include <algorithm>

#include "core/frontend/tflite/import.h"
#include "core/frontend/tflite/node.h"

namespace carina {
namespace {

bool IsAnyOf(std::string_view type, std::initializer_list<std::string_view> types) {
  return std::ranges::find(types, type) != types.end();
}

bool UsesResourceVariables(const tflite::Operator& op) {
  return IsAnyOf(op.type, {"VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE"});
}

// The operators that only the runtime can run, whatever their operands.
void CheckKind(const tflite::Operator& op) {
  if (op.is_newer()) throw Unsupported("it, or one of its options, is newer than this compiler");
  if (op.type == "CUSTOM") {
    // No builtin operators do the work of the custom kernels that come with TFLite Micro.
    const bool comes_with_runtime =
        op.custom_code == tflite::kDetectionOperator || op.custom_code.starts_with("Signal");
    throw Unsupported("it is a custom operator").Remedy(comes_with_runtime ? "" : "express it with builtin operators");
  }
  if (UsesResourceVariables(op))
    throw Unsupported(
        "the runtime keeps its variable, which the NPU takes over only if it holds integers, starts from a constant "
        "and is used in the main subgraph alone")
        .Remedy("quantise the variable, or pass the state as an input and an output");
  if (op.type.starts_with("HASHTABLE")) throw Unsupported("the runtime owns hash tables");
  if (op.type == "CALL_ONCE") throw Unsupported("it prepares the runtime's variables and tables");
  if (!op.Callees().empty())
    throw Unsupported("it is control flow").Remedy(op.type == "WHILE" ? "unroll it when you convert the model" : "");
}

}  // namespace

Obstacles::Obstacles(const tflite::Subgraph& subgraph, bool is_entry)
    : subgraph_(subgraph), is_entry_(is_entry), is_output_(subgraph.tensors.size()) {
  for (const int output : subgraph.outputs) is_output_[output] = true;
  const auto has_scale = [](const tflite::Tensor& tensor) { return tensor.is_quantized() && !tensor.is_constant(); };
  const auto is_float_layer = [&](const tflite::Operator& op) { return HasWeights(op) && UsesFloats(subgraph, op); };
  is_quantised_ =
      std::ranges::any_of(subgraph.tensors, has_scale) && std::ranges::none_of(subgraph.operators, is_float_layer);
}

void Obstacles::Check(int index) const {
  const tflite::Operator& op = subgraph_.operators[index];
  CheckKind(op);
  if (UsesFloats(subgraph_, op) && !IsAnyOf(op.type, {"QUANTIZE", "SHAPE", "RANK"})) RefuseFloats(op);
  if (FindTfliteImporter(op.type) == nullptr)
    throw Unsupported("the NPU has no form of it").Remedy("use the operators that `carina ops` lists");
  if (AnyOperand(subgraph_, op, &tflite::Tensor::has_open_shape))
    throw Unsupported("the shape of an operand is not known before the model runs");
  for (const int output : op.outputs) {
    const tflite::Tensor& result = subgraph_.tensors[output];
    if (result.elements() == 0 && op.type != "SPLIT_V") throw Unsupported("its result is empty");
    if (result.is_variable) throw Unsupported("it writes the variable '{}'", result.name);
    if (!IsIntegerData(result.type) || !IsInteger(GraphTypeOf(result).element))
      throw Unsupported("it has no NPU form for {} data", NameOf(result.type));
  }
}

void Obstacles::RefuseFloats(const tflite::Operator& op) const {
  if (op.type != "DEQUANTIZE") {
    // A converter that quantises a model leaves in floating point the operators for which it has no integer kernel.
    throw Unsupported("it computes in floating point")
        .Remedy(is_quantised_ ? "replace it with operators that the converter quantises"
                              : std::string(kQuantiseRemedy));
  }
  // Within the model it only serves the operator after it, which has the remedy.
  const bool ends_model = is_entry_ && op.inputs.size() == 1 && op.inputs[0] != tflite::kOmitted &&
                          op.outputs.size() == 1 && is_output_[op.outputs[0]];
  if (!ends_model) throw Unsupported("it gives floating point to another CPU operator");
  throw Unsupported("its result is floating point")
      .Remedy(
          fmt::format("take the integer result, with --output-type {}", NameOf(subgraph_.tensors[op.inputs[0]].type)));
}

bool AnyOperand(const tflite::Subgraph& subgraph, const tflite::Operator& op,
                const std::function<bool(const tflite::Tensor&)>& holds) {
  const auto is_present_and_holds = [&](int index) {
    return index != tflite::kOmitted && holds(subgraph.tensors[index]);
  };
  return std::ranges::any_of(op.inputs, is_present_and_holds) || std::ranges::any_of(op.outputs, is_present_and_holds);
}

bool UsesFloats(const tflite::Subgraph& subgraph, const tflite::Operator& op) {
  return AnyOperand(subgraph, op, [](const tflite::Tensor& operand) { return IsFloatData(operand.type); });
}

bool HasWeights(const tflite::Operator& op) {
  return op.type.find("CONV") != std::string::npos || op.type.find("LSTM") != std::string::npos ||
         IsAnyOf(op.type, {"FULLY_CONNECTED", "BATCH_MATMUL", "SVDF"});
}

bool HasEffects(const tflite::Subgraph& subgraph, const tflite::Operator& op) {
  return op.is_newer() || UsesResourceVariables(op) || !op.Callees().empty() || op.outputs.empty() ||
         op.type.starts_with("HASHTABLE") || op.type.starts_with("RANDOM") ||
         IsAnyOf(op.type, {"CUSTOM", "CALL_ONCE", "MULTINOMIAL"}) ||
         AnyOperand(subgraph, op, &tflite::Tensor::is_variable);
}

}  // namespace carina
