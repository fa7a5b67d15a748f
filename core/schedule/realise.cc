#include "core/schedule/realise.h"

#include <algorithm>
#include <map>

#include "core/base/error.h"
#include "core/base/math.h"
#include "core/schedule/memory/allocator.h"

namespace carina {
namespace {

class Realiser {
 public:
  Realiser(const Usage& usage, const Tiler& tiler) : usage_(usage), program_(usage.program()), tiler_(tiler) {
    schedule_.plans.resize(usage.steps());
    schedule_.sram = usage.sram();
    for (uint32_t id = 0; id < program_.buffers.size(); ++id) {
      schedule_.storage.push_back(usage.WholeStorage(npu::BufferId{id}));
      host_of_.push_back(id);
    }
  }

  void AddWhole(int64_t step) {
    Group& group = schedule_.groups.emplace_back(Range{step, step + 1});
    const npu::Layer* layer = program_.layer(step);
    if (layer == nullptr) return;
    group.stripes = {{step, {0, layer->shape.height}}};
    if (const std::optional<npu::BufferId> input = usage_.InPlaceInput(step))
      host_of_[Index(layer->output.buffer)] = host_of_[Index(*input)];
  }

  void AddCascade(const Choice& choice) {
    const auto plan = [&](bool upward) -> std::optional<Cascade> {
      Cascade cascade(usage_, choice.steps.end, choice.stripe_rows, upward);
      while (cascade.steps() != choice.steps) {
        if (!cascade.Extend()) return std::nullopt;
      }
      return cascade;
    };
    const Cascade down = plan(false).value();
    const Cascade::Layout layout = down.Lay();
    // Working down puts the result below the input. If the input is low itself, work up, or each would sink further.
    if (layout.overlap && is_low_[host_of_[Index(layout.overlap->input)]]) {
      if (const std::optional<Cascade> up = plan(true)) return Adopt(choice, *up, up->Lay(), true);
    }
    Adopt(choice, down, layout, false);
  }

  void Allocate(int64_t sram_limit, int64_t tensor_alignment) {
    schedule_.arena_bytes =
        AllocateRegion(Region::kArena, schedule_.sram == Region::kArena ? sram_limit : 0, tensor_alignment);
    schedule_.fast_bytes = AllocateRegion(Region::kFast, sram_limit, tensor_alignment);
    schedule_.sram_limit =
        std::max(sram_limit, schedule_.sram == Region::kArena ? schedule_.arena_bytes : schedule_.fast_bytes);
    by_birth_.resize(usage_.steps() + 1);
    for (size_t id = 0; id < schedule_.storage.size(); ++id) {
      const Storage& storage = schedule_.storage[id];
      if (storage.region == schedule_.sram && !storage.live.empty()) by_birth_[storage.live.begin].push_back(id);
    }
  }

  // Legs must come in order, and after the allocation.
  void PlanWhole(const Path::Leg& leg) {
    const int64_t step = leg.choice.steps.begin;
    const npu::Layer* layer = program_.layer(step);
    if (layer == nullptr) return;
    const int64_t depth = layer->shape.depth;
    LayerPlan& plan = schedule_.plans[step];
    plan = {depth, leg.choice.buffered != 0};
    if (plan.buffers_weights) {
      const auto [largest, second] = TwoLargestGaps(step);
      // Estimates of encoded sizes are a few percent off, and slices differ.
      const auto channels_in = [&](int64_t bytes) { return bytes * 15 / 16 * depth / leg.choice.weight_bytes; };
      if (leg.slices > 1 || leg.choice.weight_bytes > largest) {
        const int64_t fitting = RoundDown(channels_in(std::max(largest / 2, second)), kSliceGranule);
        const int64_t slices = std::max(leg.slices, CeilDiv(depth, std::max(fitting, kSliceGranule)));
        if (leg.choice.least_slice_bytes < leg.choice.weight_bytes)
          plan.slice_depth = SliceDepthFor(step, slices, fitting);
        plan.buffers_weights = channels_in(largest) >= plan.slice_depth || leg.choice.weight_bytes <= largest;
        if (!plan.buffers_weights) plan.slice_depth = depth;
      }
    }
    const Tiled tiled = tiler_.Best({step, layer->shape.height, plan.slice_depth, plan.buffers_weights});
    plan.tiling = tiled.tiling;
    plan.slice_bytes = tiled.weight_bytes;
  }

  Schedule Finish() { return std::move(schedule_); }

 private:
  static size_t Index(npu::BufferId id) { return static_cast<size_t>(id); }

  // Whole blocks of the unsliced layer's best depth, where that is near enough.
  int64_t SliceDepthFor(int64_t step, int64_t slices, int64_t fitting) const {
    const Hwc& shape = program_.layer(step)->shape;
    const int64_t even = RoundUp(CeilDiv(shape.depth, slices), kSliceGranule);
    const int64_t block =
        RoundUp(tiler_.Best({step, shape.height, shape.depth, true}).tiling.block.depth, kSliceGranule);
    const int64_t whole_blocks =
        RoundUp(even, block) <= std::min(fitting, even * 3 / 2) ? RoundUp(even, block) : RoundDown(even, block);
    return std::min(whole_blocks > 0 ? whole_blocks : even, shape.depth);
  }

  void Adopt(const Choice& choice, const Cascade& cascade, const Cascade::Layout& layout, bool upward) {
    schedule_.groups.push_back({choice.steps, cascade.Stripes(layout)});
    for (int64_t step = choice.steps.begin; step < choice.steps.end; ++step) {
      const bool buffered = (choice.buffered >> (step - choice.steps.begin) & 1) != 0;
      const Tiled tiled = tiler_.Best(RequestFor(usage_, cascade, layout, step, buffered));
      schedule_.plans[step] = {program_.layer(step)->shape.depth, buffered, tiled.tiling, tiled.weight_bytes};
      if (buffered) weight_rooms_.push_back({RoundUp(tiled.weight_bytes, 16), choice.steps});
      for (const auto& ids : {npu::ReadsOf(program_.steps[step]), npu::WritesOf(program_.steps[step])}) {
        for (const npu::BufferId id : ids) {
          Range& live = schedule_.storage[Index(id)].live;
          if (!live.empty()) live = {std::min(live.begin, choice.steps.begin), std::max(live.end, choice.steps.end)};
        }
      }
    }
    for (const Cascade::Layout::Ring& ring : layout.rings) {
      Storage& storage = schedule_.storage[Index(ring.buffer)];
      storage.region = schedule_.sram;
      storage.ring_rows = ring.rows;
      if (!ring.carries) storage.live = usage_[ring.buffer].live;
    }
    if (const auto& overlap = layout.overlap) {
      const size_t input = host_of_[Index(overlap->input)], output = Index(overlap->output);
      overlaps_.push_back(
          {static_cast<int>(upward ? input : output), static_cast<int>(upward ? output : input), overlap->bytes});
      is_low_[output] = !upward;
    }
  }

  int64_t AllocateRegion(Region region, int64_t good_enough, int64_t tensor_alignment) {
    AllocationProblem problem;
    std::map<size_t, int> position;
    for (size_t id = 0; id < schedule_.storage.size(); ++id) {
      const Storage& storage = schedule_.storage[id];
      if (storage.region != region || storage.live.empty()) continue;
      const auto [found, is_new] = position.emplace(host_of_[id], problem.buffers.size());
      if (is_new) problem.buffers.push_back({StoredBytes(program_.buffers[id], storage), storage.live});
      LiveBuffer& buffer = problem.buffers[found->second];
      buffer.live = {std::min(buffer.live.begin, storage.live.begin), std::max(buffer.live.end, storage.live.end)};
      if (program_.buffers[id].tensor >= 0) buffer.alignment = tensor_alignment;
    }
    if (region == schedule_.sram) {
      problem.buffers.insert(problem.buffers.end(), weight_rooms_.begin(), weight_rooms_.end());
      for (const AllowedOverlap& overlap : overlaps_)
        problem.overlaps.push_back({position.at(overlap.lower), position.at(overlap.upper), overlap.bytes});
    }
    // Packed tightly, the free space is in one piece; so go on past the limit while that is cheap.
    const Allocation allocation = carina::Allocate(problem, std::min(good_enough, LiveBytesBound(problem) * 51 / 50));
    CheckAllocation(problem, allocation);
    for (size_t id = 0; id < schedule_.storage.size(); ++id) {
      Storage& storage = schedule_.storage[id];
      if (storage.region == region && !storage.live.empty())
        storage.offset = allocation.offsets[position.at(host_of_[id])];
    }
    return allocation.size_bytes;
  }

  std::pair<int64_t, int64_t> TwoLargestGaps(int64_t step) {
    for (; next_birth_ <= step; ++next_birth_)
      live_.insert(live_.end(), by_birth_[next_birth_].begin(), by_birth_[next_birth_].end());
    std::erase_if(live_, [&](size_t id) { return schedule_.storage[id].live.end <= step; });
    std::ranges::sort(live_, {}, [&](size_t id) { return std::pair(schedule_.storage[id].offset, id); });
    std::vector<int64_t> gaps = {0, 0};
    int64_t top = 0;
    for (const size_t id : live_) {
      const Storage& storage = schedule_.storage[id];
      gaps.push_back(storage.offset - top);
      top = std::max(top, storage.offset + StoredBytes(program_.buffers[id], storage));
    }
    gaps.push_back(schedule_.sram_limit - top);
    std::ranges::sort(gaps, std::greater<>());
    return {gaps[0], gaps[1]};
  }

  const Usage& usage_;
  const npu::Program& program_;
  const Tiler& tiler_;
  Schedule schedule_;
  std::vector<size_t> host_of_;  // By buffer: the first of those that lie exactly on one another.
  std::map<size_t, bool> is_low_;
  std::vector<AllowedOverlap> overlaps_;  // Between hosts.
  std::vector<LiveBuffer> weight_rooms_;  // Kept clear of feature maps, so that a cascade's weights find room.
  // A sweep through the buffers in SRAM.
  std::vector<std::vector<size_t>> by_birth_;
  std::vector<size_t> live_;
  int64_t next_birth_ = 0;
};

}  // namespace

Schedule Realise(const Path& path, const Usage& usage, const Tiler& tiler, int64_t sram_limit,
                 int64_t tensor_alignment) {
  Realiser realiser(usage, tiler);
  for (const Path::Leg& leg : path.legs)
    leg.choice.stripe_rows > 0 ? realiser.AddCascade(leg.choice) : realiser.AddWhole(leg.choice.steps.begin);
  realiser.Allocate(sram_limit, tensor_alignment);
  for (const Path::Leg& leg : path.legs) {
    if (leg.choice.stripe_rows == 0) realiser.PlanWhole(leg);
  }
  return realiser.Finish();
}

}  // namespace carina
