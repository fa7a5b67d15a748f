#include "core/schedule/scheduler.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/schedule/realise/realise.h"
#include "core/schedule/sizes.h"

namespace carina {
namespace {

// A path counts only the bytes that are live together, so its allocation can have gaps and overshoot the size. It is
// then found again with a growing reserve for them. At each try, a leg that uses all of the reserve pays the next of
// these shares of the cycles: the legs that gain little by a tight fit give way first.
constexpr double kSurcharges[] = {0.01, 0.03, 0.1, 0.3, 1, 3};
// A size of shared SRAM is only a place to look, so a schedule may overshoot it by one part in so many.
constexpr int64_t kOvershootParts = 100;

// The first placement that takes at most `enough_bytes`, or else the smallest.
Placement Place(const Workshop& workshop, const PathFinder& finder, int64_t size_bytes, int64_t enough_bytes) {
  Path path = finder.Fastest(size_bytes);
  Placement placement = PlaceMaps(workshop, path, size_bytes);
  const double cycles = path.cycles;
  int64_t reserve_bytes = 0;
  for (const double surcharge : kSurcharges) {
    if (placement.sram_limit <= enough_bytes) break;
    reserve_bytes = std::min(reserve_bytes * 3 / 2 + placement.sram_limit - size_bytes, size_bytes);
    const double cycles_per_byte = surcharge * cycles / static_cast<double>(std::max<int64_t>(reserve_bytes, 1));
    Path other = finder.Fastest(size_bytes, {reserve_bytes, cycles_per_byte});
    if (other.legs == path.legs && other.far_maps == path.far_maps) continue;
    Placement smaller = PlaceMaps(workshop, other, size_bytes);
    if (smaller.sram_limit >= placement.sram_limit) continue;
    path = std::move(other);
    placement = std::move(smaller);
  }
  PlanSlices(workshop, path, placement);
  return placement;
}

}  // namespace

Scheduler::Scheduler(const npu::Program& program, const Target& target, const ScheduleOptions& options,
                     ConstantEncoder& encoder, Executor& executor, const std::stop_token& stop)
    : machine_(target, options.max_blockdep),
      usage_(program, target.mode, options.freedoms),
      tiler_(usage_, machine_),
      workshop_{usage_, tiler_, machine_, encoder, options.tensor_alignment} {
  const PathFinder finder(usage_, tiler_, machine_, executor);
  const auto add_candidates = [&](const std::vector<int64_t>& sizes) {
    const size_t first = candidates_.size();
    candidates_.resize(first + sizes.size());
    executor.ForEach(sizes.size(), [&](size_t k) {
      if (stop.stop_requested()) throw Cancelled();
      candidates_[first + k] = CandidateFor(finder, sizes[k]);
    });
  };
  if (usage_.sram() == Region::kFast) {
    add_candidates(DedicatedSizes(finder.ample_bytes(), options.dedicated_bytes));
    // A size is tried only for budgets above the size before it, so no smaller one may count on it.
    for (size_t k = 1; k < candidates_.size(); ++k)
      candidates_[k].budget_bytes = std::max(candidates_[k].budget_bytes, candidates_[k - 1].size_bytes + 16);
  } else {
    for (std::vector<int64_t> sizes = FirstSharedSizes(finder, executor); !sizes.empty();) {
      add_candidates(sizes);
      std::vector<Trial> trials;
      for (const Candidate& candidate : candidates_)
        trials.push_back({candidate.size_bytes, {candidate.price.sram_bytes, candidate.price.cycles}});
      sizes = NextSharedSizes(finder, std::move(trials));
    }
  }
  if (std::ranges::none_of(candidates_, [](const Candidate& candidate) { return candidate.price.fits_driver; }))
    throw InputError("the model needs more commands in a row than the 16 MiB that the driver takes; split the model");
  std::erase_if(candidates_, [](const Candidate& candidate) { return !candidate.price.fits_driver; });
}

Scheduler::Candidate Scheduler::CandidateFor(const PathFinder& finder, int64_t size_bytes) const {
  const int64_t overshoot_bytes = usage_.sram() == Region::kFast ? 0 : size_bytes / kOvershootParts;
  Placement placement = Place(workshop_, finder, size_bytes, size_bytes + overshoot_bytes);
  ConstantPool pool;
  const Price price = PriceOf(Realise(workshop_, placement, pool), machine_);
  return {price, price.sram_bytes, size_bytes, std::move(placement)};
}

Schedule Scheduler::ScheduleOf(size_t candidate, ConstantPool& pool) const {
  return Realise(workshop_, candidates_[candidate].placement, pool);
}

}  // namespace carina
