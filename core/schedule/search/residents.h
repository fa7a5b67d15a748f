#pragma once

#include <vector>

#include "core/schedule/search/choices.h"

namespace carina {

// Layers of one run that have the same weights in the same form, as the steps of an unrolled cell or the items of a
// batch do. If the weights are *resident*, they are fetched for the first of them and stay in SRAM until the last.
struct SharedWeights {
  std::vector<int64_t> steps;
  int64_t bytes = 0;
};

// The steps for which resident weights take SRAM. They begin a little before the first user, so that it need not wait.
Range StayOf(const std::vector<int64_t>& users);

// Those that save the most fetching for the SRAM that they hold come first.
std::vector<SharedWeights> FindSharedWeights(const Usage& usage, const Tiler& tiler, const Choices& choices);

struct Residents {
  std::vector<const SharedWeights*> all;
  // By step: the resident weights that it uses or null, and the bytes of all that are in SRAM meanwhile.
  std::vector<const SharedWeights*> used_at;
  std::vector<int64_t> bytes_at;
};

// Takes shared weights, in order, as long as they leave room for the work that goes on while they stay.
Residents ChooseResidents(const std::vector<SharedWeights>& shared, const Usage& usage, const Choices& choices,
                          int64_t sram_bytes);

}  // namespace carina
