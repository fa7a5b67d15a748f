// Buffers are stacked from the bottom up: the next one is always one that can lie lowest, and of several the first in
// an order of priority. Some order gives the best allocation there is. The search tries a few natural ones, and then
// keeps moving forward the buffers that stick out above the goal.

#include "core/schedule/memory/allocator.h"

#include <algorithm>
#include <queue>
#include <random>
#include <tuple>

#include "core/schedule/memory/conflicts.h"
#include "core/schedule/memory/sweep.h"

namespace carina {
namespace {

int64_t BoundOf(const AllocationProblem& problem, const memory::LoadProfile& load) {
  int64_t bound = load.bytes.empty() ? 0 : std::ranges::max(load.bytes);
  for (const LiveBuffer& buffer : problem.buffers) bound = std::max(bound, buffer.live.empty() ? 0 : buffer.size_bytes);
  return bound;
}

// What the first orders sort by.
struct BufferTraits {
  int64_t size_bytes = 0;
  int64_t peak_bytes = 0, span = 0;  // The highest load in its life, and how many different loads it sees.
  int lowness = 0;                   // The allowed overlaps that want it below, less those that want it above.
};

std::vector<BufferTraits> TraitsOf(const AllocationProblem& problem, const memory::LoadProfile& load) {
  std::vector<BufferTraits> all;
  for (const LiveBuffer& buffer : problem.buffers) {
    BufferTraits& traits = all.emplace_back(BufferTraits{buffer.size_bytes});
    if (buffer.size_bytes == 0 || buffer.live.empty()) continue;
    auto at = static_cast<size_t>(std::ranges::lower_bound(load.steps, buffer.live.begin) - load.steps.begin());
    for (; load.steps[at] < buffer.live.end; ++at, ++traits.span) {
      traits.peak_bytes = std::max(traits.peak_bytes, load.bytes[at]);
    }
  }
  for (const AllowedOverlap& overlap : problem.overlaps) {
    ++all[overlap.lower].lowness;
    --all[overlap.upper].lowness;
  }
  return all;
}

using Priority = std::tuple<int64_t, int64_t, int64_t>;
constexpr Priority (*kFirstPriorities[])(const BufferTraits&) = {
    [](const BufferTraits& b) { return Priority{b.peak_bytes, b.lowness, b.span}; },
    [](const BufferTraits& b) { return Priority{b.lowness, b.size_bytes, 0}; },
    [](const BufferTraits& b) { return Priority{b.size_bytes * b.span, 0, 0}; },
    [](const BufferTraits& b) { return Priority{b.span, 0, 0}; },
};

class OrderSearch {
 public:
  OrderSearch(const AllocationProblem& problem, const memory::Conflicts& conflicts, int64_t goal_bytes)
      : buffers_(problem.buffers), conflicts_(conflicts), goal_bytes_(goal_bytes) {}

  Allocation Run(const std::vector<int>& by_birth, const std::vector<BufferTraits>& traits) && {
    Stacking current;
    std::vector<Priority> priorities(traits.size());
    for (const auto priority_of : kFirstPriorities) {
      std::ranges::transform(traits, priorities.begin(), priority_of);
      std::vector<int> order = by_birth;
      std::ranges::stable_sort(order, [&](int a, int b) { return priorities[a] > priorities[b]; });
      Stacking stacking = Stack(std::move(order));
      if (best_.size_bytes <= goal_bytes_) return std::move(best_);
      if (current.order.empty() || stacking.excess_bytes < current.excess_bytes) current = std::move(stacking);
    }

    constexpr int64_t kSteps = 4'000'000, kRoundsWhenClose = 32;
    const int64_t rounds = std::clamp<int64_t>(kSteps / (8 * std::ssize(by_birth) + 2 * conflicts_.pairs()), 8, 128);
    for (int64_t round = 0; round < rounds && best_.size_bytes > goal_bytes_; ++round) {
      if (round >= kRoundsWhenClose && best_.size_bytes - goal_bytes_ < goal_bytes_ / 100) break;
      current = Stack(Promote(current));
    }
    return std::move(best_);
  }

 private:
  struct Stacking {
    std::vector<int> order;
    std::vector<int64_t> offsets;
    int64_t excess_bytes = 0;  // Above the goal, summed over the buffers.
  };

  Stacking Stack(std::vector<int> order) {
    Stacking result{std::move(order), std::vector<int64_t>(buffers_.size())};
    std::vector<int64_t>& offsets = result.offsets;  // Until a buffer is placed, the lowest that it can have.
    std::vector<uint8_t> placed(buffers_.size());
    using Candidate = std::pair<int64_t, size_t>;  // An offset, which may be out of date, and a rank.
    std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> raised;
    int64_t size_bytes = 0;

    const auto try_to_place = [&](int64_t offset, size_t rank) {
      const int buffer = result.order[rank];
      if (offset != offsets[buffer]) return raised.emplace(offsets[buffer], rank);
      placed[buffer] = 1;
      for (const auto& [other, distance] : conflicts_.Of(buffer)) {
        const int64_t alignment = buffers_[other].alignment, above = (offset + distance + alignment - 1) & -alignment;
        if (placed[other] == 0) offsets[other] = std::max(offsets[other], above);
      }
      const int64_t end = offset + buffers_[buffer].size_bytes;
      size_bytes = std::max(size_bytes, end);
      result.excess_bytes += std::max<int64_t>(end - goal_bytes_, 0);
    };
    for (size_t rank = 0; rank < result.order.size(); ++rank) try_to_place(0, rank);
    while (!raised.empty()) {
      const auto [offset, rank] = raised.top();
      raised.pop();
      try_to_place(offset, rank);
    }
    if (size_bytes < best_.size_bytes) best_ = {offsets, size_bytes};
    return result;
  }

  // Moves each buffer that ends above the goal forward, by a random distance of up to about an eighth of the order.
  std::vector<int> Promote(const Stacking& stacking) {
    constexpr int64_t kRank = 16;
    const int64_t count = std::ssize(stacking.order), reach = kRank * (count / 8 + 3);
    std::vector<std::pair<int64_t, int>> keyed;
    for (const int buffer : stacking.order) {
      const bool sticks_out = stacking.offsets[buffer] + buffers_[buffer].size_bytes > goal_bytes_;
      keyed.emplace_back(kRank * std::ssize(keyed) - (sticks_out ? static_cast<int64_t>(random_()) % reach : 0),
                         buffer);
    }
    std::ranges::sort(keyed);
    std::vector<int> order(count);
    std::ranges::transform(keyed, order.begin(), &std::pair<int64_t, int>::second);
    return order;
  }

  const std::vector<LiveBuffer>& buffers_;
  const memory::Conflicts& conflicts_;
  int64_t goal_bytes_;
  std::minstd_rand random_;  // The standard fixes its sequence.
  Allocation best_{{}, INT64_MAX};
};

}  // namespace

int64_t LiveBytesBound(const AllocationProblem& problem) { return BoundOf(problem, memory::MeasureLoad(problem)); }

Allocation Allocate(const AllocationProblem& problem, int64_t good_enough_bytes) {
  // A round of the search visits every pair that is live together, which must not make it quadratic.
  const auto conflicts = memory::Conflicts::Find(problem, 250'000 + 16 * std::ssize(problem.buffers));
  if (!conflicts) return memory::AllocateInOneSweep(problem);
  const memory::LoadProfile load = memory::MeasureLoad(problem);
  return OrderSearch(problem, *conflicts, std::max(good_enough_bytes, BoundOf(problem, load)))
      .Run(memory::OccupyingBuffers(problem), TraitsOf(problem, load));
}

}  // namespace carina
