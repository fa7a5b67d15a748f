#include "core/formats/firmware/head_planner.h"

#include <algorithm>
#include <functional>

namespace carina {
namespace {

// The buffers that have a place, indexed by time, so that placing one looks only at those that are live with it.
class PlacedBuffers {
 public:
  explicit PlacedBuffers(int64_t steps) : steps_(steps), starting_(steps), covering_(2 * steps) {}

  void Add(const HeadBuffer& buffer, int64_t offset) {
    const Extent extent{offset, offset + buffer.size_bytes};
    end_ = std::max(end_, extent.second);
    starting_[buffer.first_step].push_back(extent);
    for (int64_t low = steps_ + buffer.first_step, high = steps_ + buffer.last_step + 1; low < high;
         low /= 2, high /= 2) {
      if (low % 2 == 1) covering_[low++].push_back(extent);
      if (high % 2 == 1) covering_[--high].push_back(extent);
    }
  }

  int64_t LowestGapFor(const HeadBuffer& buffer) const {
    // Another buffer is in the way if it is live at this one's first step, or starts at a later one.
    std::vector<Extent> taken;
    for (int64_t node = steps_ + buffer.first_step; node > 0; node /= 2)
      taken.insert(taken.end(), covering_[node].begin(), covering_[node].end());
    for (int64_t step = buffer.first_step + 1; step <= buffer.last_step; ++step)
      taken.insert(taken.end(), starting_[step].begin(), starting_[step].end());
    std::ranges::sort(taken);
    int64_t offset = 0;
    for (const auto& [begin, end] : taken) {
      if (begin - offset >= buffer.size_bytes) break;
      offset = std::max(offset, end);
    }
    return offset;
  }

  int64_t end() const { return end_; }

 private:
  using Extent = std::pair<int64_t, int64_t>;

  int64_t steps_, end_ = 0;
  std::vector<std::vector<Extent>> starting_;  // By step.
  // A segment tree, whose leaves are the steps. A node holds buffers that are live at every step below it.
  std::vector<std::vector<Extent>> covering_;
};

}  // namespace

int64_t HeadBytes(std::vector<HeadBuffer> buffers) {
  if (buffers.empty()) return 0;
  PlacedBuffers placed(std::ranges::max(buffers, {}, &HeadBuffer::last_step).last_step + 1);
  std::ranges::reverse(buffers);
  std::ranges::stable_sort(buffers, std::greater<>(), &HeadBuffer::size_bytes);
  for (const HeadBuffer& buffer : buffers) {
    if (buffer.offset) placed.Add(buffer, *buffer.offset);
  }
  for (const HeadBuffer& buffer : buffers) {
    if (!buffer.offset) placed.Add(buffer, placed.LowestGapFor(buffer));
  }
  return placed.end();
}

}  // namespace carina
