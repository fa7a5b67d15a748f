#include <algorithm>
#include <cmath>
#include <map>

#include "core/schedule/realise/forecast.h"
#include "core/schedule/realise/loads.h"

namespace carina {
namespace {

// How many steps ahead of its use a load may come. Looking further back finds little more room, and would make the time
// grow with the square of the layers.
constexpr int64_t kStepsAhead = 96;
// A need of fewer than so many least pieces gains by sharing a DMA with the one before it.
constexpr int64_t kJoinedPieces = 8;

// Turns times in steps into times in commands. The steps of a cascade take turns, so each has the time of them all.
class StepTimes {
 public:
  StepTimes(std::span<const Command> commands, std::span<const Group> groups)
      : first_step_(groups.front().steps.begin) {
    int64_t end = 0;
    for (const Group& group : groups) {
      const int64_t begin = end;
      while (end < std::ssize(commands) && commands[end].step < group.steps.end) ++end;
      times_.insert(times_.end(), group.steps.size(), Range{begin, end});
    }
  }

  // Steps outside the run count as its first or its last.
  Range Of(Range steps) const { return {At(steps.begin).begin, At(steps.end - 1).end}; }

 private:
  Range At(int64_t step) const { return times_[std::clamp<int64_t>(step - first_step_, 0, std::ssize(times_) - 1)]; }

  int64_t first_step_;
  std::vector<Range> times_;
};

// Joins neighbours until each is worth a DMA of its own. Joined stretches are free when both are.
std::vector<FreeSram::Stretch> Coarsened(const std::vector<FreeSram::Stretch>& stretches, int64_t least_bytes) {
  std::vector<FreeSram::Stretch> coarse;
  for (const FreeSram::Stretch& next : stretches) {
    coarse.push_back(next);
    while (coarse.size() > 1) {
      FreeSram::Stretch &lower = coarse[coarse.size() - 2], &upper = coarse.back();
      const FreeSram::Stretch& earlier = lower.free_from < upper.free_from ? lower : upper;
      if (lower.free_from != upper.free_from && earlier.bytes.size() >= least_bytes) break;
      lower = {{lower.bytes.begin, upper.bytes.end}, std::max(lower.free_from, upper.free_from)};
      coarse.pop_back();
    }
  }
  return coarse;
}

class SramLoader {
 public:
  SramLoader(std::vector<Command>& commands, const Workshop& workshop, const Placement& placement,
             const RunContext& run)
      : commands_(commands),
        workshop_(workshop),
        placement_(placement),
        unborn_maps_(run.maps),
        times_(commands, run.groups),
        free_(placement.sram_limit),
        forecast_(commands, workshop.machine, workshop.usage.sram()),
        least_piece_bytes_(LeastPieceBytes(workshop.machine)) {
    for (const ResidentRoom* room : run.residents) residents_[room->steps.front()] = room;
  }

  // Groups must come in order.
  void Serve(const Group& group) {
    for (; !unborn_maps_.empty() && unborn_maps_.front().time.begin < group.steps.end;
         unborn_maps_ = unborn_maps_.subspan(1))
      free_.Occupy(unborn_maps_.front().bytes, times_.Of(unborn_maps_.front().time).end);
    const int64_t horizon = times_.Of({group.steps.begin - kStepsAhead, group.steps.end}).begin;
    free_.ForgetBefore(horizon);
    forecast_.ForgetBefore(horizon);

    if (const auto resident = residents_.find(group.steps.begin); resident != residents_.end())
      LoadResident(*resident->second);
    const std::vector<Need> needs = FindNeeds(commands_, times_.Of(group.steps), placement_.plans, workshop_);
    const std::vector<std::optional<int64_t>> offsets = OffsetsOfCascade(needs);
    // The places that are settled are taken first, so that no other need gets them.
    for (size_t k = 0; k < needs.size(); ++k) {
      if (offsets[k]) LoadAt(needs[k], *offsets[k]);
    }
    for (size_t k = 0; k < needs.size(); ++k) {
      if (offsets[k]) continue;
      if (const std::optional<int64_t> offset = Find(needs[k], free_, previous_end_)) LoadAt(needs[k], *offset);
    }
  }

  std::vector<Prefetch> TakeLoads() {
    std::ranges::stable_sort(loads_, {}, [](const Prefetch& load) { return load.use.begin; });
    return std::move(loads_);
  }

 private:
  // The place that can be filled soonest. A small need goes right after the one before if that is as good, so that one
  // DMA can bring both.
  std::optional<int64_t> Find(const Need& need, const FreeSram& free, int64_t previous_end) {
    const auto delay = [&](int64_t free_from) { return std::llround(forecast_.Delay(need, free_from)); };
    const bool is_small = need.bytes() < kJoinedPieces * least_piece_bytes_;
    return free.Find(need.bytes(), need.users.front(), delay, is_small ? std::optional(previous_end) : std::nullopt);
  }

  // The weights of a cascade are all in use together. Early places can scatter the free space so that they no longer
  // all fit. Then they take the places that were set aside for them. Other needs get no offset here.
  std::vector<std::optional<int64_t>> OffsetsOfCascade(const std::vector<Need>& needs) {
    std::vector<std::optional<int64_t>> offsets(needs.size());
    if (std::ranges::none_of(needs, [](const Need& need) { return need.room_offset.has_value(); })) return offsets;
    FreeSram trial = free_;
    int64_t previous_end = previous_end_;
    for (size_t k = 0; k < needs.size(); ++k) {
      if (!needs[k].room_offset) continue;
      offsets[k] = Find(needs[k], trial, previous_end);
      if (!offsets[k]) {
        std::ranges::transform(needs, offsets.begin(), &Need::room_offset);
        break;
      }
      previous_end = *offsets[k] + needs[k].bytes();
      trial.Occupy({*offsets[k], previous_end}, needs[k].use().end);
    }
    return offsets;
  }

  void LoadResident(const ResidentRoom& room) {
    Need need;
    for (const int64_t step : room.steps) {
      const Range time = times_.Of({step, step + 1});
      for (int64_t user = time.begin; user < time.end; ++user) need.users.push_back(user);
    }
    need.sources = CoefficientsOf(std::get<Kernel>(commands_[need.users.front()].work));
    if (!room.holds_scales) need.sources.erase(need.sources.begin());
    LoadAt(need, room.bytes.begin);
  }

  // Each part of the place is filled from the time that it comes free.
  void LoadAt(const Need& need, int64_t offset) {
    const Range place{offset, offset + need.bytes()};
    const std::vector<FreeSram::Stretch> stretches = Coarsened(free_.StretchesOf(place), least_piece_bytes_);
    if (!forecast_.Book(need, stretches)) return;
    free_.Occupy(place, need.use().end);
    previous_end_ = place.end;

    const Region sram = workshop_.usage.sram();
    for (const int64_t user : need.users) Redirect(std::get<Kernel>(commands_[user].work), need.sources, sram, offset);
    for (const Range source : need.sources) {
      const int64_t shift = source.begin - offset;
      for (const FreeSram::Stretch& stretch : stretches) {
        const Range to{std::max(stretch.bytes.begin, offset), std::min(stretch.bytes.end, offset + source.size())};
        if (to.empty()) continue;
        const Dma dma{{Region::kConstants, {to.begin + shift, to.end + shift}}, {sram, to}};
        loads_.push_back({dma, stretch.free_from, need.use()});
      }
      offset += source.size();
    }
  }

  std::vector<Command>& commands_;
  const Workshop& workshop_;
  const Placement& placement_;
  std::span<const Rectangle> unborn_maps_;
  StepTimes times_;
  FreeSram free_;
  Forecast forecast_;
  int64_t least_piece_bytes_;
  std::map<int64_t, const ResidentRoom*> residents_;  // By their first step.
  int64_t previous_end_ = 0;                          // Of the place that was taken last.
  std::vector<Prefetch> loads_;
};

}  // namespace

std::vector<Prefetch> LoadIntoSram(std::vector<Command>& commands, const Workshop& workshop, const Placement& placement,
                                   const RunContext& run) {
  if (!workshop.usage.freedoms().prefetches) return {};
  SramLoader loader(commands, workshop, placement, run);
  for (const Group& group : run.groups) loader.Serve(group);
  return loader.TakeLoads();
}

}  // namespace carina
