#include "core/schedule/choices.h"

#include <algorithm>

#include "core/base/math.h"
#include "core/hardware/command/tiling.h"

namespace carina {
namespace {

constexpr int64_t kMaxCascadeSteps = 32;
// The words that set up a kernel after one of another layer, and after a stripe or a slice of its own.
constexpr double kLayerWords = 36, kRepeatWords = 14;

class ChoiceLister {
 public:
  ChoiceLister(const Usage& usage, const Tiler& tiler, const Machine& machine, bool may_buffer)
      : usage_(usage), tiler_(tiler), machine_(machine), may_buffer_(may_buffer) {}

  int64_t WholeBytes(int64_t step) const {
    const std::optional<npu::BufferId> shared = usage_.InPlaceInput(step);
    return usage_.SramBytes({step, step + 1}) - (shared ? usage_[*shared].sram_bytes() : 0);
  }

  void AddWhole(int64_t step, std::vector<Choice>& choices) const {
    Choice choice{.steps = {step, step + 1}, .map_bytes = WholeBytes(step)};
    const npu::Layer* layer = usage_.program().layer(step);
    if (layer == nullptr) return choices.push_back(choice);
    for (const bool buffered : {false, true}) {
      if (buffered && !(may_buffer_ && HasScaleRecords(*layer))) break;
      const Tiled tiled = tiler_.Best({step, layer->shape.height, layer->shape.depth, buffered});
      choice.cycles = std::max(tiled.body + tiled.latency, kLayerWords * machine_.CyclesPerWord());
      choice.external_load = tiled.external_load;
      if (buffered) {
        const bool may_slice = layer->order == npu::kSameOrder && !layer->reversed_axis && layer->stages.size() == 1;
        choice.buffered = 1;
        choice.weight_bytes = tiled.weight_bytes;
        choice.least_slice_bytes =
            may_slice ? CeilDiv(tiled.weight_bytes * std::min(kSliceGranule, layer->shape.depth), layer->shape.depth)
                      : tiled.weight_bytes;
        choice.slice_cycles = std::max(tiled.latency, 2 * kRepeatWords * machine_.CyclesPerWord());
        // Each slice reads the input again, which shows if that is far away.
        if (!usage_[layer->ifm().buffer].in_sram && layer->shape.depth >= 2 * kSliceGranule) {
          const Tiled thin = tiler_.Best({step, layer->shape.height, kSliceGranule, true});
          const double share = static_cast<double>(kSliceGranule) / static_cast<double>(layer->shape.depth);
          choice.slice_cycles += std::max(thin.body - share * tiled.body, 0.0);
        }
      }
      choices.push_back(choice);
    }
  }

  // `worth_bytes`: saving SRAM below this is of no use, since other steps need as much.
  void AddCascades(int64_t step, int64_t worth_bytes, std::vector<Choice>& choices) const {
    if (!usage_.IsStripeable(step)) return;
    for (const int64_t rows : StripeHeights(*usage_.program().layer(step))) {
      Cascade cascade(usage_, step + 1, rows);
      int64_t whole_peak = 0, whole_traffic = 0;
      while (cascade.steps().size() < kMaxCascadeSteps && cascade.Extend()) {
        const int64_t first = cascade.steps().begin;
        whole_peak = std::max(whole_peak, WholeBytes(first));
        const Cascade::Layout layout = cascade.Lay();
        whole_traffic = 0;
        for (const Cascade::Layout::Ring& ring : layout.rings)
          whole_traffic += usage_[ring.buffer].in_sram ? 0 : usage_[ring.buffer].bytes;
        if (whole_traffic == 0 && layout.ring_bytes > whole_peak) break;
        if (whole_traffic > 0 || (whole_peak > worth_bytes && layout.sram_bytes < whole_peak))
          AddCascade(cascade, layout, rows, choices);
      }
    }
  }

 private:
  std::vector<int64_t> StripeHeights(const npu::Layer& layer) const {
    // Where several of its rows lie in one row of its input's buffer, it takes whole rows of that.
    const npu::Map& input = layer.ifm();
    const bool is_in_memory = layer.stages[0].inputs[0].source == npu::Input::Source::kMemory && input.stride_y > 0;
    const int64_t unit =
        is_in_memory ? std::max<int64_t>(usage_.program()[input.buffer].row_bytes() / input.stride_y, 1) : 1;
    const int64_t height = CeilDiv(layer.shape.height, unit);
    std::vector<int64_t> heights;
    for (const int64_t stripes : {2, 3, 4}) heights.push_back(CeilDiv(height, stripes));
    for (int64_t& rows : heights) rows = rows > 2 ? RoundUp(rows, 2) : rows;
    for (const int64_t rows : {16, 8, 4, 2, 1}) {
      if (rows < heights.back()) heights.push_back(rows);
    }
    heights.erase(std::unique(heights.begin(), heights.end()), heights.end());
    std::erase_if(heights, [&](int64_t rows) { return rows >= height; });
    for (int64_t& rows : heights) rows *= unit;
    return heights;
  }

  struct MemberCost {
    double cycles, external_load;
    int64_t weight_bytes;
  };

  MemberCost Price(const Cascade& cascade, const Cascade::Layout& layout, int64_t step, bool buffered) const {
    const npu::Layer& layer = *usage_.program().layer(step);
    const Tiled tiled = tiler_.Best(RequestFor(usage_, cascade, layout, step, buffered));
    const auto stripes = static_cast<double>(cascade.StripeCount(step, layout));
    const double full =
        static_cast<double>(layer.shape.height) / static_cast<double>(std::min(cascade.rate(step), layer.shape.height));
    const double words =
        cascade.steps().size() == 1 ? kRepeatWords : kLayerWords * static_cast<double>(layer.stages.size());
    double cycles = std::max(full * tiled.body, stripes * tiled.weight_cycles) + stripes * tiled.latency;
    // Where other operations destroy a table, it is loaded for every stripe, with the NPU idle.
    if (const int64_t table = TableBytes(layer.stages[0], machine_.accelerator);
        table > 0 && machine_.accelerator.shram.tables_share_buffers()) {
      cycles += stripes *
                (static_cast<double>(table) * machine_.DmaCyclesPerByte() + machine_.ports[kExternalPort].read_latency);
    }
    // Commands are read while the kernel before runs, but even then they take flash and the port.
    const double commands = stripes * words * machine_.CyclesPerWord();
    return {std::max(cycles, commands) + commands / 4, std::max(full, stripes) * tiled.external_load,
            tiled.weight_bytes};
  }

  // Adds the cascade with no weights in SRAM, and with more and more of those that gain the most for their size.
  void AddCascade(const Cascade& cascade, const Cascade::Layout& layout, int64_t rows,
                  std::vector<Choice>& choices) const {
    struct Gain {
      double cycles, external_load;
      int64_t bytes, position;
    };
    Choice choice{.steps = cascade.steps(), .stripe_rows = rows, .map_bytes = layout.sram_bytes};
    std::vector<Gain> gains;
    double total_gain = 0;
    for (int64_t step = choice.steps.begin; step < choice.steps.end; ++step) {
      const MemberCost direct = Price(cascade, layout, step, false);
      choice.cycles += direct.cycles;
      choice.external_load += direct.external_load;
      if (!may_buffer_ || !HasScaleRecords(*usage_.program().layer(step))) continue;
      const MemberCost buffered = Price(cascade, layout, step, true);
      if (buffered.cycles >= direct.cycles) continue;
      gains.push_back({direct.cycles - buffered.cycles, direct.external_load - buffered.external_load,
                       buffered.weight_bytes, step - choice.steps.begin});
      total_gain += gains.back().cycles;
    }
    choices.push_back(choice);
    std::ranges::stable_sort(gains, std::greater<>(),
                             [](const Gain& gain) { return gain.cycles / static_cast<double>(gain.bytes); });
    double left = total_gain, left_at_last = total_gain;
    for (const Gain& gain : gains) {
      choice.cycles -= gain.cycles;
      choice.external_load -= gain.external_load;
      choice.weight_bytes += gain.bytes;
      choice.buffered |= 1U << gain.position;
      left -= gain.cycles;
      if (&gain != &gains.back() && (left > left_at_last / 2 || left < choice.cycles / 100)) continue;
      choices.push_back(choice);
      left_at_last = left;
    }
  }

  const Usage& usage_;
  const Tiler& tiler_;
  const Machine& machine_;
  bool may_buffer_;
};

// No schedule takes less SRAM than the buffers that no cascade can shrink or overlap.
int64_t UnavoidableBytes(const Usage& usage, const ChoiceLister& lister) {
  int64_t bytes = 0;
  for (int64_t step = 0; step < usage.steps(); ++step) {
    if (!usage.IsStripeable(step)) bytes = std::max(bytes, lister.WholeBytes(step));
  }
  for (uint32_t id = 0; id < usage.program().buffers.size(); ++id) {
    if (usage.program().buffers[id].tensor >= 0) bytes = std::max(bytes, usage[npu::BufferId{id}].sram_bytes());
  }
  return bytes;
}

}  // namespace

Tiler::Request RequestFor(const Usage& usage, const Cascade& cascade, const Cascade::Layout& layout, int64_t step,
                          bool weights_in_sram) {
  const npu::Layer& layer = *usage.program().layer(step);
  Tiler::Request request{step, cascade.rate(step), layer.shape.depth, weights_in_sram};
  int position = 0;
  const auto note = [&](npu::BufferId id) {
    if (!usage[id].in_sram && std::ranges::count(layout.rings, id, &Cascade::Layout::Ring::buffer) > 0)
      request.rolling_maps |= 1U << position;
    ++position;
  };
  note(layer.output.buffer);
  layer.ForEachRead([&](const npu::Stage&, const npu::Input& input) { note(input.map.buffer); });
  return request;
}

Choices ListChoices(const Usage& usage, const Tiler& tiler, const Machine& machine, bool may_buffer, bool may_stripe,
                    Executor& executor) {
  const ChoiceLister lister(usage, tiler, machine, may_buffer);
  const int64_t unavoidable = UnavoidableBytes(usage, lister);
  Choices choices(usage.steps());
  executor.ForEach(choices.size(), [&](size_t step) {
    lister.AddWhole(static_cast<int64_t>(step), choices[step]);
    if (may_stripe) lister.AddCascades(static_cast<int64_t>(step), unavoidable, choices[step]);
    choices[step].shrink_to_fit();
  });
  return choices;
}

}  // namespace carina
