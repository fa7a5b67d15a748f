#include "core/formats/firmware/kernel_time.h"

#include <algorithm>
#include <string>

#include "core/formats/firmware/kernel_forms.h"
#include "core/formats/firmware/kernel_rates.h"

namespace carina {
namespace {

double ElementsOf(const tflite::Tensor& tensor) { return static_cast<double>(tensor.elements()); }

// A negative axis counts from the end. 1 if there is no such axis.
double ExtentOf(const tflite::Tensor& tensor, int axis) {
  const int index = axis < 0 ? axis + tensor.rank() : axis;
  return index >= 0 && index < tensor.rank() ? std::max(static_cast<double>(tensor.shape[index]), 1.0) : 1;
}

// The operand whose type decides which code runs.
const tflite::Tensor& TypedOperandOf(const Operands& node) {
  if (node.Is("TRANSPOSE_CONV")) return node.input(2);
  if (node.Is("SPLIT SELECT_V2 FILL EMBEDDING_LOOKUP ASSIGN_VARIABLE")) return node.input(1);
  return node.Is("READ_VARIABLE VAR_HANDLE") ? node.output() : node.input(0);
}

std::string FormOf(const Operands& node) {
  const bool is_binary = node.Is("ADD SUB MUL DIV MAXIMUM MINIMUM SQUARED_DIFFERENCE");
  if (node.Is("CALL_ONCE")) return "";
  return std::string(NameOf(TypedOperandOf(node).type)) +
         (is_binary && node.input(0).shape != node.input(1).shape ? " broadcast" : "");
}

// The elements that it makes, or for an operator that reads all of its data to make fewer, those that it reads.
double ElementsOf(const Operands& node) {
  if (node.Is("MEAN SUM REDUCE_MAX REDUCE_MIN ARG_MAX ARG_MIN ASSIGN_VARIABLE") || node.op.name().starts_with("Signal"))
    return ElementsOf(TypedOperandOf(node));
  if (node.Is(tflite::kDetectionOperator)) return ExtentOf(node.input(0), 1);  // Its boxes.
  double elements = 0;
  for (size_t k = 0; k < node.op.outputs.size(); ++k) elements += ElementsOf(node.output(k));
  return elements;
}

// The products that it sums, the elements that its windows visit, or the scores that a detector ranks.
double TapsOf(const Operands& node) {
  const double outputs = ElementsOf(node.output()), weights = ElementsOf(node.input(1));
  if (node.Is("CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED")) return outputs * weights / ExtentOf(node.output(), -1);
  if (node.Is("TRANSPOSE_CONV")) return ElementsOf(node.input(2)) * weights / ExtentOf(node.input(2), -1);
  if (node.Is("BATCH_MATMUL")) return outputs * ExtentOf(node.input(0), node.op.options.Flag("adj_x") ? -2 : -1);
  if (node.Is(tflite::kDetectionOperator)) return ElementsOf(node.input(1));
  if (node.Is("SVDF")) return ExtentOf(node.input(0), 0) * (weights + ElementsOf(node.input(2)));
  if (node.Is("AVERAGE_POOL_2D MAX_POOL_2D")) {
    const auto window = [&](const char* key, int axis) {
      return std::clamp(static_cast<double>(node.op.options.Int(key)), 1.0, ExtentOf(node.input(0), axis));
    };
    return outputs * window("filter_height", 1) * window("filter_width", 2);
  }
  if (node.Is("UNIDIRECTIONAL_SEQUENCE_LSTM"))
    return 4 * outputs * (ExtentOf(node.input(0), -1) + ExtentOf(node.output(), -1));
  return 0;
}

// The M85's is that of published results on silicon. The M55's follows from it by the two cores' CoreMark scores. 0 for
// any other core, whose instructions are not those that were counted.
double CyclesPerInstruction(const Cpu& cpu) {
  if (cpu.core == "cortex-m85") return 0.9;
  return cpu.core == "cortex-m55" ? 1.3 : 0;
}

std::optional<double> KernelSeconds(const Operands& node, const Cpu& cpu) {
  const KernelRate* const rate = FindKernelRate(node.op.name(), FormOf(node));
  if (rate == nullptr || CyclesPerInstruction(cpu) == 0 || !RefusedFormOf(node).empty()) return std::nullopt;
  const double instructions = rate->fixed + rate->per_element * ElementsOf(node) + rate->per_tap * TapsOf(node);
  return instructions * CyclesPerInstruction(cpu) / cpu.clock_hz;
}

}  // namespace

CpuTime CpuTimeOf(const tflite::Model& model, const Cpu& cpu) {
  CpuTime time;
  for (const tflite::Subgraph& subgraph : model.subgraphs) {
    std::vector<std::optional<double>>& seconds = time.operators.emplace_back();
    for (const tflite::Operator& op : subgraph.operators) {
      if (!op.runs_on_npu()) seconds.push_back(KernelSeconds({subgraph, op}, cpu));
    }
  }
  for (const std::optional<double>& seconds : time.operators.at(0)) {
    time.seconds += seconds.value_or(0);
    time.untimed_operators += seconds ? 0 : 1;
  }
  return time;
}

}  // namespace carina
