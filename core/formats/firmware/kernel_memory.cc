// The figures are sizes of TFLite Micro's structures, as docs/hardware/runtime.md lists them.

#include "core/formats/firmware/kernel_memory.h"

#include <algorithm>
#include <span>

#include "core/base/math.h"

namespace carina {
namespace {

using tflite::ElementType;

struct SizeRow {
  int64_t bytes;
  std::string_view operators;
};

constexpr SizeRow kOptionBytes[] = {
    {4,
     "ADD SUB MUL DIV ARG_MAX ARG_MIN MEAN SUM REDUCE_ALL REDUCE_MAX REDUCE_MIN RESIZE_BILINEAR "
     "RESIZE_NEAREST_NEIGHBOR CAST SHAPE SPLIT SPLIT_V SOFTMAX LEAKY_RELU MIRROR_PAD L2_NORMALIZATION BATCH_MATMUL "
     "DEPTH_TO_SPACE SPACE_TO_DEPTH CUMSUM CALL_ONCE"},
    {8, "FULLY_CONNECTED CONCATENATION GATHER PACK UNPACK SVDF IF WHILE VAR_HANDLE"},
    {16, "TRANSPOSE_CONV UNIDIRECTIONAL_SEQUENCE_LSTM"},
    {24, "STRIDED_SLICE"},
    {28, "CONV_2D DEPTHWISE_CONV_2D"},
    {36, "RESHAPE SQUEEZE"},
    {40, "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D"},
};

constexpr SizeRow kDataBytes[] = {
    {16,
     "ethos-u LOGISTIC TANH RELU6 SELECT_V2 L2_NORMALIZATION SPACE_TO_BATCH_ND IF WHILE CALL_ONCE VAR_HANDLE "
     "EMBEDDING_LOOKUP CIRCULAR_BUFFER SignalWindow SignalEnergy SignalPCAN SignalFilterBankLog"},
    {32,
     "QUANTIZE DEQUANTIZE AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D CONCATENATION EQUAL NOT_EQUAL GREATER GREATER_EQUAL "
     "LESS LESS_EQUAL DIV ABS RSQRT RELU LEAKY_RELU PRELU HARD_SWISH LOG_SOFTMAX MIRROR_PAD GATHER GATHER_ND "
     "DEPTH_TO_SPACE SPACE_TO_DEPTH SignalRfft SignalIrfft SignalDelay SignalFramer SignalOverlapAdd"},
    {48,
     "MUL MEAN SUM REDUCE_ALL REDUCE_MAX REDUCE_MIN SVDF FULLY_CONNECTED ADD_N CUMSUM SignalFilterBank "
     "SignalFilterBankSpectralSubtraction SignalStacker"},
    {64, "ADD SUB PAD PADV2 SOFTMAX CONV_2D DEPTHWISE_CONV_2D"},
    {80, "TRANSPOSE_CONV BATCH_MATMUL"},
    {96, "STRIDED_SLICE"},
    {112, "SQUARED_DIFFERENCE TFLite_Detection_PostProcess"},
    {256, "ELU"},
    {688, "UNIDIRECTIONAL_SEQUENCE_LSTM"},
};

// More than any arena holds, and little enough that sums of it do not overflow.
constexpr int64_t kAbsurdBytes = int64_t{1} << 36;

int64_t Times(int64_t a, int64_t b) { return a > 0 && b > kAbsurdBytes / a ? kAbsurdBytes : a * b; }

int64_t BytesIn(std::span<const SizeRow> table, const Operands& node) {
  const auto row = std::ranges::find_if(table, [&](const SizeRow& each) { return node.Is(each.operators); });
  return row == table.end() ? 0 : row->bytes;
}

// A negative axis counts from the end. 1 if there is no such axis.
int64_t SizeAlong(const tflite::Tensor& tensor, int axis) {
  const int index = axis < 0 ? axis + tensor.rank() : axis;
  return index >= 0 && index < tensor.rank() ? std::max<int64_t>(tensor.shape[index], 1) : 1;
}

// An integer among a custom operator's options, or 0.
int64_t CustomCount(const Operands& node, const char* name) {
  return std::clamp<int64_t>(node.op.CustomInt(name).value_or(0), 0, INT32_MAX);
}

// A multiplier and a shift for each channel.
int64_t ChannelScalingBytes(int64_t channels) { return 2 * ArenaAligned(4 * channels); }

int64_t TransposedCopyBytes(const tflite::Tensor& operand) {
  return 16 + ArenaAligned(4 + 4 * operand.rank()) + ArenaAligned(operand.size_bytes());
}

// The data that grows with a builtin operator's tensors.
int64_t BuiltinStateBytes(const Operands& node) {
  if (node.Is("CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV")) return ChannelScalingBytes(SizeAlong(node.output(), -1));
  if (node.Is("FULLY_CONNECTED")) {
    const int64_t scales = std::ssize(node.input(1).quantization.scales);
    return scales > 1 ? ChannelScalingBytes(scales) : 0;
  }
  if (node.Is("BATCH_MATMUL")) {
    return (node.op.options.Flag("adj_x") ? TransposedCopyBytes(node.input(0)) : 0) +
           (node.op.options.Flag("adj_y") ? 0 : TransposedCopyBytes(node.input(1)));
  }
  constexpr int64_t kSoftmaxTableBytes = 2080, kResolvedShapeBytes = 32;
  if (node.Is("SOFTMAX") && node.input(0).type == ElementType::kInt16) return kSoftmaxTableBytes;
  if (node.Is("RESHAPE") && std::ranges::count(node.output().shape, -1) > 0) return kResolvedShapeBytes;
  return 0;
}

// A ring of 16-bit samples, each of which is stored twice.
int64_t RingBytes(int64_t capacity) { return ArenaAligned(24 + Times(4, capacity)); }

// Likewise for the operators of the signal library.
int64_t SignalStateBytes(const Operands& node) {
  const tflite::Tensor& input = node.input(0);
  const int64_t length = SizeAlong(input, -1), rows = input.elements() / length;
  const int64_t sample_bytes = BitsOf(input.type) / 8;
  const auto count = [&](const char* name) { return CustomCount(node, name); };
  // Each row has its state, and two tables point to those.
  const auto rings = [&](int64_t capacity) { return 2 * ArenaAligned(4 * rows) + Times(rows, RingBytes(capacity)); };
  if (node.Is("SignalFilterBank")) return ArenaAligned(8 * count("num_channels") + 8);
  if (node.Is("SignalFilterBankSpectralSubtraction")) return ArenaAligned(4 * count("num_channels"));
  if (node.Is("SignalRfft SignalIrfft")) return ArenaAligned(280 + 5 * sample_bytes * count("fft_length") / 2);
  if (node.Is("SignalDelay")) return rings(length + count("delay_length"));
  if (node.Is("SignalFramer")) return rings(RoundUp(count("frame_size"), std::max<int64_t>(count("frame_step"), 1)));
  if (node.Is("SignalStacker")) {
    return RingBytes(Times(count("num_channels"), count("stacker_left_context") + count("stacker_right_context") + 1));
  }
  if (node.Is("SignalOverlapAdd")) {
    const int64_t signals = rows / SizeAlong(input, -2);
    return ArenaAligned(4 * signals) + signals * ArenaAligned(length * sample_bytes);
  }
  return 0;
}

std::vector<int64_t> DetectionBuffers(const Operands& node) {
  const int64_t boxes = SizeAlong(node.input(0), 1), scores = SizeAlong(node.input(1), 2);
  const int64_t kept = CustomCount(node, "max_detections"), classes = CustomCount(node, "num_classes");
  std::vector<int64_t> buffers = {
      1, 16, 4 * scores, 4, 4, 4 * kept, 4 * kept, 4, 4 * kept, 4 * std::max(classes, kept), 4 * std::min(boxes, kept)};
  for (int64_t& bytes : buffers) bytes = Times(bytes, boxes);
  return buffers;
}

std::vector<int64_t> BuffersOf(const Operands& node) {
  const tflite::Tensor& input = node.input(0);
  const bool is_float = input.type == ElementType::kFloat32;
  const int64_t index_bytes = 4 * int64_t{input.rank()}, sum_bytes = 4 * node.output().elements();
  if (node.op.runs_on_npu()) {
    const int64_t tensors = std::ssize(node.op.inputs) + std::ssize(node.op.outputs);
    return {8 * tensors, 4 * tensors};  // Their addresses and their sizes.
  }
  if (node.Is("MEAN SUM") && !is_float) return {sum_bytes, index_bytes, 4 * node.input(1).elements()};
  if (node.Is("MEAN SUM REDUCE_ALL REDUCE_MAX REDUCE_MIN")) return {index_bytes, 4 * node.input(1).elements()};
  if (node.Is("CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED") && node.input(1).type == ElementType::kInt4)
    return {node.input(1).elements()};
  if (node.Is("TRANSPOSE_CONV") && node.output().type == ElementType::kInt8) return {sum_bytes};
  if (node.Is("TRANSPOSE_CONV") && node.output().type == ElementType::kInt16) {
    // An int16 bias is widened to 64 bits first.
    if (node.input(3).type == ElementType::kInt16) return {8 * node.input(3).elements(), 2 * sum_bytes};
    return {2 * sum_bytes};
  }
  if (node.Is("UNIDIRECTIONAL_SEQUENCE_LSTM")) {
    const int64_t cell_bytes = node.input(19).size_bytes();
    return {cell_bytes, cell_bytes, cell_bytes, cell_bytes};
  }
  if (node.Is("SVDF")) {
    const int64_t filter_bytes = Times(4 * SizeAlong(input, 0), SizeAlong(node.input(1), 0));
    return is_float ? std::vector{filter_bytes} : std::vector{filter_bytes, sum_bytes};
  }
  if (node.Is("MIRROR_PAD")) return {index_bytes, index_bytes};
  if (node.Is("ADD_N")) return {4 * std::ssize(node.op.inputs)};
  if (node.Is("SignalRfft")) return {CustomCount(node, "fft_length") * BitsOf(input.type) / 8};
  if (node.Is("TFLite_Detection_PostProcess")) return DetectionBuffers(node);
  return {};
}

}  // namespace

KernelMemory KernelMemoryOf(const Operands& node) {
  const int64_t state_bytes = node.op.type == "CUSTOM" ? SignalStateBytes(node) : BuiltinStateBytes(node);
  return {BytesIn(kOptionBytes, node) + BytesIn(kDataBytes, node) + state_bytes, BuffersOf(node)};
}

}  // namespace carina
