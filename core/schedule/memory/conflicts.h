#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/schedule/memory/allocator.h"

namespace carina::memory {

// The bytes that are live at each step at which that number changes, less the allowed overlaps.
struct LoadProfile {
  std::vector<int64_t> steps, bytes;
};
LoadProfile MeasureLoad(const AllocationProblem& problem);

// The buffers that take up room, in the order of their births.
std::vector<int> OccupyingBuffers(const AllocationProblem& problem);

// Which buffers are live together.
class Conflicts {
 public:
  struct Neighbour {
    int buffer;
    int64_t distance;  // If it lies above, it starts at least this far above the start of the other.
  };

  // Nothing if there are more than `max_pairs`.
  static std::optional<Conflicts> Find(const AllocationProblem& problem, int64_t max_pairs);

  std::span<const Neighbour> Of(int buffer) const {
    return std::span(neighbours_).subspan(starts_[buffer], starts_[buffer + 1] - starts_[buffer]);
  }
  int64_t pairs() const { return std::ssize(neighbours_) / 2; }

 private:
  std::vector<size_t> starts_;
  std::vector<Neighbour> neighbours_;
};

}  // namespace carina::memory
