#include "core/schedule/search/residents.h"

#include <algorithm>
#include <map>

namespace carina {
namespace {

// Only so many sets of shared weights are considered for each step on average, which keeps the work linear.
constexpr int64_t kMaxMeanSetsPerStep = 64;
// The steps by which their SRAM is free before their first user. A kernel must be done before its bytes can be filled,
// and the filling hides behind the next one.
constexpr int64_t kLeadSteps = 2;

}  // namespace

Range StayOf(const std::vector<int64_t>& users) {
  return {std::max<int64_t>(users.front() - kLeadSteps, 0), users.back() + 1};
}

std::vector<SharedWeights> FindSharedWeights(const Usage& usage, const Tiler& tiler, const Choices& choices) {
  std::map<std::pair<int64_t, size_t>, SharedWeights> by_run_and_kind;
  int64_t run = 0;
  for (int64_t step = 0; step < usage.steps(); ++step) {
    const npu::Layer* layer = usage.program().layer(step);
    if (layer == nullptr) ++run;
    if (layer == nullptr || !layer->weights || !usage.freedoms().prefetches) continue;
    SharedWeights& shared = by_run_and_kind[{run, tiler.KindOf(step)}];
    shared.steps.push_back(step);
    shared.bytes = choices[step].front().options.back().bytes;
  }

  std::vector<SharedWeights> all;
  for (auto& [key, shared] : by_run_and_kind) {
    if (shared.steps.size() > 1) all.push_back(std::move(shared));
  }
  std::ranges::stable_sort(all, std::greater<>(), [](const SharedWeights& shared) {
    return static_cast<double>(shared.steps.size() - 1) / static_cast<double>(StayOf(shared.steps).size());
  });
  int64_t work = 0;
  const auto excess = std::ranges::find_if(all, [&](const SharedWeights& shared) {
    work += StayOf(shared.steps).size();
    return work > kMaxMeanSetsPerStep * usage.steps();
  });
  all.erase(excess, all.end());
  return all;
}

Residents ChooseResidents(const std::vector<SharedWeights>& shared, const Usage& usage, const Choices& choices,
                          int64_t sram_bytes) {
  Residents residents{{}, std::vector<const SharedWeights*>(usage.steps()), std::vector<int64_t>(usage.steps())};
  // Maps that can be far do not keep residents out of more than half of the SRAM.
  const int64_t most_for_maps = usage.sram() == Region::kFast ? sram_bytes / 2 : INT64_MAX;
  for (const SharedWeights& candidate : shared) {
    for (const int64_t step : candidate.steps) residents.used_at[step] = &candidate;
    const Range span = StayOf(candidate.steps);
    bool fits = true;
    for (int64_t step = span.begin; step < span.end && fits; ++step) {
      const Choice& whole = choices[step].front();
      const int64_t passing_weights =
          residents.used_at[step] != nullptr ? 0 : whole.LeastWeightRoom(whole.options.back());
      fits = std::min(whole.map_bytes, most_for_maps) + passing_weights + residents.bytes_at[step] + candidate.bytes <=
             sram_bytes;
    }
    if (fits) {
      residents.all.push_back(&candidate);
      for (int64_t step = span.begin; step < span.end; ++step) residents.bytes_at[step] += candidate.bytes;
    } else {
      for (const int64_t step : candidate.steps) residents.used_at[step] = nullptr;
    }
  }
  return residents;
}

}  // namespace carina
