#pragma once

#include <vector>

#include "core/schedule/search/fetching.h"
#include "core/schedule/search/residents.h"

namespace carina {

// Choices that cover all the steps, in order, and where each map and each layer's weights lie.
struct Path {
  struct Leg {
    const Choice* choice = nullptr;
    const WeightOption* weights = nullptr;
    int64_t slices = 1;

    bool operator==(const Leg&) const = default;
  };
  std::vector<Leg> legs;
  std::vector<npu::BufferId> far_maps;  // Of those that could be in SRAM.
  std::vector<const SharedWeights*> residents;
  double cycles = 0;  // Estimated, with any surcharges.
};

// Asks a path to leave the top of the SRAM free, for the gaps that an allocation will have. A leg may still use it
// where that saves more than the surcharge.
struct Reserve {
  int64_t bytes = 0;
  double cycles_per_byte = 0;
};

// Finds paths through the choices of one program, by dynamic programming over its steps. Thread-safe.
class PathFinder {
 public:
  PathFinder(const Usage& usage, const Tiler& tiler, const Machine& machine, Executor& executor);

  // The least SRAM for which there is a path: 0 with dedicated SRAM.
  int64_t least_bytes() const { return least_bytes_; }
  // The SRAM of the maps if no layer is cut into stripes and none is far by choice.
  int64_t whole_bytes() const { return whole_bytes_; }
  // More SRAM than this is of no use: it holds those maps and all the weights.
  int64_t ample_bytes() const { return ample_bytes_; }

  // The fastest path that it finds within `sram_bytes`, which must be at least least_bytes(). It counts the bytes that
  // are live together, so a real allocation may come out larger. The path refers to this object.
  Path Fastest(int64_t sram_bytes, const Reserve& reserve = {}) const;

 private:
  const Usage& usage_;
  const Machine& machine_;
  Choices choices_;
  std::vector<SharedWeights> shared_weights_;
  std::vector<int64_t> later_weight_bytes_;  // By step: of it and those after it in the same run.
  int64_t least_bytes_ = 0, whole_bytes_ = 0, ample_bytes_ = 0;
};

}  // namespace carina
