// An 8-bit PRELU with a slope for each channel -> three quick passes.
//
// The lower side becomes the magnitude of its result, by one depthwise layer. Where that is not 0 the upper side is, so
// the last layer need only scale the upper side exactly, and pass the magnitude on with its channel's sign.

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/base/math.h"
#include "core/graph/output_unit/rules.h"
#include "core/graph/output_unit/scale_fit.h"
#include "core/graph/output_unit/upper_side.h"

namespace carina::output_unit {
namespace {

// combine(straight(x), sloped(x)), as the importer leaves it. `sloped` multiplies by a constant for each channel.
struct SlopedChannels {
  Operand x;
  Elementwise combine;
  Rescale straight;
  Elementwise sloped;
  bool slopes_lower_side_only;
  std::vector<int64_t> slopes;

  int64_t Sloped(int64_t v, int64_t slope, DataType type) const {
    return ApplyRequant((slopes_lower_side_only ? std::min<int64_t>(v, 0) : v) * slope, sloped.requant, 0, type);
  }

  // Before it saturates.
  int64_t Combined(int64_t v, int64_t slope, DataType type) const {
    const int64_t a = ApplyRequant(v, straight.requant, 0, type) - combine.a.zero_point;
    const int64_t b = Sloped(v, slope, type) - combine.b.value().zero_point;
    if (combine.kind == Kind::kAdd) return a + b;
    return combine.kind == Kind::kMax ? std::max(a, b) : std::min(a, b);
  }
};

std::optional<SlopedChannels> MatchSlopedChannels(const Rewriter& graph, const Elementwise& op,
                                                  const TensorType& type) {
  const auto is_unscaled = [](const Elementwise& some) { return some.a.scale == Scale{} && some.b->scale == Scale{}; };
  const auto is_step = [&](ValueId value) { return graph.HasOneUse(value) && graph.type(value) == type; };
  if ((op.kind != Kind::kAdd && op.kind != Kind::kMax && op.kind != Kind::kMin) || SizeOf(type.element) != 1 ||
      !is_unscaled(op) || !is_step(op.a.value) || !is_step(op.b.value().value) || op.requant != Requant{})
    return {};
  const std::optional<Rescale> straight = graph.ProducerAs<Rescale>(op.a.value);
  const std::optional<Elementwise> sloped = graph.ProducerAs<Elementwise>(op.b.value().value);
  if (!straight || straight->requant.per_channel() || straight->requant.table || !sloped ||
      sloped->kind != Kind::kMul || !is_unscaled(*sloped))
    return {};
  const Operand x{straight->input, straight->input_zero_point};
  const Requant& requant = sloped->requant;
  const std::optional<Tensor> slopes = graph.constant(sloped->b.value().value);
  if (graph.type(x.value) != type || !slopes || SizeOf(slopes->type().element) != 1 ||
      slopes->type().elements() != type.depth() || slopes->type().depth() != type.depth() ||
      sloped->a.zero_point != x.zero_point || requant.per_channel() ||
      requant != Requant{.scales = requant.scales, .zero_point = requant.zero_point})
    return {};
  const Requant lower_side{.min = MinOf(type.element), .max = x.zero_point};
  const bool is_clamped = graph.ProducerAs<Rescale>(sloped->a.value) == Rescale{x.value, 0, lower_side};
  if (!is_clamped && sloped->a.value != x.value) return {};
  SlopedChannels match{x, op, *straight, *sloped, is_clamped, slopes->Values()};
  for (int64_t& slope : match.slopes) slope -= sloped->b.value().zero_point;
  return match;
}

// The levels for v = 0, 1, ..., if the slopes decide the result below 0 and nowhere else. The result rises or falls
// with the slope, so the two extreme slopes answer for all.
std::optional<std::vector<int64_t>> UpperLevels(const SlopedChannels& match, DataType type) {
  const auto [least, most] = std::ranges::minmax(match.slopes);
  std::vector<int64_t> levels;
  for (int64_t v = MinOf(type) - match.x.zero_point; v <= MaxOf(type) - match.x.zero_point; ++v) {
    const int64_t low = match.Combined(v, least, type), high = match.Combined(v, most, type);
    if (v < 0 ? low != match.Sloped(v, least, type) || high != match.Sloped(v, most, type) : low != high) return {};
    if (v >= 0) levels.push_back(low - match.sloped.requant.zero_point);
  }
  return levels;
}

// Whether -u is scaled to minus what u is, for each product u of two 9-bit numbers. Only a tie could break that, and a
// tie needs more low zero bits than the product and the multiplier have together.
bool IsSymmetric(const Scale& scale) {
  constexpr int kMostZeroBitsOfProduct = 14;
  return std::countr_zero(static_cast<uint64_t>(scale.multiplier)) + kMostZeroBitsOfProduct <
         std::min(scale.shift - 1, 30);
}

}  // namespace

Result RectifyByChannel(Rewriter& graph, const Elementwise& op, const TensorType& type) {
  const std::optional<SlopedChannels> match =
      HasUnevenRates(graph) ? MatchSlopedChannels(graph, op, type) : std::nullopt;
  if (!match || !IsSymmetric(match->sloped.requant.scale(0))) return {};
  const double clamp_cycles = ElementCycles(graph, OutputWork::kMaxPool);
  const double before = ElementCycles(graph, OutputWork::kOther) + ElementCycles(graph, OutputWork::kMul) +
                        ElementCycles(graph, op.kind == Kind::kAdd ? OutputWork::kAdd : OutputWork::kOther) +
                        (match->slopes_lower_side_only ? clamp_cycles : 0);
  const double after = clamp_cycles + 2 * LayerElementCycles(graph, type);
  if ((before - after) * static_cast<double>(type.elements()) < 2 * kChannelCycles * static_cast<double>(type.depth()))
    return {};
  const std::optional<std::vector<int64_t>> upper_levels = UpperLevels(*match, type.element);
  const double ratio = GainOf(match->straight.requant.scale(0));
  if (!upper_levels || ratio == 0) return {};

  const int64_t lowest = MinOf(type.element), zero_point = match->sloped.requant.zero_point;
  for (int64_t upper_weight = INT8_MAX; upper_weight > 0; --upper_weight) {
    const double gain = ratio / static_cast<double>(upper_weight);
    if (gain * INT8_MAX < 1) continue;
    const int64_t unit_weight = std::llround(1 / gain);
    ScaleFit fit(gain, ScaleFit::ShiftFor(gain), Rounding::kNatural,
                 {lowest - zero_point, MaxOf(type.element) - zero_point});
    bool fits = true;
    for (int64_t i = UINT8_MAX; fits && i >= 0; --i) {
      fits = fit.Demand(i * unit_weight, i) && fit.Demand(-i * unit_weight, -i) &&
             (i >= std::ssize(*upper_levels) || fit.Demand(i * upper_weight, (*upper_levels)[i]));
    }
    if (!fits) continue;

    std::vector<int64_t> falling_slopes, weights;
    Requant requant{.scales = {fit.scale()}, .rounding = Rounding::kNatural, .zero_point = zero_point};
    for (const int64_t slope : match->slopes) {
      falling_slopes.push_back(UINT8_MAX - std::abs(slope));
      weights.insert(weights.end(), {upper_weight, slope < 0 ? unit_weight : -unit_weight});
      requant.bias.push_back(weights.back() * (match->x.zero_point - lowest));
    }
    graph.Absorb(op.a.value);
    graph.Absorb(op.b.value().value);
    const Conv magnitude{.input = graph.Reshaped(match->x.value, MapOf(type)),
                         .weights = graph.Constant({DataType::kUint8, {type.depth(), 1, 1, 1}}, falling_slopes),
                         .input_zero_point = match->x.zero_point,
                         .weight_zero_point = UINT8_MAX,
                         .groups = type.depth(),
                         .requant = {.scales = match->sloped.requant.scales, .zero_point = lowest}};
    return WithUpperSide(graph, match->x, graph.Add(magnitude, {type.element, MapOf(type)}), weights, requant, type);
  }
  return {};
}

}  // namespace carina::output_unit
