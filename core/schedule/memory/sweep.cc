#include "core/schedule/memory/sweep.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/base/math.h"
#include "core/schedule/memory/conflicts.h"

namespace carina::memory {
namespace {

class Gaps {
 public:
  Gaps() { Add({0, INT64_MAX / 2}); }

  int64_t Take(int64_t size, int64_t alignment) {
    const auto [gap_size, begin] = *by_size_.lower_bound({size + std::max<int64_t>(alignment - 16, 0), 0});
    const int64_t offset = RoundUp(begin, alignment);
    Remove({begin, begin + gap_size});
    Add({begin, offset});
    Add({offset + size, begin + gap_size});
    return offset;
  }

  void Release(Range bytes) {
    const auto next = ends_.lower_bound(bytes.begin);
    const Range after{next->first, next->second};
    if (next != ends_.begin() && std::prev(next)->second == bytes.begin) {
      const Range before{std::prev(next)->first, bytes.begin};
      Remove(before);
      bytes.begin = before.begin;
    }
    if (after.begin == bytes.end) {
      Remove(after);
      bytes.end = after.end;
    }
    Add(bytes);
  }

 private:
  void Add(Range gap) {
    if (gap.empty()) return;
    ends_.emplace(gap.begin, gap.end);
    by_size_.emplace(gap.size(), gap.begin);
  }

  void Remove(Range gap) {
    ends_.erase(gap.begin);
    by_size_.erase({gap.size(), gap.begin});
  }

  std::map<int64_t, int64_t> ends_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
};

}  // namespace

Allocation AllocateInOneSweep(const AllocationProblem& problem) {
  Allocation allocation{std::vector<int64_t>(problem.buffers.size())};
  Gaps gaps;
  std::multimap<int64_t, Range> by_death;
  for (const int index : OccupyingBuffers(problem)) {
    const LiveBuffer& buffer = problem.buffers[index];
    while (!by_death.empty() && by_death.begin()->first <= buffer.live.begin) {
      gaps.Release(by_death.extract(by_death.begin()).mapped());
    }
    const int64_t offset = allocation.offsets[index] = gaps.Take(buffer.size_bytes, buffer.alignment);
    by_death.emplace(buffer.live.end, Range{offset, offset + buffer.size_bytes});
    allocation.size_bytes = std::max(allocation.size_bytes, offset + buffer.size_bytes);
  }
  return allocation;
}

}  // namespace carina::memory
