#include "core/formats/firmware/kernels.h"

#include <algorithm>
#include <set>

#include "core/config/spelling.h"
#include "core/formats/firmware/kernel_forms.h"

namespace carina {
namespace {

// The names after "Add" in TFLite Micro's micro_mutable_op_resolver.h. Each is its operator's type, but for case and
// underscores.
// clang-format off
constexpr std::string_view kBuiltinKernels[] = {
    "Abs", "Add", "AddN", "ArgMax", "ArgMin", "AssignVariable", "AveragePool2D", "BatchMatMul", "BatchToSpaceNd",
    "BroadcastArgs", "BroadcastTo", "CallOnce", "Cast", "Ceil", "Concatenation", "Conv2D", "Cos", "CumSum",
    "DepthToSpace", "DepthwiseConv2D", "Dequantize", "Div", "DynamicUpdateSlice", "Elu", "EmbeddingLookup", "Equal",
    "Exp", "ExpandDims", "Fill", "Floor", "FloorDiv", "FloorMod", "FullyConnected", "Gather", "GatherNd", "Greater",
    "GreaterEqual", "HardSwish", "If", "L2Normalization", "L2Pool2D", "LeakyRelu", "Less", "LessEqual", "Log",
    "LogSoftmax", "LogicalAnd", "LogicalNot", "LogicalOr", "Logistic", "MaxPool2D", "Maximum", "Mean", "Minimum",
    "MirrorPad", "Mul", "Neg", "NotEqual", "Pack", "Pad", "PadV2", "Prelu", "Quantize", "ReadVariable", "ReduceAll",
    "ReduceMax", "ReduceMin", "Relu", "Relu6", "Reshape", "ResizeBilinear", "ResizeNearestNeighbor", "ReverseV2",
    "Round", "Rsqrt", "SelectV2", "Shape", "Sin", "Slice", "Softmax", "SpaceToBatchNd", "SpaceToDepth", "Split",
    "SplitV", "Sqrt", "Square", "SquaredDifference", "Squeeze", "StridedSlice", "Sub", "Sum", "Svdf", "Tanh",
    "Transpose", "TransposeConv", "UnidirectionalSequenceLSTM", "Unpack", "VarHandle", "While", "ZerosLike",
};
// clang-format on

// By custom code.
constexpr std::pair<std::string_view, std::string_view> kCustomKernels[] = {
    {"CIRCULAR_BUFFER", "CircularBuffer"},
    {"TFLM_DECODE", "Decode"},
    {"SignalDelay", "Delay"},
    {"TFLite_Detection_PostProcess", "DetectionPostprocess"},
    {"SignalEnergy", "Energy"},
    {"ethos-u", "EthosU"},
    {"SignalFftAutoScale", "FftAutoScale"},
    {"SignalFilterBank", "FilterBank"},
    {"SignalFilterBankLog", "FilterBankLog"},
    {"SignalFilterBankSquareRoot", "FilterBankSquareRoot"},
    {"SignalFilterBankSpectralSubtraction", "FilterBankSpectralSubtraction"},
    {"SignalFramer", "Framer"},
    {"SignalIrfft", "Irfft"},
    {"SignalOverlapAdd", "OverlapAdd"},
    {"SignalPCAN", "PCAN"},
    {"SignalRfft", "Rfft"},
    {"SignalStacker", "Stacker"},
    {"SignalWindow", "Window"},
};

// Empty if there is none.
std::string_view KernelOf(const tflite::Operator& op) {
  for (const auto& [code, kernel] : kCustomKernels) {
    if (op.type == "CUSTOM" && op.custom_code == code) return kernel;
  }
  std::string type = op.type;
  std::erase(type, '_');
  const auto* found =
      std::ranges::find_if(kBuiltinKernels, [&](std::string_view name) { return SameName(name, type); });
  return found == std::end(kBuiltinKernels) ? "" : *found;
}

}  // namespace

Kernels KernelsOf(const tflite::Model& model) {
  std::set<std::string> calls, missing, unknown;
  for (const tflite::Subgraph& subgraph : model.subgraphs) {
    for (const tflite::Operator& op : subgraph.operators) {
      const std::string kernel(KernelOf(op));
      if (kernel.empty()) {
        unknown.insert(op.name());
        continue;
      }
      calls.insert("Add" + kernel);
      if (const std::string form = RefusedFormOf({subgraph, op}); !form.empty())
        missing.insert(op.name() + " with " + form);
    }
  }
  missing.insert(unknown.begin(), unknown.end());
  return {{calls.begin(), calls.end()}, {missing.begin(), missing.end()}, static_cast<int>(unknown.size())};
}

}  // namespace carina
