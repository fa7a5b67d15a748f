#include "core/schedule/search/path.h"

#include <algorithm>
#include <ranges>

#include "core/base/error.h"
#include "core/base/math.h"
#include "core/schedule/search/labels.h"
#include "core/schedule/search/seats.h"

namespace carina {
namespace {

// Encoded weights can come out larger than their estimate, and gaps remain between them.
constexpr double kAmpleWeightFactor = 1.125;

// One search, for one size of SRAM.
class PathSearch {
 public:
  PathSearch(const Usage& usage, const FetchModel& fetching, const Residents& residents,
             const std::vector<int64_t>& later_weight_bytes, int64_t sram_bytes, const Reserve& reserve)
      : fetching_(fetching),
        residents_(residents),
        later_weight_bytes_(later_weight_bytes),
        sram_bytes_(sram_bytes),
        reserve_(reserve),
        seats_(AssignSeats(usage, sram_bytes)),
        labels_(usage.steps() + 1) {
    labels_[0].Add({}, 0);
  }

  // Choices must come in the order of their ends.
  void Try(const Choice& choice) {
    int64_t room = sram_bytes_;
    for (int64_t step = choice.steps.begin; step < choice.steps.end && !residents_.all.empty(); ++step)
      room = std::min(room, sram_bytes_ - residents_.bytes_at[step]);

    // Maps that are born here get their memory now. The first is decided alone and any others together, since a
    // choice seldom makes more than two.
    uint64_t first = 0, others = 0;
    int64_t born_bytes = 0;
    for (const MovableMap& map : choice.movable_maps) {
      if (!map.is_born) continue;
      born_bytes += map.bytes;
      if (const Seat seat = seats_[Index(map.buffer)]; seat >= 0) (first == 0 ? first : others) |= uint64_t{1} << seat;
    }
    others &= ~first;
    for (const Label& from : labels_[choice.steps.begin].all()) {
      if (choice.map_bytes - from.far_bytes - born_bytes > room) continue;
      Follow(from, choice, room, 0);
      if (first != 0) Follow(from, choice, room, first);
      if (others == 0) continue;
      Follow(from, choice, room, others);
      Follow(from, choice, room, first | others);
    }
  }

  std::optional<Path> Finish() const {
    if (labels_.back().all().empty()) return std::nullopt;
    const Label* label = &labels_.back().all().front();
    Path path{.residents = residents_.all, .cycles = label->cycles};
    for (; label->previous != nullptr; label = label->previous) {
      path.legs.push_back(label->leg);
      for (const MovableMap& map : label->leg.choice->movable_maps) {
        if (map.is_born && IsFar(map, label->born_far_seats)) path.far_maps.push_back(map.buffer);
      }
    }
    std::ranges::reverse(path.legs);
    return path;
  }

 private:
  bool IsFar(const MovableMap& map, uint64_t far_seats) const {
    const Seat seat = seats_[Index(map.buffer)];
    return seat < 0 ? seat == kAlwaysFar : (far_seats >> seat & 1) != 0;
  }

  // Goes on from a label through a choice, with each of its weight options that fits.
  void Follow(const Label& from, const Choice& choice, int64_t room, uint64_t born_far_seats) {
    Label to = from;
    to.previous = &from;
    to.born_far_seats = born_far_seats;
    FetchModel::Work work{.free_bytes = room - choice.map_bytes + from.far_bytes, .slice_cycles = choice.slice_cycles};
    to.far_byte_steps -= from.far_bytes * choice.steps.size();
    Effort penalty;
    bool loses_sharing = false;
    uint64_t seats_taken = 0;
    for (const MovableMap& map : choice.movable_maps) {
      if (!IsFar(map, map.is_born ? born_far_seats : from.far_seats)) continue;
      penalty = penalty + map.penalty;
      work.slice_cycles += map.slice_penalty;
      loses_sharing |= map.shares_bytes;
      const Seat seat = seats_[Index(map.buffer)];
      const uint64_t bit = seat < 0 ? 0 : uint64_t{1} << seat;
      if (map.is_born) {
        work.free_bytes += map.bytes;
      } else {
        to.far_seats &= ~bit;
        to.far_bytes -= map.bytes;
        to.far_byte_steps -= map.bytes * map.steps_left;
        to.owed_cycles -= map.penalty_from_begin;
      }
      if (map.steps_left <= 0) continue;
      seats_taken |= bit;
      to.far_bytes += map.bytes;
      to.far_byte_steps += map.bytes * map.steps_left;
      to.owed_cycles += map.penalty_from_end;
    }
    to.far_seats |= seats_taken;
    if (loses_sharing) work.free_bytes -= choice.shared_bytes;
    if (work.free_bytes < 0) return;

    Labels& arrivals = labels_[choice.steps.end];
    work.later_bytes = later_weight_bytes_[choice.steps.end];
    const SharedWeights* resident = choice.is_cascade() ? nullptr : residents_.used_at[choice.steps.begin];
    const int64_t free_bytes = work.free_bytes;
    for (const WeightOption& option : std::views::reverse(choice.options)) {
      work.effort = option.effort + penalty;
      work.effort.cycles = std::max(work.effort.cycles, work.effort.external_load);
      const double credit_cycles =
          static_cast<double>(std::min(work.later_bytes, free_bytes)) * fetching_.cycles_per_byte();
      if (arrivals.RulesOut(to, from.cycles + to.owed_cycles + work.effort.cycles, credit_cycles)) continue;
      work.weight_bytes = option.bytes;
      work.free_bytes = free_bytes;
      work.max_slices = choice.is_cascade() || option.bytes == 0 ? 1 : CeilDiv(option.bytes, choice.least_slice_bytes);
      if (resident != nullptr) {
        // Its room is set aside already, and only its first user waits for it.
        if (option.fetched == 0) continue;
        work.weight_bytes = choice.steps.begin == resident->steps.front() ? option.bytes : 0;
        work.free_bytes += work.weight_bytes;
        work.max_slices = 1;
      } else if (choice.LeastWeightRoom(option) > free_bytes) {
        continue;
      }
      const FetchModel::Outcome outcome = fetching_.Run(work, from.credit_bytes);
      // Only what the allocator must place counts against the reserve. Slices of weights go into whatever gaps it
      // leaves.
      const int64_t spare_bytes = free_bytes - (choice.is_cascade() ? option.bytes : 0);
      const double surcharge =
          static_cast<double>(std::max<int64_t>(reserve_.bytes - spare_bytes, 0)) * reserve_.cycles_per_byte;
      to.cycles = from.cycles + outcome.cycles + surcharge;
      to.credit_bytes = outcome.credit_bytes;
      to.leg = {&choice, &option, outcome.slices};
      arrivals.Add(to, fetching_.cycles_per_byte());
    }
  }

  const FetchModel& fetching_;
  const Residents& residents_;
  const std::vector<int64_t>& later_weight_bytes_;
  int64_t sram_bytes_;
  Reserve reserve_;
  std::vector<Seat> seats_;
  std::vector<Labels> labels_;  // By the number of steps that they have run.
};

// The least SRAM for the maps of any path, if all that can be in SRAM are.
int64_t LeastMapBytes(const Choices& choices) {
  std::vector<int64_t> least(choices.size() + 1, INT64_MAX);
  least[0] = 0;
  for (const std::vector<Choice>& ending : choices) {
    for (const Choice& choice : ending)
      least[choice.steps.end] =
          std::min(least[choice.steps.end], std::max(least[choice.steps.begin], choice.map_bytes));
  }
  return least.back();
}

}  // namespace

PathFinder::PathFinder(const Usage& usage, const Tiler& tiler, const Machine& machine, Executor& executor)
    : usage_(usage),
      machine_(machine),
      choices_(ListChoices(usage, tiler, machine, executor)),
      shared_weights_(FindSharedWeights(usage, tiler, choices_)),
      later_weight_bytes_(usage.steps() + 1),
      least_bytes_(usage.sram() == Region::kFast ? 0 : LeastMapBytes(choices_)) {
  for (int64_t step = usage.steps() - 1; step >= 0; --step) {
    const Choice& whole = choices_[step].front();
    whole_bytes_ = std::max(whole_bytes_, whole.map_bytes);
    // Nothing is fetched across a step on the CPU.
    if (usage.program().layer(step) != nullptr)
      later_weight_bytes_[step] = later_weight_bytes_[step + 1] + whole.options.back().bytes;
  }
  const auto weight_bytes = static_cast<double>(std::ranges::max(later_weight_bytes_));
  ample_bytes_ = RoundUp(whole_bytes_ + static_cast<int64_t>(kAmpleWeightFactor * weight_bytes), 16);
}

Path PathFinder::Fastest(int64_t sram_bytes, const Reserve& reserve) const {
  const FetchModel fetching(machine_);
  const auto search_with = [&](const std::vector<SharedWeights>& shared) {
    const Residents residents = ChooseResidents(shared, usage_, choices_, sram_bytes);
    PathSearch search(usage_, fetching, residents, later_weight_bytes_, sram_bytes, reserve);
    for (const std::vector<Choice>& ending : choices_) {
      for (const Choice& choice : ending) search.Try(choice);
    }
    return search.Finish();
  };
  std::optional<Path> path = search_with(shared_weights_);
  // Residents leave room for the steps of their stay to run whole, but not for a cascade that must reach into it.
  if (!path) path = search_with({});
  CARINA_CHECK(path.has_value(), "no path fits {} bytes of SRAM", sram_bytes);
  return std::move(*path);
}

}  // namespace carina
