// A convolution with the table of a LEAKY_RELU -> the bare convolution, then a line on each side of the kink.
//
// A table holds a cheap convolution to one element a cycle. Two more passes can be quicker than that, if weights exist
// for which they give all 256 entries.

#include <algorithm>
#include <cmath>

#include "core/base/math.h"
#include "core/graph/output_unit/rules.h"
#include "core/graph/output_unit/scale_fit.h"
#include "core/graph/output_unit/upper_side.h"

namespace carina::output_unit {
namespace {

// result = requant(bias + v * (v < 0 ? lower_weight : upper_weight)), with v the index less the kink.
struct TwoLines {
  int64_t lower_weight, upper_weight, bias;
  Scale scale;
};

class KinkedTable {
 public:
  KinkedTable(const Table& table, int64_t kink)
      : inputs_{MinOf(table.index_type) - kink, MaxOf(table.index_type) - kink} {
    const int64_t at_kink = table.entries[-inputs_.min];
    for (const int32_t entry : table.entries) levels_.push_back(entry - at_kink);
  }

  Bounds clamp() const { return {levels_.front(), levels_.back()}; }

  // TFLite rounds a small slope twice, which moves the lower line down by 2^-k. Half of that goes into the bias, and a
  // second rounding of the other half then moves the upper line back.
  std::optional<TwoLines> Fit() const {
    constexpr int kFirstShift = 33, kLastShift = 40;
    if (inputs_.min == 0 || inputs_.max == 0 || !std::ranges::is_sorted(levels_)) return {};
    const std::optional<double> upper_slope = SlopeOf({0, inputs_.max}, 31);
    for (int shift = kFirstShift; upper_slope && shift <= kLastShift; ++shift) {
      const std::optional<double> lower_slope = SlopeOf({inputs_.min, 0}, shift - 1);
      if (!lower_slope || *lower_slope > *upper_slope) continue;
      if (std::optional<TwoLines> lines = FindWeights(*lower_slope, *upper_slope, shift)) return lines;
    }
    return {};
  }

 private:
  int64_t level(int64_t v) const { return levels_[v - inputs_.min]; }

  // The middle of the slopes that give the levels of these inputs, when rounded as `shift` has it.
  std::optional<double> SlopeOf(Bounds inputs, int shift) const {
    const double offset = shift > 31 ? std::ldexp(1.0, 30 - shift) : 0;
    double least = 0, most = UINT8_MAX;
    for (int64_t v = inputs.min; v <= inputs.max; ++v) {
      if (v == 0) continue;
      const double magnitude = static_cast<double>(std::abs(level(v))) - offset, run = std::abs(static_cast<double>(v));
      least = std::max(least, (magnitude - 0.5) / run);
      if (level(v) != (v < 0 ? clamp().min : clamp().max)) most = std::min(most, (magnitude + 0.5) / run);
    }
    return least <= most && most < UINT8_MAX ? std::optional((least + most) / 2) : std::nullopt;
  }

  std::optional<TwoLines> FindWeights(double lower_slope, double upper_slope, int shift) const {
    constexpr int64_t kLeastWeight = 32;  // Smaller weights make the bias too coarse.
    for (int64_t upper = UINT8_MAX; upper >= kLeastWeight; --upper) {
      const double gain = upper_slope / static_cast<double>(upper);
      const int64_t lower = std::llround(lower_slope / gain), bias = -std::llround(std::ldexp(1.0, 30 - shift) / gain);
      ScaleFit fit(gain, shift, Rounding::kDouble, clamp());
      // From the ends inwards, since those narrow the scale the most.
      bool fits = true;
      for (int64_t v = std::max(-inputs_.min, inputs_.max); fits && v >= 0; --v) {
        fits = (v > inputs_.max || fit.Demand(bias + v * upper, level(v))) &&
               (-v < inputs_.min || fit.Demand(bias - v * lower, level(-v)));
      }
      if (fits) return TwoLines{lower, upper, bias, fit.scale()};
    }
    return {};
  }

  Bounds inputs_;
  std::vector<int64_t> levels_;
};

}  // namespace

Result TableAsTwoLines(Rewriter& graph, const Operation& operation) {
  const auto* conv = std::get_if<Conv>(&operation.op);
  const TensorType& type = graph.result_type();
  if (!HasUnevenRates(graph) || conv == nullptr || !conv->requant.table || SizeOf(type.element) != 1) return {};
  const Table& table = *conv->requant.table;
  const int64_t kink = conv->requant.zero_point;
  if (table.kind != Table::Kind::kDirect || kink < MinOf(table.index_type) || kink > MaxOf(table.index_type)) return {};
  // The table hides the waits for memory, and the passes do not, so they must win clearly.
  constexpr double kMostShare = 0.8;
  const double mac = MacCyclesOfElement(graph, *conv), plain = ElementCycles(graph, OutputWork::kOther);
  const double byte = 1 / static_cast<double>(graph.accelerator().bus_bytes());
  const double passes = std::max(ElementCycles(graph, OutputWork::kMaxPool), 2 * byte) + std::max(plain, 3 * byte);
  const auto elements = static_cast<double>(type.shape[0] * type.shape[1] * type.shape[2] * RoundUp(type.depth(), 8));
  const double before = elements * std::max(mac, kU55TableCycles / graph.accelerator().cores);
  const double after = elements * (std::max(mac, plain) + passes) + 2 * kLayerCycles +
                       kChannelCycles * static_cast<double>(type.depth());
  if (after > kMostShare * before) return {};
  const KinkedTable kinked(table, kink);
  const std::optional<TwoLines> lines = kinked.Fit();
  if (!lines) return {};

  Conv bare = *conv;
  bare.requant.table.reset();
  const ValueId x = graph.Add(std::move(bare), {table.index_type, type.shape});
  std::vector<int64_t> weights;
  for (int64_t c = 0; c < type.depth(); ++c)
    weights.insert(weights.end(), {lines->upper_weight - lines->lower_weight, lines->lower_weight});
  return WithUpperSide(graph, {x, kink}, x, weights,
                       {.bias = std::vector(type.depth(), lines->bias),
                        .scales = {lines->scale},
                        .zero_point = table.entries[kink - MinOf(table.index_type)],
                        .min = table.entries.front(),
                        .max = table.entries.back()},
                       type);
}

}  // namespace carina::output_unit
