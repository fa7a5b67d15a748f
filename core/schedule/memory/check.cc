#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "core/base/error.h"
#include "core/schedule/memory/allocator.h"

namespace carina {

void CheckAllocation(const AllocationProblem& problem, const Allocation& allocation) {
  const auto& buffers = problem.buffers;
  CARINA_CHECK(allocation.offsets.size() == buffers.size(), "{} buffers have {} offsets", buffers.size(),
               allocation.offsets.size());
  std::map<std::pair<int, int>, int64_t> allowed;
  for (const AllowedOverlap& overlap : problem.overlaps) {
    CARINA_CHECK(overlap.bytes <= std::min(buffers.at(overlap.lower).size_bytes, buffers.at(overlap.upper).size_bytes),
                 "buffers {} and {} may share more bytes than one has", overlap.lower, overlap.upper);
    int64_t& bytes = allowed[{overlap.lower, overlap.upper}];
    bytes = std::max(bytes, overlap.bytes);
  }

  using Extent = std::tuple<int64_t, int64_t, int>;       // Its start, its end and its buffer.
  std::vector<std::tuple<int64_t, bool, Extent>> events;  // At a step, deaths come before births.
  for (int i = 0; i < std::ssize(buffers); ++i) {
    const int64_t start = allocation.offsets[i], end = start + buffers[i].size_bytes;
    CARINA_CHECK(start >= 0 && start % buffers[i].alignment == 0, "buffer {} has the misaligned offset {}", i, start);
    if (buffers[i].live.empty() || start == end) continue;
    CARINA_CHECK(end <= allocation.size_bytes, "buffer {} ends at {}, beyond {}", i, end, allocation.size_bytes);
    events.emplace_back(buffers[i].live.begin, true, Extent{start, end, i});
    events.emplace_back(buffers[i].live.end, false, Extent{start, end, i});
  }
  std::ranges::sort(events);

  const auto fits_below = [&](const Extent& lower, const Extent& upper) {
    const auto found = allowed.find({std::get<2>(lower), std::get<2>(upper)});
    return found != allowed.end() && std::get<1>(lower) - found->second <= std::get<0>(upper);
  };
  const auto check_pair = [&](const Extent& a, const Extent& b) {
    CARINA_CHECK(fits_below(a, b) || fits_below(b, a), "buffers {} and {} are live together and collide at offset {}",
                 std::get<2>(a), std::get<2>(b), std::get<0>(b));
  };
  // No allowed overlap puts one buffer strictly inside another, so the live extents are in order of their ends too.
  std::set<Extent> live;
  for (const auto& [step, is_birth, extent] : events) {
    if (!is_birth) {
      live.erase(extent);
      continue;
    }
    const auto self = live.insert(extent).first;
    for (auto next = std::next(self); next != live.end() && std::get<0>(*next) < std::get<1>(extent); ++next) {
      check_pair(extent, *next);
    }
    for (auto next = std::make_reverse_iterator(self); next != live.rend() && std::get<1>(*next) > std::get<0>(extent);
         ++next) {
      check_pair(*next, extent);
    }
  }
}

}  // namespace carina
