// An 8-bit ADD or SUB with a 32-bit scale on an operand -> one with a 16-bit factor on each, which takes two thirds of
// the time.
//
// Both forms round nearly the same real number, gain_a * a + gain_b * b. So of the 65,536 pairs they can differ only on
// the hundred or so for which that number lies within kMargin of a half. Those "close calls" are listed and tried one
// by one, and a bound on each form's error covers all the others.

#include <algorithm>
#include <cmath>

#include "core/base/math.h"
#include "core/graph/output_unit/rules.h"
#include "core/graph/output_unit/scale_fit.h"

namespace carina::output_unit {
namespace {

// In steps of the result. A wider margin lists more pairs, and a narrower one admits fewer factors.
constexpr double kMargin = 0x1p-10;
constexpr int64_t kMaxFactor = 32768;
// The smaller factor must be within this of its ideal value. Factors that are further off hardly ever pass.
constexpr double kMaxFactorError = 1.0 / 128;
// Below this many elements the gain is lost in the layer's latency.
constexpr int64_t kLeastElementsOfSum = 128;

// One operand, less its zero point.
struct Term {
  Bounds range;
  double gain;  // In steps of the result.

  double largest() const { return static_cast<double>(std::max(-range.min, range.max)); }
};

struct CloseCall {
  int64_t a, b, level;
};

double FractionOf(double value) { return value - std::floor(value); }

std::vector<CloseCall> ListCloseCalls(const Elementwise& op, const Term& first, const Term& second, Bounds levels) {
  const int sign = op.kind == Kind::kSub ? -1 : 1;
  std::vector<std::pair<double, int64_t>> by_fraction;
  for (int64_t b = second.range.min; b <= second.range.max; ++b)
    by_fraction.emplace_back(FractionOf(sign * second.gain * static_cast<double>(b)), b);
  std::ranges::sort(by_fraction);
  // Fractions wrap round, so the list is followed by itself.
  for (size_t i = 0, count = by_fraction.size(); i < count; ++i)
    by_fraction.emplace_back(by_fraction[i].first + 1, by_fraction[i].second);

  const auto scaled = [](int64_t value, const Operand& operand) {
    return ApplyScale(value, operand.scale, Rounding::kDouble, operand.headroom_bits);
  };
  std::vector<CloseCall> calls;
  for (int64_t a = first.range.min; a <= first.range.max; ++a) {
    const double from = FractionOf(0.5 - kMargin - first.gain * static_cast<double>(a));
    auto next = std::ranges::lower_bound(by_fraction, from, {}, &std::pair<double, int64_t>::first);
    for (; next != by_fraction.end() && next->first <= from + 2 * kMargin; ++next) {
      const int64_t raw = scaled(a, op.a) + sign * scaled(next->second, op.b.value());
      const int64_t level = ApplyScale(raw, op.requant.scale(0), op.requant.rounding);
      if (level >= levels.min - 1 && level <= levels.max + 1) calls.push_back({a, sign * next->second, level});
    }
  }
  return calls;
}

// How far from the real number the original can be before its last rounding. An operand is off by less than 1.
double RoundingNoise(const Requant& requant) {
  const Scale& scale = requant.scale(0);
  const bool rounds_twice = requant.rounding == Rounding::kDouble && scale.shift > 31;
  return 2 * GainOf(scale) + (rounds_twice ? std::ldexp(1.0, 30 - scale.shift) : 0);
}

bool HasScaledOperands(const Rewriter& graph, const Elementwise& op, const TensorType& type) {
  if ((op.kind != Kind::kAdd && op.kind != Kind::kSub) || op.a.headroom_bits == 0) return false;
  const DataType input = graph.element(op.a.value);
  const bool has_byte_index = !op.requant.table || op.requant.table->kind == Table::Kind::kDirect;
  return SizeOf(input) == 1 && graph.element(op.b.value().value) == input && SizeOf(type.element) == 1 &&
         has_byte_index && !op.requant.per_channel() && op.requant.rounding <= Rounding::kNatural;
}

}  // namespace

Result UseShortFactors(Rewriter& graph, const Elementwise& op, const TensorType& type) {
  if (!HasUnevenRates(graph) || !HasScaledOperands(graph, op, type) || type.elements() < kLeastElementsOfSum) return {};
  if (op.requant.table && U55OutputCycles(graph.accelerator(), OutputWork::kScaledAdd) <= kU55TableCycles) return {};
  const auto term_of = [&](const Operand& operand) {
    const DataType element = graph.element(operand.value);
    return Term{{MinOf(element) - operand.zero_point, MaxOf(element) - operand.zero_point},
                GainOf(operand.scale) * GainOf(op.requant.scale(0))};
  };
  const Operand &a = op.a, &b = op.b.value();
  const Term first = term_of(a), second = term_of(b);
  const Bounds clamp = ClampOf(op.requant, type.element);
  const Bounds levels{clamp.min - op.requant.zero_point, clamp.max - op.requant.zero_point};
  const double larger_gain = std::max(first.gain, second.gain);
  // Equal scales need no search: `legalise` knows their factors.
  if (a.scale == b.scale || larger_gain == 0 || RoundingNoise(op.requant) > kMargin / 4) return {};

  const std::vector<CloseCall> calls = ListCloseCalls(op, first, second, levels);
  const double ratio = std::min(first.gain, second.gain) / larger_gain;
  for (int64_t larger = kMaxFactor; larger > kMaxFactor / 2; --larger) {
    const double ideal = ratio * static_cast<double>(larger);
    const auto smaller = static_cast<int64_t>(ideal + kMaxFactorError);
    if (smaller == 0 || ideal - static_cast<double>(smaller) > kMaxFactorError) continue;
    const auto [a_factor, b_factor] =
        first.gain > second.gain ? std::pair{larger, smaller} : std::pair{smaller, larger};
    const double gain = (first.gain + second.gain) / static_cast<double>(larger + smaller);
    ScaleFit fit(gain, ScaleFit::ShiftFor(gain), Rounding::kNatural, levels);
    const auto passes = [&, p = a_factor, q = b_factor](const CloseCall& call) {
      return fit.Demand(p * call.a + q * call.b, call.level);
    };
    if (!std::ranges::all_of(calls, passes)) continue;
    const auto error = [&](const Term& term, int64_t factor) {
      return std::abs(static_cast<double>(factor) * GainOf(fit.scale()) - term.gain) * term.largest();
    };
    if (error(first, a_factor) + error(second, b_factor) > kMargin / 2) continue;

    Requant requant = op.requant;
    requant.scales = {fit.scale()};
    requant.rounding = Rounding::kNatural;
    return graph.Binary(op.kind, Operand{a.value, a.zero_point, {a_factor, 0}},
                        Operand{b.value, b.zero_point, {b_factor, 0}}, type.element, std::move(requant));
  }
  return {};
}

}  // namespace carina::output_unit
