// Comparisons, and the operators on their results.

#include <algorithm>
#include <cmath>

#include "core/frontend/common/layers.h"
#include "core/frontend/common/quantization.h"
#include "core/frontend/tflite/node.h"

namespace carina {
namespace {

using tflite::ElementType;

// 8-bit values are compared in units of 1/256.
Operand ComparedOperand(const Node& node, int input) {
  constexpr int kHeadroomBits = 8;
  const Quantized x = node.QuantizedIn(input);
  // Larger scales would overflow, so both are divided by one power of two.
  constexpr int kMaxExponent = 14;
  const int excess = std::max(std::ilogb(std::max({node.In(0).scale(), node.In(1).scale(), 1.0F})) - kMaxExponent, 0);
  return {x.value, x.zero_point, ScaleOf(std::ldexp(x.scale, -excess), kHeadroomBits), kHeadroomBits};
}

// Whether the stored values compare as the scaled ones do.
bool ComparesAsStored(const Node& node) {
  const tflite::Tensor &a = node.In(0), &b = node.In(1);
  if ((a.type != ElementType::kInt8 && a.type != ElementType::kUint8) || (!a.is_quantized() && !b.is_quantized()))
    return true;
  if (a.quantization != b.quantization) return false;
  const Operand operand = ComparedOperand(node, 0);
  const auto scaled = [&](int64_t v) { return ApplyScale(v, operand.scale, Rounding::kDouble, operand.headroom_bits); };
  for (int64_t value = -255; value < 255; ++value) {
    if (scaled(value) == scaled(value + 1)) return false;
  }
  return true;
}

template <Elementwise::Kind kRelation, bool kSwapped = false>
void ImportComparison(Node& node) {
  node.ExpectBroadcast({0, 1});
  node.Value(1, {node.In(0).type});
  Operand a{node.Narrowed(0)}, b{node.Narrowed(1)};
  if (!ComparesAsStored(node)) {
    a = ComparedOperand(node, 0);
    b = ComparedOperand(node, 1);
  }
  if (kSwapped) std::swap(a, b);
  node.Set(node.builder().Binary(kRelation, a, b, DataType::kInt8));
}

template <Elementwise::Kind kOnNumbers>
void ImportConnective(Node& node) {
  node.ExpectBroadcast({0, 1});
  node.Set(Expr{kOnNumbers, node.Value(0, {ElementType::kBool}), node.Value(1, {ElementType::kBool})});
}

void ImportLogicalNot(Node& node) { node.Set(1 - Expr(node.Value(0, {ElementType::kBool}))); }

void ImportSelect(Node& node) {
  GraphBuilder& b = node.builder();
  ValueId condition = node.Value(0, {ElementType::kBool});
  const tflite::Tensor& chosen = node.In(1);
  if (node.op().type == "SELECT" && node.In(0).rank() == 1 && chosen.rank() > 1) {
    node.Expect(node.In(0).shape[0] == chosen.shape[0] && chosen.shape == node.In(2).shape, "its shapes differ");
    Shape along_first_axis(chosen.rank(), 1);
    along_first_axis[0] = chosen.shape[0];
    condition = b.Reshaped(condition, along_first_axis);
  } else {
    node.ExpectBroadcast({0, 1, 2});
  }
  const ValueId if_true = node.UpTo32Bits(1);
  node.Set(Selected(b, condition, if_true, node.Value(2, {chosen.type})));
}

}  // namespace

std::span<const TfliteImporter> LogicImporters() {
  using enum Elementwise::Kind;
  static constexpr std::string_view kAnyWidth = "bool, and 8, 16 and 32 bits";
  static constexpr std::string_view kCompared =
      "bool, and 8, 16 and 32 bits; int64 indices; float32 functions of 8- or 16-bit tensors";
  static constexpr TfliteImporter kImporters[] = {
      {"EQUAL", ImportComparison<kEqual>, kCompared},
      {"NOT_EQUAL", ImportComparison<kNotEqual>, kCompared},
      {"GREATER", ImportComparison<kGreater>, kCompared},
      {"GREATER_EQUAL", ImportComparison<kGreaterEqual>, kCompared},
      {"LESS", ImportComparison<kGreater, true>, kCompared},
      {"LESS_EQUAL", ImportComparison<kGreaterEqual, true>, kCompared},
      {"LOGICAL_AND", ImportConnective<kMin>, "bool"},
      {"LOGICAL_OR", ImportConnective<kMax>, "bool"},
      {"LOGICAL_NOT", ImportLogicalNot, "bool"},
      {"SELECT", ImportSelect, kAnyWidth},
      {"SELECT_V2", ImportSelect, kAnyWidth},
  };
  return kImporters;
}

}  // namespace carina
