// Sizes of weight streams without encoding. Real weights cost what their histogram says. Padding costs the least of the
// ways in which the slice search can code it.

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "core/base/math.h"
#include "core/hardware/weights/order.h"
#include "core/hardware/weights/slice_plan.h"
#include "core/hardware/weights/streams.h"

namespace carina {
namespace {

using weights::Histogram;

bool IsTwoOfFourSparse(const Filter& filter) {
  const auto zero = static_cast<uint8_t>(filter.zero_point);
  const uint8_t* const end = filter.data + filter.outputs * filter.height * filter.width * filter.inputs;
  for (const uint8_t* row = filter.data; row < end; row += filter.inputs) {
    for (int64_t i = 0; i < filter.inputs; i += 4) {
      const int64_t size = std::min<int64_t>(4, filter.inputs - i);
      if (size - std::count(row + i, row + i + size, zero) > 2) return false;
    }
  }
  return true;
}

// The bits of the runs after `indices` weights, if `zeros` lie among them at random.
double ScatteredRunBits(double indices, double zeros) {
  double best = indices + zeros;
  double reach = zeros / (zeros + indices);  // The chance that a run is at least 2^shift long.
  for (int shift = 1; shift <= 3; ++shift) {
    reach *= reach;
    best = std::min(best, indices * (1 + shift) + (reach < 1 ? indices * reach / (1 - reach) : zeros / (1 << shift)));
  }
  return best;
}

// The values of one micro-block in one stream.
struct ValueCounts {
  double weights = 0;
  double scattered_zeros = 0;  // Padding within runs and lanes that also hold weights.
  double clustered_zeros = 0, clusters = 0;
};

double EstimateBits(const ValueCounts& counts, const FilterStatistics& statistics) {
  const auto clusters = [&](double bits_per_zero) {
    return std::min({counts.clustered_zeros * bits_per_zero,
                     counts.clusters * 2 * weights::kSliceOverheadBits + counts.clustered_zeros,
                     counts.clusters * weights::kZeroSliceOverheadBits + counts.clustered_zeros / 8});
  };
  const double without_runs = counts.weights * statistics.dense_bits + counts.scattered_zeros * statistics.zero_bits +
                              clusters(statistics.zero_bits);
  const double indices = counts.weights * (1 - statistics.zero_share);
  const double zeros = counts.weights - indices + counts.scattered_zeros;
  const double run_bits = ScatteredRunBits(indices, zeros);
  // Where runs are long, their remainder bits make each further zero cheaper.
  const double bits_per_zero = zeros > 8 * indices ? 0.125 : (zeros > 2 * indices ? 0.5 : 1);
  return std::min(without_runs, indices * statistics.non_zero_bits + run_bits + clusters(bits_per_zero));
}

// The kernel's sub-kernels, together.
struct TapCounts {
  int64_t padded = 0, padded_groups = 0;
};

TapCounts CountTaps(const Filter& filter, const WeightLayout& layout, const weights::LoopSteps& steps) {
  const int64_t height = weights::SubKernelTaps(layout.dilation_y), width = weights::SubKernelTaps(layout.dilation_x);
  using Tiles = std::pair<int64_t, int64_t>;  // A size, and how many have it.
  TapCounts counts;
  for (const auto& [rows, down] : {Tiles{height, filter.height / height}, Tiles{filter.height % height, 1}}) {
    for (const auto& [columns, across] : {Tiles{width, filter.width / width}, Tiles{filter.width % width, 1}}) {
      const int64_t taps = rows * columns, padded = steps.PaddedTaps(taps);
      counts.padded += down * across * padded;
      if (padded > taps) counts.padded_groups += down * across * (steps.group_gap > 0 ? CeilDiv(taps, 10) : 1);
    }
  }
  return counts;
}

}  // namespace

FilterStatistics AnalyseFilter(const Filter& filter) {
  const weights::Alphabet alphabet = weights::AlphabetOf(filter);
  const int64_t size = filter.outputs * filter.height * filter.width * filter.inputs;
  Histogram histogram = weights::CountSymbols({filter.data, static_cast<size_t>(size)});
  std::rotate(histogram.begin(), histogram.begin() + (filter.zero_point & 255), histogram.end());

  const auto total = static_cast<double>(size);
  FilterStatistics statistics;
  const weights::PaletteChoice dense = ChoosePalette(histogram, alphabet);
  statistics.dense_bits = static_cast<double>(dense.index_bits) / total;
  statistics.zero_bits = dense.coding.least_bits(dense.palette);
  statistics.zero_share = static_cast<double>(histogram[0]) / total;
  statistics.header_bits = weights::kSliceOverheadBits + dense.palette.header_bits();

  const int64_t non_zeros = size - std::exchange(histogram[0], 0);
  const auto index_bits = static_cast<double>(ChoosePalette(histogram, alphabet).index_bits);
  statistics.non_zero_bits = index_bits / static_cast<double>(std::max<int64_t>(non_zeros, 1));
  statistics.bits_per_weight = EstimateBits({.weights = total}, statistics) / total;

  int distinct = 1;  // Padding adds zero.
  bool is_small = true;
  for (int symbol = 1; symbol < 256; ++symbol) {
    if (histogram[symbol] == 0) continue;
    ++distinct;
    is_small = is_small && std::abs(alphabet.WeightOf(symbol)) <= 127;
  }
  statistics.fast_bits = weights::FastEntryBits(distinct);
  statistics.is_sparse = is_small && IsTwoOfFourSparse(filter);
  return statistics;
}

int64_t EstimateWeightBytes(const Accelerator& accelerator, const Filter& filter, const FilterStatistics& statistics,
                            int64_t channel_count, const WeightLayout& layout) {
  const weights::LoopSteps steps = weights::StepsOf(accelerator, layout);
  const TapCounts tap_counts = CountTaps(filter, layout, steps);
  const int64_t taps = filter.height * filter.width, depth = layout.micro_block_depth;
  const int64_t inputs_in_runs = RoundUp(filter.inputs, steps.run), passes = CeilDiv(filter.inputs, steps.pass);
  const int64_t lane_values = tap_counts.padded * passes * steps.pass;
  if (layout.fast) {
    const int64_t entry_bits = layout.sparse ? 8 : statistics.fast_bits;
    return weights::kFastHeaderBytes + RoundUp(RoundUp(channel_count, depth) * lane_values * entry_bits / 8, 32);
  }

  const bool u85 = accelerator.family() == Family::kU85;
  const int64_t decoders = accelerator.weight_decoders, lanes = u85 ? depth / decoders : depth;
  const auto micro_block_bits = [&](int64_t channels) {
    ValueCounts counts{static_cast<double>(channels * taps * filter.inputs)};
    const int64_t idle_lanes = lanes - channels;
    const bool lanes_cluster = idle_lanes * steps.run >= 16;
    const int64_t occupied = (lanes_cluster ? channels : lanes) * taps * inputs_in_runs;
    int64_t clusters = tap_counts.padded_groups * passes + (inputs_in_runs < passes * steps.pass ? taps : 0);
    if (lanes_cluster) clusters = taps * inputs_in_runs / steps.run;
    counts.scattered_zeros = static_cast<double>(occupied) - counts.weights;
    counts.clustered_zeros = static_cast<double>(lanes * lane_values - occupied);
    counts.clusters = static_cast<double>(channels == 0 ? 1 : clusters);
    return EstimateBits(counts, statistics);
  };

  const int64_t round = lanes * decoders, rest = channel_count % round, whole_rounds = channel_count / round;
  const double whole_bits = static_cast<double>(whole_rounds) * micro_block_bits(lanes);
  int64_t bytes = 0;
  for (int64_t decoder = 0; decoder < decoders; ++decoder) {
    const int64_t turn = u85 ? 4 : 1;
    const int64_t channels =
        rest / (turn * decoders) * turn + std::clamp(rest % (turn * decoders) - decoder * turn, int64_t{0}, turn);
    const bool has_rest = u85 ? rest > 0 : channels > 0;
    if (whole_rounds == 0 && !has_rest) continue;
    const double bits = statistics.header_bits + whole_bits + (has_rest ? micro_block_bits(channels) : 0);
    bytes += RoundUp(static_cast<int64_t>(bits / 8) + 1, 16);
  }
  return bytes;
}

}  // namespace carina
