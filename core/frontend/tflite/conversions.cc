// QUANTIZE and CAST.

#include "core/base/math.h"
#include "core/frontend/common/layers.h"
#include "core/frontend/common/quantization.h"
#include "core/frontend/tflite/float_islands.h"
#include "core/frontend/tflite/node.h"

namespace carina {
namespace {

using tflite::ElementType;

void ImportQuantize(Node& node) {
  if (IsFloatData(node.In(0).type)) return node.Set(QuantizedIsland(node));
  const ValueId input =
      node.Value(0, {ElementType::kInt8, ElementType::kUint8, ElementType::kInt16, ElementType::kInt32});
  const tflite::Tensor &from = node.In(0), &to = node.Out();
  if (from.quantization.scales.size() != 1 || to.quantization.scales.size() != 1 || BitsOf(to.type) > 32 ||
      Saturate(from.zero_point(), DataType::kInt16) != from.zero_point() ||
      Saturate(to.zero_point(), DataType::kInt16) != to.zero_point()) {
    throw Unsupported("its input or its result lacks a single scale and a 16-bit zero point");
  }
  node.Set(node.builder().Rescaled(input, from.zero_point(), node.OutType().element,
                                   node.Requantization(ScaleOf(double{from.scale()} / to.scale()), node.rounding())));
}

void ImportCast(Node& node) {
  const ValueId input = node.Value(0);
  if (node.Out().type == ElementType::kBool) {
    return node.Set(Expr(Elementwise::Kind::kNotEqual, input, 0).As(DataType::kInt8));
  }
  node.Set(Converted(node.builder(), input, node.OutType().element));
}

}  // namespace

std::span<const TfliteImporter> ConversionImporters() {
  static constexpr TfliteImporter kImporters[] = {
      {"QUANTIZE", ImportQuantize,
       "between integer types; from float32 that is an elementwise function of one 8- or 16-bit tensor"},
      {"CAST", ImportCast, "between bool and integer types"},
  };
  return kImporters;
}

}  // namespace carina
