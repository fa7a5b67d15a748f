#pragma once

#include <tuple>
#include <vector>

#include "core/base/memo.h"
#include "core/hardware/timing/cost.h"
#include "core/schedule/search/usage.h"

namespace carina {

// A kernel's best tiling, and what it then costs.
struct Tiled {
  Tiling tiling;
  double body = 0, latency = 0;  // The latency is fill and drain.
  double weight_cycles = 0;      // For which reading the weights alone would take.
  double external_load = 0;      // The cycles for which it keeps the external port busy.
  int64_t weight_bytes = 0;      // Estimated, with the scales.
};

// Searches block shapes, micro-blocks, traversals and weight formats by the cost model. Layers that are alike in all
// that matters to this are of one *kind*, and share their answers. Thread-safe.
class Tiler {
 public:
  Tiler(const Usage& usage, const Machine& machine);

  // A kernel that makes so many rows and channels of a step's result.
  struct Request {
    int64_t step = 0, rows = 0, depth = 0;
    bool weights_in_sram = false;
    MapSet far_maps = 0;

    bool operator==(const Request&) const = default;
  };
  const Tiled& Best(Request request) const;

  // The best block for a kernel whose weights are encoded for `tiling`, so that only its height and width can change.
  const Tiled& Reblock(const Request& request, const Tiling& tiling) const;

  size_t KindOf(int64_t step) const { return kind_of_step_[step]; }

 private:
  using Key = std::tuple<int64_t, int64_t, bool, MapSet>;
  struct Kind {
    Memo<Key, Tiled> best;
    Memo<std::pair<Key, Tiling>, Tiled> reblocked;
  };

  static Key KeyOf(const Request& request);
  Region RegionOfWeights(const Request& request) const;
  const FilterStatistics& StatisticsOf(int64_t step) const;
  Kernel Probe(const Request& request) const;
  Tiled Search(const Request& request) const;

  const Usage& usage_;
  const Machine& machine_;
  std::vector<size_t> kind_of_step_;
  mutable std::vector<Kind> kinds_;
  mutable Memo<Filter, FilterStatistics> statistics_;
};

}  // namespace carina
