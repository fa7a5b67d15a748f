// Shifts, comparisons, bitwise operations and division, from additions, multiplications, extremes and tables.

#include <algorithm>

#include "core/base/math.h"
#include "core/graph/legalise/rules.h"

namespace carina::legalise {
namespace {

// Arithmetic on int32 values. Operations on constants are folded afterwards.
struct Wide {
  Rewriter& graph;

  ValueId Of(const Operand& operand) const {
    return graph.element(operand.value) == kInt32 ? operand.value
                                                  : graph.Rescaled(operand.value, operand.zero_point, kInt32);
  }
  ValueId Of(int64_t value) const { return graph.Scalar(kInt32, value); }
  template <typename Second>
  ValueId operator()(Kind kind, ValueId a, Second b) const {
    return graph.Binary(kind, a, b, kInt32, {.rounding = Rounding::kNatural});
  }
  ValueId Negated(ValueId value) const { return (*this)(Kind::kSub, Of(0), value); }
};

ValueId RoundedShift(const Wide& wide, ValueId value, ValueId amount, Rounding rounding) {
  const ValueId shifts = wide(Kind::kMin, amount, 1);
  if (rounding == Rounding::kAwayFromZero) {
    // A negative tie goes down if it is made 1 less first.
    const ValueId least = wide.Negated(shifts);
    const ValueId nudge = wide(Kind::kMax, wide(Kind::kMin, value, 0), least);
    return wide(Kind::kShiftRight, wide(Kind::kAdd, value, nudge), amount);
  }
  // Taking a half off makes the rounding a floor. The negative part gains a half and loses 1 instead, so as not to
  // overflow.
  const ValueId half = wide(Kind::kShiftLeft, shifts, wide(Kind::kSub, amount, shifts));
  const ValueId positive = wide(Kind::kShiftRight, wide(Kind::kSub, wide(Kind::kMax, value, 0), half), amount);
  const ValueId negative = wide(Kind::kShiftRight, wide(Kind::kAdd, wide(Kind::kMin, value, 0), half), amount);
  return wide(Kind::kSub, wide(Kind::kAdd, positive, negative), shifts);
}

Result LegaliseShiftRight(Rewriter& graph, const Elementwise& op, const TensorType& type) {
  const Wide wide{graph};
  const Rounding rounding = op.requant.rounding;
  const bool has_logic = graph.features().has_logic;
  if (rounding == Rounding::kAwayFromZero || (rounding == Rounding::kFloor && !has_logic)) {
    Requant rest = op.requant;
    rest.rounding = Rounding::kNatural;
    const ValueId value = wide.Of(op.a);
    return Finished(graph, RoundedShift(wide, value, wide.Of(op.b.value()), rounding), rest, type.element);
  }
  if (has_logic || (graph.element(op.a.value) == kInt32 && graph.element(op.b.value().value) == kInt32))
    return std::nullopt;
  const ValueId value = wide.Of(op.a);
  return graph.Binary(op.kind, value, wide.Of(op.b.value()), type.element, op.requant);
}

// Narrow shifts that drop bits work on 32 and keep the low bytes.
Result LegaliseDroppingShift(Rewriter& graph, const Elementwise& op, const TensorType& type) {
  const Wide wide{graph};
  const DataType input = graph.element(op.a.value);
  const bool is_left = op.kind == Kind::kShiftLeft;
  if (input == kInt32 && graph.element(op.b.value().value) == kInt32 && (is_left || graph.features().has_logic))
    return std::nullopt;
  const ValueId value = wide.Of(op.a), amount = wide.Of(op.b.value());
  ValueId shifted{};
  if (is_left) {
    shifted = wide(Kind::kShiftLeft, value, amount);
  } else {
    // Taken as unsigned, a negative value is 2^width more. Shifted by less than the width, that stays whole.
    const int64_t width = 8 * SizeOf(input);
    const ValueId shifts = wide(Kind::kMin, amount, 1);
    const ValueId sign = wide(Kind::kMul, Negativity(graph, value), shifts);
    const ValueId excess = wide(Kind::kShiftLeft, sign, wide(Kind::kMin, wide(Kind::kSub, wide.Of(width), amount), 31));
    shifted = wide(Kind::kSub, graph.Binary(Kind::kShiftRight, value, amount, kInt32, {.rounding = Rounding::kFloor}),
                   excess);
  }
  return type.element == kInt32 ? shifted : graph.LowBytes(shifted, type.element);
}

// A difference that saturates keeps its sign, and a table tells the rest. An int32 difference may wrap instead, which
// keeps only whether it is 0.
ValueId CompareByDifference(Rewriter& graph, Elementwise op, const TensorType& type) {
  Kind kind = op.kind;
  if (graph.element(op.a.value) == kInt32 && (kind == Kind::kGreater || kind == Kind::kGreaterEqual)) {
    const Operand larger{graph.Binary(Kind::kMax, op.a, op.b.value(), kInt32)};
    (kind == Kind::kGreater ? op.a : op.b.value()) = larger;
    kind = kind == Kind::kGreater ? Kind::kNotEqual : Kind::kEqual;
  }
  const Table verdicts = TableOf(DataType::kInt8, [&](int64_t difference) {
    const bool holds[] = {difference == 0, difference != 0, difference > 0, difference >= 0};
    return ApplyRequant(holds[static_cast<int>(kind) - static_cast<int>(Kind::kEqual)] ? 1 : 0, op.requant, 0,
                        type.element);
  });
  return graph.Binary(Kind::kSub, op.a, op.b.value(), type.element, {.table = verdicts});
}

// Byte by byte: two nibbles make the index of a table.
ValueId BitwiseByNibbles(Rewriter& graph, const Elementwise& op, const TensorType& type) {
  constexpr DataType kByte = DataType::kUint8;
  const auto bytes = [&](ValueId value) {
    Shape shape = graph.shape(value);
    shape.push_back(SizeOf(type.element));
    return graph.Bitcast(value, {kByte, shape});
  };
  const ValueId a = bytes(op.a.value), b = bytes(op.b.value().value);
  std::vector<ValueId> nibbles;
  for (const int low_bit : {0, 4}) {
    const auto moved = [&](ValueId value, int to_bit) {
      return graph.Rescaled(value, 0, kByte,
                            {.table = TableOf(kByte, [&](int64_t byte) { return (byte >> low_bit & 15) << to_bit; })});
    };
    const Table combined = TableOf(kByte, [&](int64_t pair) {
      const int64_t x = pair >> 4, y = pair & 15;
      return (op.kind == Kind::kAnd ? x & y : op.kind == Kind::kOr ? x | y : x ^ y) << low_bit;
    });
    const ValueId upper = moved(a, 4);
    nibbles.push_back(graph.Binary(Kind::kAdd, upper, moved(b, 0), kByte, {.table = combined}));
  }
  return graph.Bitcast(graph.Binary(Kind::kAdd, nibbles[0], nibbles[1], kByte), type);
}

// value / magnitude, less than 1 off, and so that its product with the magnitude fits.
ValueId EstimatedQuotient(Rewriter& graph, ValueId value, int64_t magnitude) {
  const int shift = 29 + BitLength(magnitude);
  const int64_t reciprocal = ((Pow2(shift + 1) + magnitude / 2) / magnitude);
  const Scale scale = reciprocal < Pow2(31) ? Scale{reciprocal, shift + 1} : Scale{reciprocal / 2, shift};
  return graph.Rescaled(
      value, 0, kInt32,
      {.scales = {scale}, .rounding = Rounding::kNatural, .min = INT32_MIN / magnitude, .max = INT32_MAX / magnitude});
}

// A constant with a function of each divisor.
template <typename Function>
ValueId ForEachDivisor(Rewriter& graph, const Tensor& divisors, Function function) {
  std::vector<int64_t> values = divisors.Values();
  std::ranges::transform(values, values.begin(), function);
  return graph.Constant(divisors.type(), values);
}

// The same estimate where the divisors differ. The reciprocals have 31 bits of fraction, so a 1 has none.
ValueId EstimatedQuotient(Rewriter& graph, ValueId value, const Tensor& divisors) {
  const Wide wide{graph};
  const auto each = [&](auto function) {
    return ForEachDivisor(graph, divisors, [&](int64_t divisor) -> int64_t { return function(std::abs(divisor)); });
  };
  const ValueId reciprocals = each([](int64_t d) { return d == 1 ? 0 : (Pow2(31) + d / 2) / d; });
  ValueId quotient = graph.Binary(Kind::kMul, value, reciprocals, kInt32, Scaling({1, 31}, Rounding::kNatural));
  if (std::ranges::any_of(divisors.Values(), [](int64_t d) { return std::abs(d) == 1; }))
    quotient = wide(Kind::kAdd, quotient, wide(Kind::kMul, value, each([](int64_t d) { return d == 1 ? 1 : 0; })));
  quotient = wide(Kind::kMax, quotient, each([](int64_t d) { return INT32_MIN / d; }));
  return wide(Kind::kMin, quotient, each([](int64_t d) { return INT32_MAX / d; }));
}

// A multiplication gives a quotient less than 1 off, and the remainder's sign corrects it.
ValueId DivideByConstants(Rewriter& graph, ValueId value, const Tensor& divisors) {
  const Wide wide{graph};
  ValueId quotient = divisors.type().rank() == 0 && std::abs(divisors[0]) < Pow2(30)
                         ? EstimatedQuotient(graph, value, std::abs(divisors[0]))
                         : EstimatedQuotient(graph, value, divisors);
  const ValueId magnitudes = ForEachDivisor(graph, divisors, [](int64_t d) { return std::abs(d); });
  const ValueId remainder = wide(Kind::kSub, value, wide(Kind::kMul, quotient, magnitudes));
  const ValueId highest = wide.Negated(Negativity(graph, value));
  const ValueId correction = wide(Kind::kMin, wide(Kind::kMax, remainder, wide(Kind::kSub, highest, 1)), highest);
  quotient = wide(Kind::kAdd, quotient, correction);
  if (std::ranges::min(divisors.Values()) > 0) return quotient;
  return wide(Kind::kMul, quotient, ForEachDivisor(graph, divisors, [](int64_t d) { return d > 0 ? 1 : -1; }));
}

Result LegaliseDivision(Rewriter& graph, const Elementwise& op, const TensorType& type) {
  const Wide wide{graph};
  if (graph.element(op.a.value) != kInt32 || graph.element(op.b.value().value) != kInt32) {
    const ValueId dividend = wide.Of(op.a);
    return graph.Binary(op.kind, dividend, wide.Of(op.b.value()), type.element, op.requant);
  }
  const std::optional<Tensor> constant = graph.constant(op.b.value().value);
  const std::vector<int64_t> divisors = constant ? constant->Values() : std::vector<int64_t>{0};
  const bool has_reciprocals = std::ranges::count(divisors, 0) + std::ranges::count(divisors, INT32_MIN) == 0;
  const bool is_uniform = has_reciprocals && std::ranges::count(divisors, divisors[0]) == std::ssize(divisors);
  // The divider takes 33 cycles an element, which only a few elements make the cheaper way.
  constexpr int64_t kFewElements = 256;
  if (graph.features().has_logic && (!is_uniform || type.elements() <= kFewElements)) return std::nullopt;
  if (!has_reciprocals) {
    throw Unsupported("this NPU divides only by constants, other than 0 and -2^31")
        .Remedy("multiply by the reciprocal, or use an Ethos-U85");
  }
  const Tensor distinct = is_uniform ? Tensor::FromValues({kInt32, {}}, {divisors.data(), 1}) : constant.value();
  return Finished(graph, DivideByConstants(graph, graph.Broadcast(op.a.value, type.shape), distinct), op.requant,
                  type.element);
}

}  // namespace

Result LegaliseLogic(Rewriter& graph, const Elementwise& op, const TensorType& type) {
  if (op.kind < Kind::kDiv || op.kind > Kind::kGreaterEqual) return std::nullopt;
  const Operand& second = op.b.value();
  const bool has_logic = graph.features().has_logic, compares = op.kind >= Kind::kEqual;
  // Operands of different types, and scales that this operation cannot take, are dealt with first.
  const bool are_scaled = !op.a.scale.is_unit() || !second.scale.is_unit();
  if ((are_scaled && !(compares && has_logic)) ||
      (op.kind >= Kind::kAnd && graph.element(op.a.value) != graph.element(second.value)))
    return std::nullopt;
  if (op.kind == Kind::kDiv) return LegaliseDivision(graph, op, type);
  if (op.kind == Kind::kShiftRight) return LegaliseShiftRight(graph, op, type);
  if (op.kind < Kind::kAnd) return LegaliseDroppingShift(graph, op, type);
  if (compares) {
    // The hardware's verdict is 1 less than the opposite's, so it needs a zero point, which a wide result lacks.
    const bool suits = SizeOf(type.element) == 1 && !op.requant.rescales() && op.requant.zero_point == 0;
    if (!suits) return WithRequantApart(graph, op, type, DataType::kInt8);
    return has_logic ? std::nullopt : Result(CompareByDifference(graph, op, type));
  }
  if (has_logic) return std::nullopt;
  const DataType input = graph.element(op.a.value);
  if (op.a.zero_point != 0 || second.zero_point != 0)
    throw Unsupported("this NPU has no bitwise operations on data with a zero point");
  return input == type.element && IsPlain(op.requant, input) ? BitwiseByNibbles(graph, op, type)
                                                             : WithRequantApart(graph, op, type, input);
}

}  // namespace carina::legalise
