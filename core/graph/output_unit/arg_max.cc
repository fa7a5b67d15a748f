// An arg-max along the channels of a large 8-bit map -> a tournament.
//
// A pool cannot compare channels, and taking them as its width leaves all lanes but one idle. So each value is tagged
// with its channel, as 256 * x + (last channel - channel), of which the greatest is the first greatest x. Each round
// then cuts a pixel into two or three narrower ones and keeps their maximum, and the winner's low byte gives the index.

#include <algorithm>

#include "core/base/math.h"
#include "core/graph/legalise/rules.h"
#include "core/graph/output_unit/rules.h"

namespace carina::output_unit {
namespace {

// A weight cannot be 256, so it is 255 and the sum is scaled by 256 / 255. That leaves a bias below 128 as it is.
constexpr int64_t kMaxChannels = 128;
constexpr Scale kTagScale = {(Pow2(38) + UINT8_MAX / 2) / UINT8_MAX, 30};

struct Tournament {
  int64_t entrants;             // The channels, and after them some that never win.
  std::vector<int64_t> rounds;  // By how much each divides their number: a pool's stride is at most 3.
  double cycles;
};

// The MAC array's cycles for a pixel of a pool's result.
double PoolCycles(const Accelerator& accelerator, int64_t taps, int64_t depth) {
  constexpr int64_t kLeastTaps = 4, kBytes = 2, kLanes = 8;
  return static_cast<double>(std::max(taps, kLeastTaps) * kBytes * RoundUp(depth, kLanes) * kLanes) /
         std::min(accelerator.macs, 256);
}

// Of a layer with weights.
double OutputCyclesOfElement(const Rewriter& graph) { return 64.0 / std::min(graph.accelerator().macs, 256); }

Tournament CheapestTournament(const Rewriter& graph, int64_t channels, int64_t pixels) {
  std::optional<Tournament> best;
  for (int64_t threes = 1, count = 0; threes < 3 * channels; threes *= 3, ++count) {
    Tournament next{threes, std::vector<int64_t>(count, 3), 0};
    for (; next.entrants < channels; next.entrants *= 2) next.rounds.push_back(2);
    // Tagging, and eight bytes of index at most.
    double pixel_cycles = static_cast<double>(RoundUp(next.entrants, 8) + 2) * OutputCyclesOfElement(graph);
    int64_t left = next.entrants;
    for (const int64_t round : next.rounds) pixel_cycles += PoolCycles(graph.accelerator(), round, left /= round);
    next.cycles = pixel_cycles * static_cast<double>(pixels) +
                  kLayerCycles * static_cast<double>(next.rounds.size() + 2) +
                  kChannelCycles * static_cast<double>(next.entrants);
    if (!best || next.cycles < best->cycles) best = std::move(next);
  }
  return best.value();
}

// Of what `legalise` would make: one pool with the channels as its width, whose result is one pixel wide.
double PlainCycles(const Rewriter& graph, int64_t channels, int64_t pixels) {
  const auto taps = static_cast<double>(std::max<int64_t>(channels, 4));
  if (graph.features().has_reductions)
    return kLayerCycles + static_cast<double>(pixels) * std::max(taps, kShortRunCycles);
  const double tagging = static_cast<double>(RoundUp(channels, 8)) * OutputCyclesOfElement(graph);
  const double pool = PoolCycles(graph.accelerator(), channels, 1) * (graph.accelerator().macs < 128 ? 1 : 2);
  return 3 * kLayerCycles + static_cast<double>(pixels) * (tagging + pool + kShortRunCycles);
}

ValueId Tagged(Rewriter& graph, ValueId input, int64_t entrants) {
  const TensorType type = graph.type(input);
  const int64_t channels = type.depth(), group_depth = entrants == channels ? 1 : channels;
  std::vector<int64_t> weights(entrants * group_depth);
  Requant requant = Scaling(kTagScale, Rounding::kNatural);
  requant.bias.assign(entrants, INT16_MIN);
  for (int64_t c = 0; c < channels; ++c) {
    weights[c * group_depth + c % group_depth] = UINT8_MAX;
    requant.bias[c] = channels - 1 - c;
  }
  const Conv tag{.input = input,
                 .weights = graph.Constant({DataType::kUint8, {entrants, 1, 1, group_depth}}, weights),
                 .input_zero_point = MinOf(type.element) - INT8_MIN,
                 .groups = channels / group_depth,
                 .requant = std::move(requant)};
  return graph.Add(tag, {DataType::kInt16, {1, type.shape[1], type.shape[2], entrants}});
}

// A convolution reads the winners as bytes, several pixels at once so that it fills the lanes, and writes the words of
// their indices.
ValueId IndicesOf(Rewriter& graph, ValueId winners, int64_t channels, const TensorType& type) {
  constexpr int64_t kMostPixels = 16;
  const Shape map = graph.shape(winners);
  int64_t together = kMostPixels;
  while (map[2] % together != 0) --together;
  const int64_t words = SizeOf(type.element) / 4, inputs = 2 * together, outputs = words * together;
  std::vector<int64_t> weights(outputs * inputs), bias(outputs);
  for (int64_t pixel = 0; pixel < together; ++pixel) {
    weights[pixel * words * inputs + 2 * pixel] = -1;
    bias[pixel * words] = channels - 1;
  }
  const Conv untag{.input = graph.Bitcast(winners, {DataType::kUint8, {1, map[1], map[2] / together, inputs}}),
                   .weights = graph.Constant({DataType::kInt8, {outputs, 1, 1, inputs}}, weights),
                   .requant = {.bias = std::move(bias)}};
  return graph.Bitcast(graph.Add(untag, {DataType::kInt32, {1, map[1], map[2] / together, outputs}}), type);
}

}  // namespace

Result ArgMaxInRounds(Rewriter& graph, const Reduce& op, const TensorType& type) {
  const TensorType input = graph.type(op.input);
  if (op.kind != Reduce::Kind::kArgMax || SizeOf(input.element) != 1 || input.rank() < 2 ||
      op.axis != input.rank() - 1 || SizeOf(type.element) < 4 || !legalise::IsPlain(op.requant, type.element))
    return {};
  const int64_t channels = input.depth(), pixels = type.elements(), width = input.shape[op.axis - 1];
  if (channels < 2 || channels > kMaxChannels || width < 2 || width * kMaxStride > kMaxExtent) return {};
  const Tournament tournament = CheapestTournament(graph, channels, pixels);
  if (tournament.cycles >= PlainCycles(graph, channels, pixels)) return {};

  const int64_t height = pixels / width;
  ValueId field = Tagged(graph, graph.Reshaped(op.input, {1, height, width, channels}), tournament.entrants);
  int64_t left = tournament.entrants;
  for (const int64_t round : tournament.rounds) {
    left /= round;
    const Pool winners{.kind = Pool::Kind::kMax,
                       .input = graph.Reshaped(field, {1, height, width * round, left}),
                       .window = {.x = {.kernel = round, .stride = round}}};
    field = graph.Add(winners, {DataType::kInt16, {1, height, width, left}});
  }
  return IndicesOf(graph, field, channels, type);
}

}  // namespace carina::output_unit
