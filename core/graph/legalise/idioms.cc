#include <algorithm>
#include <bit>
#include <utility>

#include "core/base/math.h"
#include "core/graph/legalise/rules.h"

namespace carina::legalise {

bool LacksZeroPoint(const Rewriter& graph, ValueId operand, int64_t zero_point) {
  return graph.element(operand) == DataType::kInt16 && zero_point != 0 && !graph.features().any_zero_point;
}

bool IsPlain(const Requant& requant, DataType result) {
  return !requant.table && !requant.rescales() && requant.zero_point == 0 && requant.min <= MinOf(result) &&
         requant.max >= MaxOf(result);
}

ValueId WithRequantApart(Rewriter& graph, Op op, const TensorType& type, DataType between) {
  Requant& own = *RequantOf(op);
  Requant rest = own;
  // A convolution adds its bias for nothing, and a right shift keeps its rounding.
  own = {.bias = std::holds_alternative<Conv>(op) ? std::exchange(rest.bias, {}) : std::vector<int64_t>(),
         .rounding = own.rounding};
  if (const auto* elementwise = std::get_if<Elementwise>(&op);
      elementwise == nullptr || elementwise->kind != Kind::kShiftRight)
    own.rounding = Rounding::kDouble;
  return Finished(graph, graph.Add(std::move(op), {between, type.shape}), rest, type.element);
}

ValueId Finished(Rewriter& graph, ValueId value, const Requant& requant, DataType result) {
  return graph.element(value) == result && IsPlain(requant, result) ? value : graph.Rescaled(value, 0, result, requant);
}

std::optional<Requant> WithShortMultipliers(Requant requant, int bits) {
  // The second rounding depends on the shift, so it allows no change unless it has no effect.
  if (requant.rounding == Rounding::kDouble &&
      std::ranges::all_of(requant.scales, [](const Scale& scale) { return scale.shift <= 31; })) {
    requant.rounding = Rounding::kNatural;
  }
  for (Scale& scale : requant.scales) {
    const int excess = BitLength(scale.multiplier) - bits;
    if (excess <= 0) continue;
    if (requant.rounding == Rounding::kDouble ||
        excess > std::min(scale.shift, std::countr_zero(static_cast<uint64_t>(scale.multiplier))))
      return std::nullopt;
    scale = {scale.multiplier >> excess, scale.shift - excess};
  }
  return requant;
}

ValueId Negativity(Rewriter& graph, ValueId value) {
  return graph.Binary(Kind::kMax, graph.Binary(Kind::kMin, value, 0, kInt32), -1, kInt32);
}

ValueId Patches(Rewriter& graph, ValueId input, const Window& window, const Shape& output) {
  const int64_t depth = graph.shape(input)[3];
  if (window.taps() > INT32_MAX / (output[0] * output[1] * output[2] * depth * SizeOf(graph.element(input))))
    throw Unsupported("its windows, laid side by side, would take 2 GiB or more");
  for (const int axis : {1, 2}) {
    const WindowAxis& along = axis == 1 ? window.y : window.x;
    LimitListed(output[axis] * along.kernel);
    std::vector<int64_t> positions;
    for (int64_t i = 0; i < output[axis] * along.kernel; ++i)
      positions.push_back(i / along.kernel * along.stride + i % along.kernel * along.dilation);
    input = graph.Taken(input, axis, positions);
  }
  const ValueId tiles =
      graph.Reshaped(input, {output[0], output[1], window.y.kernel, output[2], window.x.kernel * depth});
  return graph.Reshaped(graph.Transposed(tiles, {0, 1, 3, 2, 4}),
                        {output[0], output[1], output[2], window.taps(), depth});
}

ValueId PaddedFor(Rewriter& graph, ValueId input, Window& window, const Shape& output, int64_t value) {
  const Shape shape = graph.shape(input);
  const std::vector<int64_t> after = {0, window.y.PadAfter(shape[1], output[1]), window.x.PadAfter(shape[2], output[2]),
                                      0};
  return graph.Padded(input, {0, std::exchange(window.y.pad_before, 0), std::exchange(window.x.pad_before, 0), 0},
                      after, value);
}

ValueId Filled(Rewriter& graph, const TensorType& type, int64_t value) {
  LimitListed(type.elements(), Pow2(24));
  return graph.Constant(type, std::vector<int64_t>(type.elements(), value));
}

}  // namespace carina::legalise
