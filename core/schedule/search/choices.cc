#include "core/schedule/search/choices.h"

#include <algorithm>

#include "core/base/math.h"
#include "core/hardware/command/tiling.h"

namespace carina {
namespace {

// Longer cascades need so many rings and so many weights at once that they gain nothing. It is also the width of
// WeightOption::fetched. Layers that repeat the one before do not count.
constexpr int kMaxCascadeLayers = 32;
// With more stripes than this, a ring is below a hundredth of its map already, and only the commands would grow.
constexpr int64_t kMaxStripes = 128;
// The typical number of words that set up a kernel: of a whole layer; of a stripe after one of another layer, whose
// rings change more registers; and after a stripe or a slice of its own layer. Then those of a transfer.
constexpr double kWholeLayerWords = 24, kStripeWords = 36, kRepeatWords = 14, kTransferWords = 12;
// Commands are read while the kernel before them runs, but the two never overlap perfectly, and they share a port. This
// share of what should be hidden shows all the same.
constexpr double kOverlapLoss = 0.25;
// Fetching the weights of one more layer of a cascade is an option of its own only while at least this share of the
// cycles is still to be gained.
constexpr double kLeastGainLeft = 0.01;

// The buffers of a layer's maps that may lie in either memory, each once.
std::vector<npu::BufferId> MovableBuffers(const Usage& usage, const npu::Layer& layer) {
  std::vector<npu::BufferId> buffers;
  MapsWhere(layer, [&](npu::BufferId id) {
    if (usage[id].residence == Residence::kEither && std::ranges::count(buffers, id) == 0) buffers.push_back(id);
    return false;
  });
  return buffers;
}

MovableMap MovableMapOf(const Usage& usage, npu::BufferId id, Range steps) {
  const BufferUse& use = usage[id];
  return {id, use.bytes, use.live.end - steps.end, use.live.begin >= steps.begin};
}

// Estimates layers, whole or in stripes.
class Estimator {
 public:
  Estimator(const Usage& usage, const Tiler& tiler, const Machine& machine)
      : usage_(usage), tiler_(tiler), machine_(machine) {}

  bool MayFetch(int64_t step) const { return usage_.freedoms().prefetches && HasScaleRecords(LayerAt(step)); }

  // With `far_buffer` in the far memory, and all else in SRAM that can be.
  const Tiled& Tile(int64_t step, int64_t rows, bool fetches, std::optional<npu::BufferId> far_buffer = {}) const {
    return tiler_.Best({step, rows, LayerAt(step).shape.depth, fetches, FarMaps(step, far_buffer)});
  }

  // A stripe with a map in the far memory. There are many of these, so it keeps the weight order of the whole layer.
  const Tiled& TileFarStripe(int64_t step, int64_t rows, npu::BufferId far_buffer) const {
    const Hwc& shape = LayerAt(step).shape;
    const Tiler::Request request{step, std::min(rows, shape.height), shape.depth, MayFetch(step),
                                 FarMaps(step, far_buffer)};
    return tiler_.Reblock(request, Tile(step, shape.height, MayFetch(step), far_buffer).tiling);
  }

  Effort Whole(int64_t step, const Tiled& tiled) const {
    const double busy = tiled.body + tiled.latency;
    if (npu::IsDma(LayerAt(step).function())) return {busy + WordCycles(kTransferWords), tiled.external_load};
    const double commands = WordCycles(kWholeLayerWords);
    return {std::max(busy, commands) + kOverlapLoss * std::min(busy, commands), tiled.external_load};
  }

  // How a layer is cut up in a cascade.
  struct Striping {
    int64_t rows, count;
    bool is_alone;  // No other layer takes turns with it.
  };

  Effort Striped(int64_t step, const Tiled& tiled, const Striping& striping) const {
    const npu::Layer& layer = LayerAt(step);
    const auto stripes = static_cast<double>(striping.count);
    const double full_stripes =
        static_cast<double>(layer.shape.height) / static_cast<double>(std::min(striping.rows, layer.shape.height));
    // A short stripe has less to compute, but reads all the weights.
    double busy = std::max(full_stripes * tiled.body, stripes * tiled.weight_cycles) + stripes * tiled.latency;
    // Where other operations destroy a table, it is loaded for every stripe, with the NPU idle.
    if (machine_.accelerator.shram.tables_share_buffers()) {
      const auto table_bytes = static_cast<double>(TableBytes(layer.stages[0], machine_.accelerator));
      if (table_bytes > 0)
        busy += stripes * (table_bytes * machine_.DmaCyclesPerByte() + machine_.ports[kExternalPort].read_latency);
    }
    const double words = striping.is_alone ? kRepeatWords : kStripeWords * static_cast<double>(layer.stages.size());
    const double commands = stripes * WordCycles(words);
    return {std::max(busy, commands) + kOverlapLoss * commands, std::max(full_stripes, stripes) * tiled.external_load};
  }

  // Whether the step only fills or empties the buffer, a copy for staging. It is dropped if the copy is far.
  bool Stages(int64_t step, npu::BufferId buffer) const {
    const npu::Layer& layer = LayerAt(step);
    const std::optional<npu::BufferId> port = usage_.program()[buffer].staged_port;
    return port && (layer.output.buffer == port || layer.ifm().buffer == port);
  }

  // What one more depth slice adds to a whole layer. Each reads the input again, which shows if that is far.
  double SliceCycles(int64_t step, std::optional<npu::BufferId> far_buffer = {}) const {
    constexpr MapSet kFirstInput = 2;
    const Hwc& shape = LayerAt(step).shape;
    const MapSet far_maps = FarMaps(step, far_buffer);
    const Tiled& whole = Tile(step, shape.height, true, far_buffer);
    const double overhead = std::max(whole.latency, WordCycles(2 * kRepeatWords));
    if ((far_maps & kFirstInput) == 0 || shape.depth < 2 * kSliceGranule) return overhead;
    const Tiled& thin = tiler_.Best({step, shape.height, kSliceGranule, true, far_maps});
    const double share = static_cast<double>(kSliceGranule) / static_cast<double>(shape.depth);
    return overhead + std::max(thin.body - share * whole.body, 0.0);
  }

 private:
  const npu::Layer& LayerAt(int64_t step) const { return *usage_.program().layer(step); }
  double WordCycles(double words) const { return words * machine_.CyclesPerWord(); }

  MapSet FarMaps(int64_t step, std::optional<npu::BufferId> far_buffer) const {
    if (!far_buffer) return usage_.FarMaps(step);
    return usage_.FarMaps(step) | MapsWhere(LayerAt(step), [&](npu::BufferId id) { return id == far_buffer; });
  }

  const Usage& usage_;
  const Tiler& tiler_;
  const Machine& machine_;
};

Choice WholeChoice(const Usage& usage, const Estimator& estimator, int64_t step) {
  Choice choice{.steps = {step, step + 1}};
  const std::optional<npu::BufferId> overwritten = usage.InPlaceInput(step);
  choice.shared_bytes = overwritten ? usage[*overwritten].sram_bytes() : 0;
  choice.map_bytes = usage.SramBytes(choice.steps) - choice.shared_bytes;
  const npu::Layer* layer = usage.program().layer(step);
  if (layer == nullptr) {
    choice.options = {WeightOption{}};
    return choice;
  }

  const auto [height, width, depth] = layer->shape;
  choice.options.push_back({0, 0, estimator.Whole(step, estimator.Tile(step, height, false))});
  const bool fetches = estimator.MayFetch(step);
  if (fetches) {
    const Tiled& tiled = estimator.Tile(step, height, true);
    choice.options.push_back({1, tiled.weight_bytes, estimator.Whole(step, tiled)});
    const bool may_slice = !Reorders(*layer) && layer->stages.size() == 1 && layer->written_weights.empty();
    choice.least_slice_bytes =
        CeilDiv(tiled.weight_bytes * (may_slice ? std::min(kSliceGranule, depth) : depth), depth);
    choice.slice_cycles = estimator.SliceCycles(step);
  }
  for (const npu::BufferId id : MovableBuffers(usage, *layer)) {
    MovableMap& map = choice.movable_maps.emplace_back(MovableMapOf(usage, id, choice.steps));
    map.shares_bytes = overwritten && (id == overwritten || id == layer->output.buffer);
    const Effort if_far =
        estimator.Stages(step, id) ? Effort{} : estimator.Whole(step, estimator.Tile(step, height, fetches, id));
    map.penalty = if_far - choice.options.back().effort;
    if (fetches) map.slice_penalty = estimator.SliceCycles(step, id) - choice.slice_cycles;
  }
  return choice;
}

// Lists the cascades that end at one step.
class CascadeLister {
 public:
  // `choices` has the whole steps. Saving SRAM below `unavoidable_bytes` is of no use, since other steps need as much.
  CascadeLister(const Usage& usage, const Estimator& estimator, const std::vector<int64_t>& whole_bytes,
                int64_t unavoidable_bytes)
      : usage_(usage), estimator_(estimator), whole_bytes_(whole_bytes), unavoidable_bytes_(unavoidable_bytes) {}

  void AddEndingAt(int64_t last, std::vector<Choice>& choices) const {
    if (!usage_.IsStripeable(last) || usage_.Repeats(last + 1)) return;
    for (const int64_t rows : StripeHeights(*usage_.program().layer(last))) {
      Cascade cascade(usage_, last + 1, rows);
      std::vector<MemberTilings> tilings;
      int64_t whole_peak = 0;
      for (int layers = 0; layers < kMaxCascadeLayers && cascade.Extend();) {
        const int64_t first = cascade.steps().begin;
        whole_peak = std::max(whole_peak, whole_bytes_[first]);
        if (usage_.Repeats(first)) continue;
        ++layers;
        const Cascade::Layout layout = cascade.Lay();
        if (layout.ring_bytes > whole_peak) break;
        if (whole_peak > unavoidable_bytes_ && SavesSram(layout, whole_peak))
          choices.push_back(ChoiceOf(cascade, layout, rows, tilings));
      }
    }
  }

 private:
  // A member's stripes with its weights read in place, and fetched. They do not change as the cascade grows.
  struct MemberTilings {
    const Tiled *in_place, *fetched;
  };

  // What fetching one layer's weights saves.
  struct Gain {
    Effort effort;
    int64_t bytes = 0;
    uint32_t bit = 0;
  };

  // Halves, thirds and quarters of the layer, and then powers of two.
  std::vector<int64_t> StripeHeights(const npu::Layer& layer) const {
    // Where several of its rows lie in one row of its input's buffer, it takes whole rows of that.
    const npu::Map& input = layer.ifm();
    const bool is_in_memory = layer.stages[0].inputs[0].source == npu::Input::Source::kMemory && input.stride_y > 0;
    const int64_t unit =
        is_in_memory ? std::max<int64_t>(usage_.program()[input.buffer].row_bytes() / input.stride_y, 1) : 1;
    const int64_t height = CeilDiv(layer.shape.height, unit);
    std::vector<int64_t> heights;
    for (const int64_t stripes : {2, 3, 4}) {
      const int64_t rows = CeilDiv(height, stripes);
      heights.push_back(rows > 2 ? RoundUp(rows, 2) : rows);  // Micro-blocks are mostly two rows high.
    }
    const int64_t thinnest = Pow2(BitLength(CeilDiv(height, kMaxStripes) - 1));
    for (const int64_t factor : {16, 8, 4, 2, 1}) {
      if (factor * thinnest < heights.back()) heights.push_back(factor * thinnest);
    }
    heights.erase(std::unique(heights.begin(), heights.end()), heights.end());
    std::erase_if(heights, [&](int64_t rows) { return rows >= height; });
    for (int64_t& rows : heights) rows *= unit;
    return heights;
  }

  bool SavesSram(const Cascade::Layout& layout, int64_t whole_peak) const {
    // The maps at its ends can go to the far memory, so there it is enough that the rings are small.
    const auto outweighs_the_rings = [&](const Cascade::Layout::Ring& ring) {
      return usage_[ring.buffer].residence == Residence::kEither && usage_[ring.buffer].bytes > layout.ring_bytes;
    };
    return layout.sram_bytes < whole_peak || std::ranges::any_of(layout.rings, outweighs_the_rings);
  }

  Choice ChoiceOf(const Cascade& cascade, const Cascade::Layout& layout, int64_t rows,
                  std::vector<MemberTilings>& tilings) const {
    const Range steps = cascade.steps();
    for (int64_t step = steps.end - 1 - std::ssize(tilings); step >= steps.begin; --step) {
      tilings.push_back({&estimator_.Tile(step, cascade.rate(step), false),
                         &estimator_.Tile(step, cascade.rate(step), estimator_.MayFetch(step))});
    }
    Choice choice{steps, rows, layout.sram_bytes, layout.overlap ? layout.overlap->bytes : 0};
    Effort unfetched;
    std::vector<Gain> gains;
    for (int64_t step = steps.begin; step < steps.end; ++step) {
      const Estimator::Striping striping{cascade.rate(step), cascade.StripeCount(step, layout), steps.size() == 1};
      const MemberTilings& member = tilings[steps.end - 1 - step];
      const Effort in_place = estimator_.Striped(step, *member.in_place, striping);
      const Effort fetched = estimator_.Striped(step, *member.fetched, striping);
      unfetched = unfetched + in_place;
      if (!usage_.Repeats(step)) gains.push_back({{}, member.fetched->weight_bytes, 1U << gains.size()});
      gains.back().effort = gains.back().effort + (in_place - fetched);
      if (usage_.sram() == Region::kFast) AddMovableMaps(step, striping, fetched, layout, choice);
    }
    AddOptions(unfetched, std::move(gains), choice);
    return choice;
  }

  void AddMovableMaps(int64_t step, const Estimator::Striping& striping, const Effort& in_sram,
                      const Cascade::Layout& layout, Choice& choice) const {
    for (const npu::BufferId id : MovableBuffers(usage_, *usage_.program().layer(step))) {
      if (std::ranges::count(layout.rings, id, &Cascade::Layout::Ring::buffer) > 0) continue;
      auto map = std::ranges::find(choice.movable_maps, id, &MovableMap::buffer);
      if (map == choice.movable_maps.end())
        map = choice.movable_maps.insert(map, MovableMapOf(usage_, id, choice.steps));
      map->shares_bytes = layout.overlap && (id == layout.overlap->input || id == layout.overlap->output);
      map->penalty = map->penalty - in_sram;
      if (estimator_.Stages(step, id)) continue;
      const Tiled& tiled = estimator_.TileFarStripe(step, striping.rows, id);
      map->penalty = map->penalty + estimator_.Striped(step, tiled, striping);
    }
  }

  // No weights in SRAM, and then more and more of those that gain the most for their size. There is an option each
  // time that what is left to gain has halved, and one with all of them.
  static void AddOptions(const Effort& unfetched, std::vector<Gain> gains, Choice& choice) {
    std::erase_if(gains, [](const Gain& gain) { return gain.effort.cycles <= 0; });
    std::ranges::sort(gains, std::greater<>(), [](const Gain& gain) {
      return std::pair(gain.effort.cycles / static_cast<double>(gain.bytes), gain.bit);
    });
    double left = 0;
    for (const Gain& gain : gains) left += gain.effort.cycles;
    WeightOption option{0, 0, unfetched};
    choice.options.push_back(option);
    double left_at_last_option = left;
    for (const Gain& gain : gains) {
      option = {option.fetched | gain.bit, option.bytes + gain.bytes, option.effort - gain.effort};
      left -= gain.effort.cycles;
      const bool is_milestone = left <= left_at_last_option / 2 && left >= kLeastGainLeft * option.effort.cycles;
      if (!is_milestone && &gain != &gains.back()) continue;
      choice.options.push_back(option);
      left_at_last_option = left;
    }
  }

  const Usage& usage_;
  const Estimator& estimator_;
  const std::vector<int64_t>& whole_bytes_;
  int64_t unavoidable_bytes_;
};

// No schedule takes less SRAM than the buffers that no cascade can shrink or overlap, unless they can be far.
int64_t UnavoidableBytes(const Usage& usage, const std::vector<int64_t>& whole_bytes) {
  if (usage.sram() == Region::kFast) return 0;
  int64_t bytes = 0;
  for (int64_t step = 0; step < usage.steps(); ++step) {
    if (!usage.IsStripeable(step)) bytes = std::max(bytes, whole_bytes[step]);
  }
  for (uint32_t id = 0; id < usage.program().buffers.size(); ++id) {
    if (usage.program().buffers[id].tensor >= 0) bytes = std::max(bytes, usage[npu::BufferId{id}].sram_bytes());
  }
  return bytes;
}

// Fills in what each map would add to later work if it were far, taking that work to run whole.
void EstimateLaterPenalties(const Usage& usage, Choices& choices) {
  // For each buffer, the steps that use it, each with the sum of the penalties before it. A last entry has the total.
  using Sums = std::vector<std::pair<int64_t, double>>;
  std::vector<Sums> sums(usage.program().buffers.size(), Sums{{INT64_MAX, 0}});
  for (int64_t step = 0; step < usage.steps(); ++step) {
    for (const MovableMap& map : choices[step].front().movable_maps) {
      Sums& of_map = sums[Index(map.buffer)];
      of_map.back().first = step;
      of_map.emplace_back(INT64_MAX, of_map.back().second + map.penalty.cycles);
    }
  }
  const auto from = [&](npu::BufferId id, int64_t step) {
    const Sums& of_map = sums[Index(id)];
    return of_map.back().second - std::ranges::lower_bound(of_map, step, {}, &Sums::value_type::first)->second;
  };
  for (std::vector<Choice>& ending : choices) {
    for (Choice& choice : ending) {
      for (MovableMap& map : choice.movable_maps) {
        map.penalty_from_begin = from(map.buffer, choice.steps.begin);
        map.penalty_from_end = from(map.buffer, choice.steps.end);
      }
    }
  }
}

}  // namespace

Choices ListChoices(const Usage& usage, const Tiler& tiler, const Machine& machine, Executor& executor) {
  const Estimator estimator(usage, tiler, machine);
  Choices choices(usage.steps());
  std::vector<int64_t> whole_bytes(usage.steps());
  executor.ForEach(choices.size(), [&](size_t step) {
    whole_bytes[step] = choices[step].emplace_back(WholeChoice(usage, estimator, static_cast<int64_t>(step))).map_bytes;
  });
  const CascadeLister lister(usage, estimator, whole_bytes, UnavoidableBytes(usage, whole_bytes));
  executor.ForEach(choices.size(), [&](size_t step) {
    lister.AddEndingAt(static_cast<int64_t>(step), choices[step]);
    choices[step].shrink_to_fit();
  });
  if (usage.sram() == Region::kFast) EstimateLaterPenalties(usage, choices);
  return choices;
}

}  // namespace carina
