#include "core/schedule/realise/free_sram.h"

#include <algorithm>
#include <span>

namespace carina {
namespace {

// The delays of the bytes of a gap, which are equal within each of its stretches.
class DelaySums {
 public:
  DelaySums(std::span<const FreeSram::Stretch> gap, const std::function<int64_t(int64_t)>& delay) {
    parts_.reserve(gap.size());
    double sum = 0;
    for (const FreeSram::Stretch& stretch : gap) {
      parts_.push_back({stretch.bytes.begin, static_cast<double>(delay(stretch.free_from)), sum});
      sum += parts_.back().delay * static_cast<double>(stretch.bytes.size());
    }
  }

  double Over(Range bytes) const { return Below(bytes.end) - Below(bytes.begin); }

 private:
  struct Part {
    int64_t begin;
    double delay, sum_below;
  };

  double Below(int64_t address) const {
    const Part& part = *std::prev(std::ranges::upper_bound(parts_, address, {}, &Part::begin));
    return part.sum_below + part.delay * static_cast<double>(address - part.begin);
  }

  std::vector<Part> parts_;
};

// Calls visit(stretches) for each gap: the longest rows of stretches that are all free at a time.
template <typename Visit>
void ForEachGap(std::span<const FreeSram::Stretch> stretches, int64_t time, Visit visit) {
  const auto is_free = [time](const FreeSram::Stretch& stretch) { return stretch.free_from <= time; };
  for (auto begin = std::ranges::find_if(stretches, is_free); begin != stretches.end();) {
    const auto end = std::find_if_not(begin, stretches.end(), is_free);
    visit(std::span(begin, end), Range{begin->bytes.begin, std::prev(end)->bytes.end});
    begin = std::find_if(end, stretches.end(), is_free);
  }
}

}  // namespace

std::vector<Rectangle> MapsInSram(const Usage& usage, const Placement& placement) {
  std::vector<Rectangle> maps;
  for (size_t id = 0; id < placement.storage.size(); ++id) {
    const Storage& storage = placement.storage[id];
    if (storage.region != usage.sram() || storage.live.empty()) continue;
    maps.push_back(
        {{storage.offset, storage.offset + StoredBytes(usage.program().buffers[id], storage)}, storage.live});
  }
  std::ranges::sort(maps, {}, [](const Rectangle& map) { return std::pair(map.time, map.bytes); });
  return maps;
}

void FreeSram::Occupy(Range bytes, int64_t until) {
  const size_t first = SplitAt(bytes.begin), end = SplitAt(bytes.end);
  for (size_t k = first; k < end; ++k) stretches_[k].free_from = std::max(stretches_[k].free_from, until);
  JoinEqualNeighbours(first, end);
}

void FreeSram::ForgetBefore(int64_t time) {
  for (Stretch& stretch : stretches_) stretch.free_from = std::max(stretch.free_from, time);
  JoinEqualNeighbours(0, stretches_.size());
}

void FreeSram::JoinEqualNeighbours(size_t first, size_t end) {
  if (first == end) return;
  size_t last = first;
  for (size_t k = first + 1; k < end; ++k) {
    if (stretches_[last].free_from == stretches_[k].free_from) {
      stretches_[last].bytes.end = stretches_[k].bytes.end;
    } else {
      stretches_[++last] = stretches_[k];
    }
  }
  stretches_.erase(stretches_.begin() + static_cast<std::ptrdiff_t>(last + 1),
                   stretches_.begin() + static_cast<std::ptrdiff_t>(end));
}

std::vector<int64_t> FreeSram::GapSizes(int64_t time) const {
  std::vector<int64_t> sizes;
  ForEachGap(stretches_, time, [&](std::span<const Stretch>, Range bytes) { sizes.push_back(bytes.size()); });
  return sizes;
}

std::vector<FreeSram::Stretch> FreeSram::StretchesOf(Range bytes) const {
  std::vector<Stretch> parts;
  auto stretch =
      std::ranges::upper_bound(stretches_, bytes.begin, {}, [](const Stretch& one) { return one.bytes.end; });
  for (; stretch != stretches_.end() && stretch->bytes.begin < bytes.end; ++stretch)
    parts.push_back(
        {{std::max(stretch->bytes.begin, bytes.begin), std::min(stretch->bytes.end, bytes.end)}, stretch->free_from});
  return parts;
}

std::optional<int64_t> FreeSram::Find(int64_t size_bytes, int64_t time, const std::function<int64_t(int64_t)>& delay,
                                      std::optional<int64_t> preferred) const {
  std::optional<std::tuple<double, bool, int64_t>> best;  // The sum, whether it is not the preferred, and the offset.
  ForEachGap(stretches_, time, [&](std::span<const Stretch> gap, Range gap_bytes) {
    if (gap_bytes.size() < size_bytes) return;
    const DelaySums sums(gap, delay);
    const auto consider = [&](int64_t offset) {
      if (offset < gap_bytes.begin || offset + size_bytes > gap_bytes.end) return;
      const std::tuple candidate(sums.Over({offset, offset + size_bytes}), offset != preferred, offset);
      if (!best || candidate < *best) best = candidate;
    };
    // The sum is linear in the offset until either end meets the border of a stretch, so the least is at such a place.
    for (const Stretch& stretch : gap) {
      consider(stretch.bytes.begin);
      consider(stretch.bytes.end - size_bytes);
    }
    if (preferred) consider(*preferred);
  });
  return best ? std::optional(std::get<2>(*best)) : std::nullopt;
}

size_t FreeSram::SplitAt(int64_t address) {
  auto stretch = std::ranges::upper_bound(stretches_, address, {}, [](const Stretch& one) { return one.bytes.end; });
  if (stretch != stretches_.end() && stretch->bytes.begin < address) {
    const Stretch upper{{address, stretch->bytes.end}, stretch->free_from};
    stretch->bytes.end = address;
    stretch = stretches_.insert(stretch + 1, upper);
  }
  return stretch - stretches_.begin();
}

}  // namespace carina
