// TOSA's elementwise operators. Where int32 arithmetic only spells an operation on narrow data, it becomes that one.

#include <algorithm>

#include "core/base/math.h"
#include "core/frontend/common/layers.h"
#include "core/frontend/common/quantization.h"
#include "core/frontend/tosa/node.h"

namespace carina {
namespace {

// Both inputs as the narrow data that they were widened from, if both were.
std::optional<std::pair<Operand, Operand>> NarrowPair(const TosaNode& node) {
  const GraphBuilder& builder = node.builder();
  std::optional<Operand> a = NarrowOperand(builder.graph(), node.Value(0)),
                         b = NarrowOperand(builder.graph(), node.Value(1));
  if (!a || !b || builder.element(a->value) != builder.element(b->value)) return std::nullopt;
  // Headroom changes nothing up to a shift of 31 less itself, and the NPU wants one value for both operands.
  const int headroom_bits = std::max(a->headroom_bits, b->headroom_bits);
  for (Operand* operand : {&*a, &*b}) {
    if (operand->scale.shift <= 31 - headroom_bits) operand->headroom_bits = headroom_bits;
  }
  return std::pair{*a, *b};
}

void ExpectPair(const TosaNode& node) {
  node.ExpectBroadcast(2);
  node.Value(1, {node.In(0).type});
}

template <Elementwise::Kind kOperation>
void ImportPlain(const TosaNode& node) {
  ExpectPair(node);
  node.Expect(!Elementwise{kOperation}.drops_bits() || node.Out().type == node.In(0).type,
              "its result has another type");
  node.Set(Expr{kOperation, node.Value(0), node.Value(1)}.As(GraphTypeOf(node.Out()).element));
}

template <Elementwise::Kind kOperation>
void ImportWidened(const TosaNode& node) {
  ExpectPair(node);
  const auto narrow = NarrowPair(node);
  if (!narrow) return ImportPlain<kOperation>(node);
  node.SetRescaled([&](Requant requant, DataType type) {
    return node.builder().Binary(kOperation, narrow->first, narrow->second, type, std::move(requant));
  });
}

// The largest magnitude that a value can have, as far as its producer shows.
double MagnitudeOf(const GraphBuilder& b, ValueId value) {
  if (const std::optional<Tensor> data = b.constant(value)) {
    const auto [low, high] = std::ranges::minmax(data->Values());
    return static_cast<double>(std::max(-low, high));
  }
  const Operand operand = NarrowOperand(b.graph(), value).value_or(Operand{value});
  const DataType type = b.element(operand.value);
  const int64_t largest = std::max(MaxOf(type) - operand.zero_point, operand.zero_point - MinOf(type));
  return static_cast<double>(ApplyScale(largest, operand.scale, Rounding::kDouble, operand.headroom_bits));
}

// The low 32 bits of a product, from 16-bit halves, since what the NPU does on overflow is unknown.
Expr WrappingProduct(const Expr& a, const Expr& b) {
  const auto low = [](const Expr& v) { return Copy(v << 16).Shifted(16); };
  const auto high = [](const Expr& v) { return Copy(v).Shifted(16); };
  const Expr a_low = low(a), b_low = low(b), product = a_low * b_low;
  const Expr carry = (product - Pow2(15)).Shifted(16);
  return ((low(high(a) * b_low) + a_low * high(b) + carry) << 16) + (product - carry * Pow2(16));
}

void ImportProductOfTwo(const TosaNode& node) {
  GraphBuilder& builder = node.builder();
  ExpectPair(node);
  const int64_t shift = node.Ints(2, "shift", 1)[0];
  node.Expect(shift >= 0 && shift <= 63 && node.Out().type == tosa::Type::kInt32,
              "it needs a shift of 0 to 63 and an int32 result");
  Operand a{node.Value(0)}, b{node.Value(1)};
  if (shift > 0) return node.Set((Expr(a) * b).Shifted(static_cast<int>(shift)).As(DataType::kInt32));
  if (MagnitudeOf(builder, a.value) * MagnitudeOf(builder, b.value) > INT32_MAX) {
    node.Value(0, {tosa::Type::kInt32});
    return node.Set(WrappingProduct(a, b));
  }
  if (const auto narrow = NarrowPair(node); narrow && narrow->first.scale.is_unit() && narrow->second.scale.is_unit()) {
    a = {narrow->first.value, narrow->first.zero_point};
    b = {narrow->second.value, narrow->second.zero_point};
  }
  if (builder.element(a.value) == DataType::kInt32) return node.Set(Expr(a) * b);
  node.SetRescaled([&](Requant requant, DataType type) {
    return builder.Binary(Elementwise::Kind::kMul, a, b, type, std::move(requant));
  });
}

void ImportMagnitude(const TosaNode& node) {
  GraphBuilder& b = node.builder();
  const ValueId input = node.Value(0, {tosa::Type::kInt32});
  const std::optional<Operand> narrow = NarrowOperand(b.graph(), input);
  node.Expect(node.Out().shape == node.In(0).shape, "its result has another shape");
  if (!narrow || !narrow->scale.is_unit()) return node.Set(Expr(Elementwise::Kind::kAbs, input));
  node.SetRescaled([&](Requant requant, DataType type) {
    return b.Unary(Elementwise::Kind::kAbs, {narrow->value, narrow->zero_point}, type, std::move(requant));
  });
}

void ImportArithmeticShift(const TosaNode& node) {
  ExpectPair(node);
  node.Set(Expr{Elementwise::Kind::kShiftRight, node.Value(0), node.Value(1)}.Scaled(
      {}, node.attributes().round ? Rounding::kNatural : Rounding::kFloor));
}

// All bits of a value are flipped by subtracting it from `kOnes`.
template <int kOnes>
void ImportNot(const TosaNode& node) {
  node.Set(kOnes - Expr(node.Value(0)));
}

void ImportClz(const TosaNode& node) { node.Set(LeadingZeros(node.Value(0, {tosa::Type::kInt32}))); }

void ImportNegate(const TosaNode& node) {
  const ValueId input = node.Value(0);
  node.Expect(node.In(1).type == node.In(0).type, "its zero point has the wrong type");
  node.Set((node.ZeroPoint(1, node.In(0)) - Expr(input)).Offset(node.ZeroPoint(2, node.Out())));
}

void ImportChoice(const TosaNode& node) {
  node.ExpectBroadcast(3);
  const ValueId condition = node.Value(0, {tosa::Type::kBool}), if_true = node.Value(1);
  node.Set(Selected(node.builder(), condition, if_true, node.Value(2, {node.In(1).type})));
}

void ImportClamp(const TosaNode& node) {
  const ValueId input = node.Value(0, {tosa::Type::kInt8, tosa::Type::kInt16});
  const TensorType scalar{node.builder().element(input), {}};
  const auto bound = [&](ByteView bytes) {
    node.Expect(std::ssize(bytes) >= scalar.size_bytes(), "a bound is missing");
    return Tensor::Borrow(scalar, bytes.first(scalar.size_bytes()))[0];
  };
  const int64_t low = bound(node.attributes().min_val), high = bound(node.attributes().max_val);
  node.Expect(low <= high, "its bounds {} and {} are in the wrong order", low, high);
  node.Set(low == MinOf(scalar.element) && high == MaxOf(scalar.element) ? Expr(input)
                                                                         : Copy(input).Clamped(low, high));
}

void ImportTable(const TosaNode& node) {
  GraphBuilder& b = node.builder();
  const ValueId input = node.Value(0, {tosa::Type::kInt8, tosa::Type::kInt16});
  node.Value(1, {node.In(0).type});
  const bool is_direct = node.In(0).type == tosa::Type::kInt8;
  const std::vector<int64_t> entries = node.Ints(1, "table", is_direct ? 256 : 513);
  const Table table{is_direct ? Table::Kind::kDirect : Table::Kind::kInterpolated,
                    b.element(input),
                    {entries.begin(), entries.end()}};
  if (is_direct) return node.Set(Copy(input).Through(table));
  node.Expect(node.Out().type == tosa::Type::kInt32 && node.Out().shape == node.In(0).shape,
              "its result must be int32, of its input's shape");
  if (!SlopesFit(table)) throw Unsupported("neighbouring entries of its table differ by more than 16 bits");
  node.SetRescaled([&](const Requant& requant, DataType type) {
    // Dividing by 128 is what a table with an int16 result does.
    const Scale scale = requant.scales[0];
    if (type == DataType::kInt16 &&
        requant == Scaling(scale, scale.shift <= 31 ? requant.rounding : Rounding::kNatural) && scale.shift >= 7 &&
        scale.multiplier == Pow2(scale.shift - 7)) {
      return Copy(input).Through(table).Emit(b);
    }
    const ValueId fine = Copy(input).As(DataType::kInt32).Through(table).Emit(b);
    return type == DataType::kInt32 && requant == Requant{} ? fine : b.Rescaled(fine, 0, type, requant);
  });
}

void ImportRescale(const TosaNode& node) {
  using enum tosa::Type;
  GraphBuilder& b = node.builder();
  ValueId input = node.Value(0, {kInt8, kInt16, kInt32, kInt48});
  int64_t zero_point = node.ZeroPoint(3, node.In(0));
  if (node.attributes().input_unsigned) {
    node.Value(0, {kInt8, kInt16});
    input = b.Bitcast(input, {node.In(0).type == kInt8 ? DataType::kUint8 : DataType::kUint16, node.In(0).shape});
    zero_point &= MaxOf(b.element(input));
  }
  node.ApplyRescale(
      [&](Requant requant, DataType type) { return b.Rescaled(input, zero_point, type, std::move(requant)); });
}

void ImportConversion(const TosaNode& node) {
  const ValueId input = node.Value(0);
  if (node.Out().type == tosa::Type::kBool)
    return node.Set(Expr(Elementwise::Kind::kNotEqual, input, 0).As(DataType::kInt8));
  node.Set(Converted(node.builder(), input, GraphTypeOf(node.Out()).element));
}

}  // namespace

std::span<const TosaImporter> TosaElementwiseImporters() {
  using enum Elementwise::Kind;
  static constexpr std::string_view kFuses = "fuses with the RESCALEs around it";
  static constexpr TosaImporter kImporters[] = {
      {"ADD", ImportWidened<kAdd>, kFuses},
      {"SUB", ImportWidened<kSub>, kFuses},
      {"MAXIMUM", ImportWidened<kMax>, kFuses},
      {"MINIMUM", ImportWidened<kMin>, kFuses},
      {"EQUAL", ImportWidened<kEqual>, kFuses},
      {"GREATER", ImportWidened<kGreater>, kFuses},
      {"GREATER_EQUAL", ImportWidened<kGreaterEqual>, kFuses},
      {"MUL", ImportProductOfTwo, "fuses with the RESCALEs around it; slow if it has no shift and can overflow"},
      {"ABS", ImportMagnitude, kFuses},
      {"INTDIV", ImportPlain<kDiv>, ""},
      {"ARITHMETIC_RIGHT_SHIFT", ImportArithmeticShift, ""},
      {"LOGICAL_LEFT_SHIFT", ImportPlain<kShiftLeft>, ""},
      {"LOGICAL_RIGHT_SHIFT", ImportPlain<kShiftRightLogical>, ""},
      {"BITWISE_AND", ImportPlain<kAnd>, ""},
      {"BITWISE_OR", ImportPlain<kOr>, ""},
      {"BITWISE_XOR", ImportPlain<kXor>, ""},
      {"BITWISE_NOT", ImportNot<-1>, ""},
      {"LOGICAL_AND", ImportPlain<kMin>, ""},
      {"LOGICAL_OR", ImportPlain<kMax>, ""},
      {"LOGICAL_XOR", ImportPlain<kNotEqual>, ""},
      {"LOGICAL_NOT", ImportNot<1>, ""},
      {"CLZ", ImportClz, ""},
      {"NEGATE", ImportNegate, ""},
      {"SELECT", ImportChoice, ""},
      {"CLAMP", ImportClamp, "fuses with the operator before it"},
      {"TABLE", ImportTable, "int8 and int16; a constant table"},
      {"RESCALE", ImportRescale, "constant scales; every rounding mode; unsigned data"},
      {"CAST", ImportConversion, "between bool and integer types"},
  };
  return kImporters;
}

}  // namespace carina
