#include "core/formats/firmware/kernel_forms.h"

#include <fmt/format.h>

#include <algorithm>
#include <initializer_list>

namespace carina {
namespace {

using tflite::ElementType;
using enum tflite::ElementType;

constexpr uint32_t SetOf(std::initializer_list<ElementType> types) {
  uint32_t set = 0;
  for (const ElementType type : types) set |= 1U << static_cast<int>(type);
  return set;
}

bool Holds(uint32_t set, ElementType type) {
  const auto bit = static_cast<uint8_t>(type);
  return bit < 32 && (set >> bit & 1U) != 0;
}

constexpr uint32_t kUsualTypes = SetOf({kFloat32, kInt8, kInt16});

struct TypeRow {
  uint32_t types;
  std::string_view operators;
};

// The types of data that each kernel takes. One that is not here takes any.
constexpr TypeRow kDataTypes[] = {
    {kUsualTypes,
     "CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED TRANSPOSE_CONV BATCH_MATMUL AVERAGE_POOL_2D MAX_POOL_2D MEAN SUM "
     "SOFTMAX LOGISTIC TANH RELU RELU6 LEAKY_RELU PRELU ABS RSQRT TRANSPOSE RESIZE_NEAREST_NEIGHBOR EXPAND_DIMS "
     "SELECT_V2 UNIDIRECTIONAL_SEQUENCE_LSTM"},
    {kUsualTypes | SetOf({kInt32}),
     "ADD SUB MUL SQUARED_DIFFERENCE PAD PADV2 SPLIT SPLIT_V UNPACK DYNAMIC_UPDATE_SLICE"},
    {kUsualTypes | SetOf({kInt32, kBool}), "SLICE STRIDED_SLICE"},
    {kUsualTypes | SetOf({kInt32, kInt64}), "MAXIMUM MINIMUM PACK GREATER"},
    {kUsualTypes | SetOf({kInt32, kInt64, kBool}), "CONCATENATION"},
    {kUsualTypes | SetOf({kInt32, kInt64, kBool, kUint8}), "REVERSE_V2"},
    {kUsualTypes | SetOf({kInt32, kUint32, kBool}), "CAST"},
    {kUsualTypes | SetOf({kInt32, kUint8}), "QUANTIZE"},
    {SetOf({kInt8, kInt16, kUint8}), "DEQUANTIZE"},
    {SetOf({kFloat32, kInt8, kInt32}), "DIV FILL"},
    {SetOf({kFloat32, kInt8, kInt32, kInt64}), "ZEROS_LIKE LESS LESS_EQUAL GREATER_EQUAL"},
    {SetOf({kFloat32, kInt8, kInt32, kInt64, kBool}), "EQUAL NOT_EQUAL"},
    {SetOf({kFloat32, kInt8}),
     "ADD_N ARG_MAX ARG_MIN BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND DEPTH_TO_SPACE SPACE_TO_DEPTH CUMSUM ELU "
     "EMBEDDING_LOOKUP GATHER GATHER_ND HARD_SWISH L2_NORMALIZATION LOG_SOFTMAX MIRROR_PAD REDUCE_MAX REDUCE_MIN "
     "RESIZE_BILINEAR SVDF"},
    {SetOf({kFloat32}), "CEIL FLOOR ROUND FLOOR_DIV FLOOR_MOD SIN COS EXP LOG SQRT SQUARE NEG L2_POOL_2D"},
    {SetOf({kBool}), "LOGICAL_AND LOGICAL_OR LOGICAL_NOT REDUCE_ALL"},
};

const tflite::Tensor& DataOf(const Operands& node) {
  if (node.Is("TRANSPOSE_CONV")) return node.input(2);
  return node.input(node.Is("SPLIT SELECT_V2 FILL EMBEDDING_LOOKUP") ? 1 : 0);
}

bool Converts(const Operands& node) {
  const ElementType from = node.input(0).type, to = node.output().type;
  if (node.Is("CAST")) return Holds(kUsualTypes | SetOf({kInt32, kUint32}), to);
  if (from == kUint8 || to == kUint8) return from == kInt8 || to == kInt8;
  return to == kInt8 || to == kInt16 || (to == kInt32 && (from == kInt8 || from == kInt16));
}

std::string RefusedLayerForm(const Operands& node) {
  const bool is_lstm = node.Is("UNIDIRECTIONAL_SEQUENCE_LSTM");
  const tflite::Tensor& weights = node.input(is_lstm ? 2 : 1);
  if (DataOf(node).type == kFloat32 && weights.type != kFloat32)
    return fmt::format("float32 data and {} weights", NameOf(weights.type));
  if (node.Is("FULLY_CONNECTED") && weights.type != kFloat32 && weights.zero_point() != 0)
    return fmt::format("{} weights that have a zero point", NameOf(weights.type));
  if (node.Is("BATCH_MATMUL") && node.output().type != weights.type)
    return fmt::format("{} weights and {} results", NameOf(weights.type), NameOf(node.output().type));
  if (node.Is("DEPTHWISE_CONV_2D") && node.input(0).type == kInt8 && !node.has_input(2)) return "no bias";
  if (!is_lstm) return "";
  if (!node.has_input(1)) return "no input gate";
  // Inputs 9 to 11 are peepholes, 16 and 17 the projection, and 20 to 23 the coefficients of layer normalisation.
  const auto is_given = [&](int input) { return node.has_input(input); };
  if (std::ranges::any_of(std::initializer_list<int>{9, 10, 11, 16, 17, 20, 21, 22, 23}, is_given))
    return "peepholes, a projection or layer normalisation";
  return "";
}

}  // namespace

std::string RefusedFormOf(const Operands& node) {
  for (size_t output = 0; output < node.op.outputs.size(); ++output) {
    // It takes the shape [0] for that of a scalar.
    const tflite::Tensor& result = node.output(output);
    if (result.elements() == 0 && result.rank() > 1) return "an empty result";
  }
  const tflite::Tensor& data = DataOf(node);
  const auto* row = std::ranges::find_if(kDataTypes, [&](const TypeRow& each) { return node.Is(each.operators); });
  if (row == std::end(kDataTypes)) return "";
  if (!Holds(row->types, data.type)) return fmt::format("{} data", NameOf(data.type));

  if (node.Is(
          "CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED TRANSPOSE_CONV BATCH_MATMUL SVDF UNIDIRECTIONAL_SEQUENCE_LSTM"))
    return RefusedLayerForm(node);
  if (node.Is("QUANTIZE CAST") && !Converts(node))
    return fmt::format("{} data and {} results", NameOf(data.type), NameOf(node.output().type));
  if (node.Is("ARG_MAX ARG_MIN") && node.output().type != kInt32)
    return fmt::format("{} results", NameOf(node.output().type));
  if (node.Is("PAD PADV2 GATHER GATHER_ND") && node.input(1).type != kInt32)
    return fmt::format("{} {}", NameOf(node.input(1).type), node.Is("PAD PADV2") ? "amounts" : "indices");
  if (node.Is("ADD SUB DIV") && data.type == kInt32 && data.is_quantized()) return "int32 data that has a scale";
  if (node.Is("STRIDED_SLICE") && (node.op.options.Flag("ellipsis_mask") || node.op.options.Flag("new_axis_mask")))
    return "an ellipsis or a new axis";
  if (node.Is("FILL") && !node.input(0).is_constant()) return "a computed shape";
  if (node.Is("TRANSPOSE") && data.rank() > 5) return "a rank above 5";
  return "";
}

}  // namespace carina
