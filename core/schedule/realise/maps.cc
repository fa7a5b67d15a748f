#include <algorithm>
#include <numeric>

#include "core/base/math.h"
#include "core/schedule/memory/allocator.h"
#include "core/schedule/realise/placement.h"

namespace carina {
namespace {

// The allocator goes on until it is within this factor of the bytes that are live at once, even if it is below the
// limit sooner. Packed tightly, the free space is in one piece, which suits the weights.
constexpr double kTightEnough = 1.02;

class MapPlacer {
 public:
  MapPlacer(const Workshop& workshop, const Path& path)
      : workshop_(workshop),
        usage_(workshop.usage),
        program_(usage_.program()),
        host_of_(program_.buffers.size()),
        is_low_(program_.buffers.size()) {
    placement_.plans.resize(usage_.steps());
    std::iota(host_of_.begin(), host_of_.end(), 0);
    for (uint32_t id = 0; id < program_.buffers.size(); ++id)
      placement_.storage.push_back(FirstStorage(npu::BufferId{id}));
    for (const npu::BufferId id : path.far_maps) {
      StorageOf(id).region = Region::kArena;
      if (const std::optional<npu::BufferId> port = program_[id].staged_port) {
        host_of_[Index(id)] = Index(*port);
        StorageOf(id).region = StorageOf(*port).region;
        StorageOf(id).offset = StorageOf(*port).offset;
      }
    }
  }

  void AddWhole(int64_t step) {
    Group& group = placement_.groups.emplace_back(Range{step, step + 1});
    const npu::Layer* layer = program_.layer(step);
    if (layer == nullptr || IsDropped(program_, placement_.storage, step)) return;
    group.stripes = {{step, {0, layer->shape.height}}};
    const std::optional<npu::BufferId> input = usage_.InPlaceInput(step);
    if (input && MayShareBytes(*input, layer->output.buffer))
      host_of_[Index(layer->output.buffer)] = host_of_[Index(*input)];
  }

  void AddCascade(const Path::Leg& leg) {
    const Cascade down = CascadeOf(*leg.choice, false).value();
    const Cascade::Layout layout = down.Lay();
    // Working down puts the result below the input. If the input is low itself, work up, or each would sink further.
    if (layout.overlap && is_low_[host_of_[Index(layout.overlap->input)]]) {
      if (const std::optional<Cascade> up = CascadeOf(*leg.choice, true)) return Adopt(leg, *up, up->Lay(), true);
    }
    Adopt(leg, down, layout, false);
  }

  // `is_whole` tells by step whether the path runs it whole. In a cascade, a layer fetches its own weights.
  void AddResident(const SharedWeights& shared, const std::vector<bool>& is_whole) {
    ResidentRoom room{shared.steps, true};
    std::erase_if(room.steps, [&](int64_t step) { return !is_whole[step]; });
    if (room.steps.size() < 2) return;
    // All must take the weights in one order, so the first one's tiling serves for all.
    const int64_t rows = program_.layer(room.steps.front())->shape.height;
    const Tiler::Request request = RequestFor(workshop_, placement_, room.steps.front(), rows, true);
    const Tiling& tiling = workshop_.tiler.Best(request).tiling;
    for (const int64_t step : room.steps) placement_.plans[step] = {request, tiling};
    const EncodedSlice& first = EncodedWhole(room.steps.front());
    for (const int64_t step : room.steps) room.holds_scales &= EncodedWhole(step).scales == first.scales;
    room.bytes.end = room.holds_scales ? first.size_bytes() : std::ssize(first.weights->bytes);
    placement_.residents.push_back(std::move(room));
  }

  Placement Finish(int64_t sram_bytes) && {
    const bool is_dedicated = usage_.sram() == Region::kFast;
    placement_.arena_bytes = AllocateRegion(Region::kArena, is_dedicated ? 0 : sram_bytes);
    if (is_dedicated) placement_.fast_bytes = AllocateRegion(Region::kFast, sram_bytes);
    placement_.sram_limit = std::max(sram_bytes, is_dedicated ? placement_.fast_bytes : placement_.arena_bytes);
    return std::move(placement_);
  }

 private:
  // The SRAM for the weights of some steps of a cascade, which repeat one another.
  struct CascadeRoom {
    Range users;
    LiveBuffer buffer;
  };

  Storage& StorageOf(npu::BufferId id) { return placement_.storage[Index(id)]; }

  // In SRAM if it can be, and whole.
  Storage FirstStorage(npu::BufferId id) const {
    const npu::Buffer& buffer = program_[id];
    Storage storage{.region = usage_.sram(), .bricks = usage_[id].bricks, .live = usage_[id].live};
    if (usage_[id].residence == Residence::kFar) storage.region = buffer.constant ? Region::kConstants : Region::kArena;
    if (buffer.fixed_place) {
      storage.region = buffer.fixed_place->region;
      storage.offset = buffer.fixed_place->bytes.begin;
    }
    return storage;
  }

  // A copy that stands for its port must keep its bytes, since others may read the port later.
  bool MayShareBytes(npu::BufferId input, npu::BufferId output) {
    return StorageOf(input).region == StorageOf(output).region && !IsUnstaged(program_, placement_.storage, input) &&
           !IsUnstaged(program_, placement_.storage, output);
  }

  const EncodedSlice& EncodedWhole(int64_t step) const {
    const npu::Layer& layer = *program_.layer(step);
    return workshop_.encoder.Slices(layer, layer.shape.depth, placement_.plans[step].tiling).front();
  }

  std::optional<Cascade> CascadeOf(const Choice& choice, bool upward) const {
    Cascade cascade(usage_, choice.steps.end, choice.stripe_rows, upward);
    while (cascade.steps() != choice.steps) {
      if (!cascade.Extend()) return std::nullopt;
    }
    return cascade;
  }

  void Adopt(const Path::Leg& leg, const Cascade& cascade, const Cascade::Layout& layout, bool upward) {
    const Range steps = cascade.steps();
    KeepLiveThroughout(steps);
    for (const Cascade::Layout::Ring& ring : layout.rings) {
      StorageOf(ring.buffer).ring_rows = ring.rows;
      if (!ring.carries) StorageOf(ring.buffer).live = usage_[ring.buffer].live;
    }
    if (const auto& overlap = layout.overlap; overlap && StorageOf(overlap->input).region == usage_.sram() &&
                                              StorageOf(overlap->output).region == usage_.sram()) {
      const auto input = static_cast<int>(host_of_[Index(overlap->input)]);
      const auto output = static_cast<int>(Index(overlap->output));
      overlaps_.push_back({upward ? input : output, upward ? output : input, overlap->bytes});
      is_low_[output] = !upward;
    }

    Group& group = placement_.groups.emplace_back(steps, cascade.Stripes(layout));
    std::erase_if(group.stripes,
                  [&](const Stripe& stripe) { return IsDropped(program_, placement_.storage, stripe.step); });
    int position = -1;
    for (int64_t step = steps.begin; step < steps.end; ++step) {
      if (!usage_.Repeats(step)) ++position;
      PlanMember(step, cascade.rate(step), (leg.weights->fetched >> position & 1) != 0, steps);
    }
  }

  // The steps of a cascade take turns, so whatever one of them uses is live during all.
  void KeepLiveThroughout(Range steps) {
    for (int64_t step = steps.begin; step < steps.end; ++step) {
      for (const auto& ids : {npu::ReadsOf(program_.steps[step]), npu::WritesOf(program_.steps[step])}) {
        for (const npu::BufferId id : ids) {
          Range& live = StorageOf(id).live;
          if (!live.empty()) live = {std::min(live.begin, steps.begin), std::max(live.end, steps.end)};
        }
      }
    }
  }

  void PlanMember(int64_t step, int64_t rows, bool fetches, Range cascade_steps) {
    const Tiler::Request request = RequestFor(workshop_, placement_, step, rows, fetches);
    placement_.plans[step] = {request, workshop_.tiler.Best(request).tiling};
    if (!fetches) return;
    const EncodedSlice& slice = EncodedWhole(step);
    const bool shares_room = usage_.Repeats(step) && slice.weights == EncodedWhole(step - 1).weights &&
                             slice.scales == EncodedWhole(step - 1).scales;
    if (!shares_room) cascade_rooms_.push_back({{step, step}, {slice.size_bytes(), cascade_steps}});
    ++cascade_rooms_.back().users.end;
  }

  // Returns the size of the region. Up to `enough_bytes`, a tighter allocation is of little use.
  int64_t AllocateRegion(Region region, int64_t enough_bytes) {
    const auto is_here = [&](size_t id) {
      return placement_.storage[id].region == region && !placement_.storage[id].live.empty();
    };
    AllocationProblem problem;
    std::vector<int> position(host_of_.size(), -1);  // In the problem, by host.
    for (size_t id = 0; id < host_of_.size(); ++id) {
      if (!is_here(id)) continue;
      const Storage& storage = placement_.storage[id];
      int& at = position[host_of_[id]];
      if (at < 0) {
        at = static_cast<int>(problem.buffers.size());
        problem.buffers.push_back({StoredBytes(program_.buffers[id], storage), storage.live});
      }
      LiveBuffer& buffer = problem.buffers[at];
      buffer.live = {std::min(buffer.live.begin, storage.live.begin), std::max(buffer.live.end, storage.live.end)};
      if (program_.buffers[id].tensor >= 0) buffer.alignment = workshop_.tensor_alignment;
    }
    const size_t map_count = problem.buffers.size();
    if (region == usage_.sram()) {
      for (const CascadeRoom& room : cascade_rooms_) problem.buffers.push_back(room.buffer);
      for (const ResidentRoom& room : placement_.residents)
        problem.buffers.push_back({room.bytes.size(), StayOf(room.steps)});
      for (const AllowedOverlap& overlap : overlaps_)
        problem.overlaps.push_back({position[overlap.lower], position[overlap.upper], overlap.bytes});
    }

    const auto tight_bytes = static_cast<int64_t>(kTightEnough * static_cast<double>(LiveBytesBound(problem)));
    const Allocation allocation = Allocate(problem, std::min(enough_bytes, tight_bytes));
    CheckAllocation(problem, allocation);
    for (size_t id = 0; id < host_of_.size(); ++id) {
      if (is_here(id)) placement_.storage[id].offset = allocation.offsets[position[host_of_[id]]];
    }
    if (region == usage_.sram()) PlaceRooms(std::span(allocation.offsets).subspan(map_count));
    return allocation.size_bytes;
  }

  void PlaceRooms(std::span<const int64_t> offsets) {
    auto offset = offsets.begin();
    for (const CascadeRoom& room : cascade_rooms_) {
      for (int64_t step = room.users.begin; step < room.users.end; ++step) placement_.plans[step].room_offset = *offset;
      ++offset;
    }
    for (ResidentRoom& room : placement_.residents) {
      room.bytes = {*offset, *offset + room.bytes.size()};
      ++offset;
    }
  }

  const Workshop& workshop_;
  const Usage& usage_;
  const npu::Program& program_;
  Placement placement_;
  // Buffers that lie exactly on one another are allocated as one. This gives the first of them, their host, by buffer.
  std::vector<size_t> host_of_;
  std::vector<bool> is_low_;              // By host: it is the lower of an overlapping pair.
  std::vector<AllowedOverlap> overlaps_;  // Between hosts.
  std::vector<CascadeRoom> cascade_rooms_;
};

}  // namespace

Tiler::Request RequestFor(const Workshop& workshop, const Placement& placement, int64_t step, int64_t rows,
                          bool weights_in_sram) {
  const npu::Layer& layer = *workshop.usage.program().layer(step);
  const MapSet far_maps = MapsWhere(layer, [&](npu::BufferId id) {
    return workshop.machine.PortOf(placement.storage[Index(id)].region) == kExternalPort;
  });
  return {step, std::min(rows, layer.shape.height), layer.shape.depth, weights_in_sram, far_maps};
}

Placement PlaceMaps(const Workshop& workshop, const Path& path, int64_t sram_bytes) {
  MapPlacer placer(workshop, path);
  std::vector<bool> is_whole(workshop.usage.steps());
  for (const Path::Leg& leg : path.legs) {
    if (leg.choice->is_cascade()) {
      placer.AddCascade(leg);
    } else {
      placer.AddWhole(leg.choice->steps.begin);
      is_whole[leg.choice->steps.begin] = true;
    }
  }
  for (const SharedWeights* shared : path.residents) placer.AddResident(*shared, is_whole);
  return std::move(placer).Finish(sram_bytes);
}

}  // namespace carina
