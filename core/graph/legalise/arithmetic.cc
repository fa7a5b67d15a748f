// The types and scales that the elementwise unit can take.

#include <algorithm>

#include "core/base/math.h"
#include "core/graph/legalise/rules.h"

namespace carina::legalise {
namespace {

bool IsUnscaled(const Operand& operand) {
  return operand.scale.is_unit() && operand.scale.shift + operand.headroom_bits <= 31;
}

// The operand less its zero point and scaled, as a value of its own.
Operand Materialised(Rewriter& graph, const Operand& operand, DataType type) {
  if (IsUnscaled(operand))
    return {graph.element(operand.value) == type && operand.zero_point == 0
                ? operand.value
                : graph.Rescaled(operand.value, operand.zero_point, type)};
  const Scale& scale = operand.scale;
  // The headroom matters only to the second rounding.
  if (scale.shift + operand.headroom_bits <= 31 || operand.headroom_bits == 0)
    return {graph.Rescaled(operand.value, operand.zero_point, type, Scaling(scale))};
  const ValueId raised =
      graph.Rescaled(operand.value, operand.zero_point, kInt32, Scaling({Pow2(operand.headroom_bits), 0}));
  return {
      graph.Rescaled(raised, 0, type, Scaling({scale.multiplier, std::min(scale.shift + operand.headroom_bits, 63)}))};
}

ValueId WithOperandsAs(Rewriter& graph, Elementwise op, const TensorType& type, DataType common) {
  op.a = Materialised(graph, op.a, common);
  if (op.b) op.b = Materialised(graph, *op.b, common);
  return graph.Add(std::move(op), type);
}

// The factor by which an operand is multiplied, if it is a whole one.
std::optional<int64_t> WholeFactor(const Operand& operand) {
  const Scale& scale = operand.scale;
  if (scale.shift + operand.headroom_bits > 31 || scale.multiplier % Pow2(scale.shift) != 0) return std::nullopt;
  return scale.multiplier >> scale.shift;
}

// Two operands with one large factor can take the faster form with 16-bit factors. That moves the second rounding, so
// try every sum.
std::optional<Requant> WithLessHeadroom(const Requant& requant, DataType result, int64_t largest_sum, int from_bits,
                                        int to_bits) {
  for (const Rounding rounding : {requant.rounding, Rounding::kNatural}) {
    Requant lowered = requant;
    lowered.rounding = rounding;
    lowered.scales[0].shift -= from_bits - to_bits;
    bool agrees = lowered.scales[0].shift >= 0;
    for (int64_t sum = -largest_sum; agrees && from_bits != to_bits && sum <= largest_sum; ++sum) {
      agrees = ApplyRequant(sum * Pow2(from_bits), requant, 0, result) ==
               ApplyRequant(sum * Pow2(to_bits), lowered, 0, result);
    }
    if (agrees) return lowered;
  }
  return std::nullopt;
}

// An ADD or SUB either multiplies both operands by 16-bit factors, or scales one and shifts the other.
Result FitOperandScales(Rewriter& graph, Elementwise op, const TensorType& type) {
  Operand &a = op.a, &b = op.b.value();
  const std::optional<int64_t> a_factor = WholeFactor(a), b_factor = WholeFactor(b);
  const int headroom = SizeOf(graph.element(a.value)) == 1 ? 20 : 15;
  if (SizeOf(type.element) >= 4) return WithOperandsAs(graph, op, type, kInt32);
  const auto with_factors = [&](int64_t first, int64_t second) -> Result {
    const Elementwise before = op;
    a = {a.value, a.zero_point, {first, 0}};
    b = {b.value, b.zero_point, {second, 0}};
    return op == before ? std::nullopt : Result(graph.Add(std::move(op), type));
  };
  constexpr int kFactorBits = 15;
  const auto is_short = [](std::optional<int64_t> factor) {
    return factor && *factor > 0 && *factor <= Pow2(kFactorBits);
  };
  if (is_short(a_factor) && is_short(b_factor)) return with_factors(*a_factor, *b_factor);
  const int64_t shifted = Pow2(headroom - 1);
  if (a_factor == shifted && b_factor == shifted) {
    if (std::optional<Requant> lowered =
            WithLessHeadroom(op.requant, type.element, 2 * UINT8_MAX, headroom - 1, kFactorBits)) {
      op.requant = std::move(*lowered);
      return with_factors(Pow2(kFactorBits), Pow2(kFactorBits));
    }
  }
  if (a.headroom_bits == headroom && b.headroom_bits == headroom && (a_factor == shifted || b_factor == shifted))
    return std::nullopt;
  return WithOperandsAs(graph, op, type, kInt32);
}

Result FitOperands(Rewriter& graph, const Elementwise& op, const TensorType& type) {
  const Features& features = graph.features();
  const Operand second = op.b.value_or(op.a);
  const DataType a = graph.element(op.a.value), b = graph.element(second.value);
  const bool are_scaled = !IsUnscaled(op.a) || !IsUnscaled(second);
  const bool has_wide_zero_point =
      SizeOf(a) == 2 && (op.a.zero_point != 0 || second.zero_point != 0) && !features.any_zero_point;
  if (a != b || a == DataType::kUint16 || has_wide_zero_point) {
    const auto fits_int16 = [&](const Operand& operand) {
      const DataType element = graph.element(operand.value);
      return SizeOf(element) == 1 || (element == DataType::kInt16 && operand.zero_point == 0);
    };
    return WithOperandsAs(graph, op, type,
                          !are_scaled && fits_int16(op.a) && fits_int16(second) ? DataType::kInt16 : kInt32);
  }
  if (!are_scaled) {
    const auto is_bare = [](const Operand& operand) { return operand == Operand{operand.value, operand.zero_point}; };
    if (is_bare(op.a) && is_bare(second)) return std::nullopt;
    Elementwise plain = op;
    plain.a = {op.a.value, op.a.zero_point};
    if (op.b) plain.b = Operand{second.value, second.zero_point};
    return graph.Add(std::move(plain), type);
  }
  const bool adds = op.kind == Kind::kAdd || op.kind == Kind::kSub;
  const bool may_scale =
      adds || op.kind == Kind::kMin || op.kind == Kind::kMax || (op.kind >= Kind::kEqual && op.kind <= Kind::kAbs);
  if (features.scales_both_operands && may_scale) return std::nullopt;
  return adds && !op.requant.per_channel() ? FitOperandScales(graph, op, type)
                                           : WithOperandsAs(graph, op, type, kInt32);
}

Result FitResult(Rewriter& graph, const Elementwise& op, const TensorType& type) {
  const Features& features = graph.features();
  const DataType input = graph.element(op.a.value);
  const bool is_sum_or_product = op.kind <= Kind::kMul, selects = op.kind == Kind::kMin || op.kind == Kind::kMax;
  const bool keeps_type = selects || op.kind == Kind::kAbs || op.kind == Kind::kCountLeadingZeros;
  const DataType clipped = op.requant.table ? op.requant.table->index_type : type.element;
  const bool is_retyped =
      keeps_type && !features.scales_wide_results && (clipped != input || SizeOf(type.element) != SizeOf(input));
  if (is_retyped && input != kInt32) return WithOperandsAs(graph, op, type, kInt32);
  if (!op.requant.rescales() && !is_retyped) return std::nullopt;

  const bool shifts = is_sum_or_product || op.kind == Kind::kAbs || (selects && features.scales_wide_results);
  const bool multiplies = features.scales_wide_results ? op.kind != Kind::kMul || input != kInt32
                                                       : input != kInt32 && SizeOf(type.element) < 4;
  if (shifts && !is_retyped && !op.requant.per_channel()) {
    if (multiplies || op.requant.scale(0).multiplier == 1) return std::nullopt;
    if (std::optional<Requant> shift_only = WithShortMultipliers(op.requant, 1);
        shift_only && shift_only->scale(0).multiplier == 1) {
      return graph.Add(Elementwise{op.kind, op.a, op.b, std::move(*shift_only)}, type);
    }
  }
  return WithRequantApart(graph, op, type, kInt32);
}

}  // namespace

Result LegaliseElementwise(Rewriter& graph, const Elementwise& op, const TensorType& type) {
  const Result fitted = FitOperands(graph, op, type);
  return fitted ? fitted : FitResult(graph, op, type);
}

}  // namespace carina::legalise
