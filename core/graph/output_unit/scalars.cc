// Sums and products with a constant scalar that need no pass of their own.

#include <algorithm>

#include "core/graph/legalise/rules.h"
#include "core/graph/output_unit/rules.h"

namespace carina::output_unit {

// op(x) + k -> op(x) with k as its zero point, on int16. The clamp moves along, so whatever saturated still does.
Result AddAsZeroPoint(Rewriter& graph, const Elementwise& op, const TensorType& type) {
  if (op.kind != Kind::kAdd || type.element != DataType::kInt16 || !graph.features().any_zero_point ||
      op.a != Operand{op.a.value} || op.b != Operand{op.b.value().value} ||
      op.requant != Requant{.min = op.requant.min, .max = op.requant.max})
    return {};
  const std::optional<Tensor> addend = graph.constant(op.b.value().value);
  std::optional<Elementwise> first = graph.ProducerAs<Elementwise>(op.a.value);
  if (!addend || addend->type() != TensorType{type.element, {}} || !first ||
      (first->kind > Kind::kMul && first->kind != Kind::kAbs) || first->requant.table ||
      graph.type(op.a.value) != type || !graph.HasOneUse(op.a.value))
    return {};
  const int64_t k = (*addend)[0];
  const Bounds inner = ClampOf(first->requant, type.element), outer = ClampOf(op.requant, type.element);
  first->requant.zero_point += k;
  first->requant.min = std::min(std::max(inner.min + k, outer.min), outer.max);
  first->requant.max = std::min(std::max(inner.max + k, outer.min), outer.max);
  graph.Absorb(op.a.value);
  return graph.Add(std::move(*first), type);
}

// x * k, scaled by nearly 1 / k -> x. Converters leave these where a constant factor went into the result's scale. The
// error grows with the magnitude on each side of 0, so the ends of both sides decide for all values between them.
Result DropUnitProduct(Rewriter& graph, const Elementwise& op, const TensorType& type) {
  if (op.kind != Kind::kMul || op.requant.per_channel() || SizeOf(type.element) > 2) return {};
  for (const auto& [data, constant] : {std::pair{op.a, op.b.value()}, std::pair{op.b.value(), op.a}}) {
    const std::optional<Tensor> factor = graph.constant(constant.value);
    const TensorType input = graph.type(data.value);
    if (!factor || factor->type().elements() != 1 || input != type || data.scale != Scale{} ||
        constant.scale != Scale{})
      continue;
    const auto stays = [&, k = (*factor)[0] - constant.zero_point](int64_t value) {
      return ApplyScale(value * k, op.requant.scale(0), op.requant.rounding) == value;
    };
    if (!stays(MinOf(input.element) - data.zero_point) || !stays(-1) || !stays(1) ||
        !stays(MaxOf(input.element) - data.zero_point))
      continue;
    Requant rest = op.requant;
    rest.scales = {{}};
    rest.rounding = Rounding::kDouble;
    const bool is_copy = rest.zero_point == data.zero_point &&
                         legalise::IsPlain({.min = rest.min, .max = rest.max, .table = rest.table}, type.element);
    return is_copy ? data.value : graph.Rescaled(data.value, data.zero_point, type.element, rest);
  }
  return {};
}

}  // namespace carina::output_unit
