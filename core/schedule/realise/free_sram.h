#pragma once

// Which bytes of SRAM are free, and since when. Time is counted in steps or in commands, as the caller likes.

#include <functional>
#include <optional>
#include <vector>

#include "core/schedule/realise/placement.h"

namespace carina {

// Bytes that are taken for some time.
struct Rectangle {
  Range bytes, time;
};

// What the maps take of SRAM, with time in steps, in the order of their births.
std::vector<Rectangle> MapsInSram(const Usage& usage, const Placement& placement);

// For each address, the time from which nothing that is known so far uses it. Callers go forward in time, and tell it
// of each use that begins before the end of what they ask about.
class FreeSram {
 public:
  struct Stretch {
    Range bytes;
    int64_t free_from = 0;
  };

  explicit FreeSram(int64_t size_bytes) : stretches_{{{0, size_bytes}}} {}

  void Occupy(Range bytes, int64_t until);
  // Takes what came free before a time as having come free then. That keeps the stretches few.
  void ForgetBefore(int64_t time);

  // The sizes of the gaps that are free at a time.
  std::vector<int64_t> GapSizes(int64_t time) const;
  // Some bytes, cut where the time from which they are free changes.
  std::vector<Stretch> StretchesOf(Range bytes) const;

  // The offset of `size_bytes` that are free at `time`, and for which the sum of `delay(free_from)` over the bytes is
  // least. Of equally good ones it takes `preferred`, and otherwise the lowest: the maps are packed from the bottom, so
  // high bytes stay free for longer and are better left to weights that must wait long.
  std::optional<int64_t> Find(int64_t size_bytes, int64_t time, const std::function<int64_t(int64_t)>& delay,
                              std::optional<int64_t> preferred) const;

 private:
  // Returns the index of the stretch that begins at the address.
  size_t SplitAt(int64_t address);
  void JoinEqualNeighbours(size_t first, size_t end);

  std::vector<Stretch> stretches_;  // By address. They cover the SRAM.
};

}  // namespace carina
