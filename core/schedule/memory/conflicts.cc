#include "core/schedule/memory/conflicts.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace carina::memory {

LoadProfile MeasureLoad(const AllocationProblem& problem) {
  std::vector<std::pair<int64_t, int64_t>> changes;
  const auto add = [&](Range live, int64_t bytes) {
    if (live.empty()) return;
    changes.emplace_back(live.begin, bytes);
    changes.emplace_back(live.end, -bytes);
  };
  for (const LiveBuffer& buffer : problem.buffers) add(buffer.live, buffer.size_bytes);

  // A pair that may overlap either way round does so one way only.
  std::map<std::pair<int, int>, int64_t> shared;
  for (const AllowedOverlap& overlap : problem.overlaps) {
    int64_t& bytes = shared[std::minmax(overlap.lower, overlap.upper)];
    bytes = std::max(bytes, overlap.bytes);
  }
  for (const auto& [pair, bytes] : shared) {
    const Range a = problem.buffers[pair.first].live, b = problem.buffers[pair.second].live;
    add({std::max(a.begin, b.begin), std::min(a.end, b.end)}, -bytes);
  }

  std::ranges::sort(changes);
  LoadProfile profile;
  int64_t load = 0;
  for (const auto& [step, bytes] : changes) {
    if (profile.steps.empty() || profile.steps.back() != step) {
      profile.steps.push_back(step);
      profile.bytes.emplace_back();
    }
    profile.bytes.back() = load += bytes;
  }
  return profile;
}

std::vector<int> OccupyingBuffers(const AllocationProblem& problem) {
  std::vector<int> order;
  for (int i = 0; i < std::ssize(problem.buffers); ++i) {
    if (problem.buffers[i].size_bytes > 0 && !problem.buffers[i].live.empty()) order.push_back(i);
  }
  std::ranges::stable_sort(order, {}, [&](int i) { return problem.buffers[i].live.begin; });
  return order;
}

std::optional<Conflicts> Conflicts::Find(const AllocationProblem& problem, int64_t max_pairs) {
  const auto& buffers = problem.buffers;
  const std::vector<int> order = OccupyingBuffers(problem);
  const auto for_each_pair = [&](const auto& visit) {
    int64_t pairs = 0;
    for (auto a = order.begin(); a != order.end() && pairs <= max_pairs; ++a) {
      for (auto b = a + 1; b != order.end() && buffers[*b].live.begin < buffers[*a].live.end; ++b, ++pairs) {
        visit(*a, *b);
        visit(*b, *a);
      }
    }
    return pairs <= max_pairs;
  };

  Conflicts conflicts;
  conflicts.starts_.resize(buffers.size() + 1);
  if (!for_each_pair([&](int a, int) { ++conflicts.starts_[a]; })) return std::nullopt;
  std::partial_sum(conflicts.starts_.begin(), conflicts.starts_.end(), conflicts.starts_.begin());
  conflicts.neighbours_.resize(conflicts.starts_.back());
  for_each_pair([&](int a, int b) { conflicts.neighbours_[--conflicts.starts_[a]] = {b, buffers[a].size_bytes}; });

  for (const AllowedOverlap& overlap : problem.overlaps) {
    for (size_t at = conflicts.starts_[overlap.lower]; at < conflicts.starts_[overlap.lower + 1]; ++at) {
      Neighbour& neighbour = conflicts.neighbours_[at];
      if (neighbour.buffer != overlap.upper) continue;
      neighbour.distance = std::min(neighbour.distance, buffers[overlap.lower].size_bytes - overlap.bytes);
    }
  }
  return conflicts;
}

}  // namespace carina::memory
