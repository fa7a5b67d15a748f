#pragma once

#include <cstdint>
#include <vector>

#include "core/base/hwc.h"

namespace carina {

struct LiveBuffer {
  int64_t size_bytes = 0;  // A multiple of 16.
  Range live;              // In steps of any unit.
  int64_t alignment = 16;  // A power of two.
};

// Two buffers that are live together, of which one is filled as the other is emptied. Where `lower` starts no higher
// than `upper` allows, they may share bytes: offset[lower] + size[lower] - bytes <= offset[upper] is enough. `bytes` is
// at most the smaller size. They may also lie apart, in either order.
struct AllowedOverlap {
  int lower = 0, upper = 0;
  int64_t bytes = 0;
};

struct AllocationProblem {
  std::vector<LiveBuffer> buffers;
  std::vector<AllowedOverlap> overlaps;
};

struct Allocation {
  std::vector<int64_t> offsets;
  int64_t size_bytes = 0;
};

// The most bytes that are live at once, less the allowed overlaps. No allocation is smaller.
int64_t LiveBytesBound(const AllocationProblem& problem);

// Places the buffers as low as it can. The search ends at `good_enough_bytes`, at the bound, or after a counted number
// of steps, so the same input gives the same offsets. Thread-safe.
Allocation Allocate(const AllocationProblem& problem, int64_t good_enough_bytes = 0);

// Throws InternalError if buffers collide, are misaligned or exceed the size. Shares no code with the search.
void CheckAllocation(const AllocationProblem& problem, const Allocation& allocation);

}  // namespace carina
