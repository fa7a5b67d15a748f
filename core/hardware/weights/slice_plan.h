#pragma once

// Where a standard stream's slices start, and how each is coded.

#include <cstdint>
#include <vector>

#include "core/hardware/weights/palette.h"

namespace carina::weights {

// The fields of a slice's header that are always present, and the filler that its last chunk has on average.
inline constexpr int kSliceOverheadBits = 23 + 6;
// What it costs to leave a slice for one that holds only a run of zeros and to come back, without palette entries.
inline constexpr int kZeroSliceOverheadBits = 2 * (23 + 13) + 18;

// Fewer zeros in a row never repay a slice of their own.
inline constexpr uint32_t kLeastZeroCluster = 16;

inline constexpr int kNoZeroRuns = -1;

struct PlannedSlice {
  size_t end = 0;  // It starts where the previous one ends.
  int palette = 0;
  IndexCoding coding;
  int run_remainder_bits = kNoZeroRuns;  // 0 to 3 with zero runs.
};

// A slice may hold more indices than the format allows. One with zero runs but only zeros can code one as an index.
struct SlicePlan {
  std::vector<Palette> palettes;
  std::vector<PlannedSlice> slices;
};

// Chooses one palette for slices with zero runs and one for those without, from histograms. Then finds the cheapest
// path through all codings by dynamic programming. `symbols` are at most kMaxPlanSymbols.
inline constexpr size_t kMaxPlanSymbols = 1 << 16;
SlicePlan PlanSlices(ByteView symbols, Alphabet alphabet);

}  // namespace carina::weights
