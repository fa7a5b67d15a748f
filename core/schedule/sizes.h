#pragma once

// For which sizes of SRAM a schedule is realised. Each costs time, and a budget between two gets the smaller.

#include <optional>
#include <span>
#include <vector>

#include "core/schedule/front.h"
#include "core/schedule/search/path.h"

namespace carina {

// A dedicated SRAM is a memory of its own, so these are the sizes in which memories are built. They begin with none at
// all, and end with the first that is not below `dedicated_bytes`, or with `ample_bytes`.
std::vector<int64_t> DedicatedSizes(int64_t ample_bytes, std::optional<int64_t> dedicated_bytes);

// Where the arena shares the SRAM, any size may be what is left of it. These are the first to try: the least, and
// those at which the estimates put `Size`, the end of the gains, and the end of all use for SRAM.
std::vector<int64_t> FirstSharedSizes(const PathFinder& finder, Executor& executor);

// A size that has been tried, and what came of it.
struct Trial {
  int64_t size_bytes = 0;
  Offer result;
};

// More sizes, between those where a budget would lose the most. None if the trials are close enough, or many.
std::vector<int64_t> NextSharedSizes(const PathFinder& finder, std::vector<Trial> trials);

}  // namespace carina
