#pragma once

// The ways in which some steps can be run, each estimated on its own. A schedule is a path through them.

#include <boost/container/small_vector.hpp>
#include <vector>

#include "core/base/executor.h"
#include "core/schedule/search/cascade.h"
#include "core/schedule/search/tiler.h"

namespace carina {

// An estimate of some work.
struct Effort {
  double cycles = 0;
  double external_load = 0;  // The cycles for which it keeps the external port busy.

  Effort operator+(const Effort& other) const { return {cycles + other.cycles, external_load + other.external_load}; }
  Effort operator-(const Effort& other) const { return {cycles - other.cycles, external_load - other.external_load}; }
};

// Which of a choice's layers have their weights brought into SRAM. The others read them where they are.
struct WeightOption {
  uint32_t fetched = 0;  // Bit k is for layer k of the choice. Layers that repeat the one before share its bit.
  int64_t bytes = 0;
  Effort effort;  // Once those weights are there, and if every map that can be in SRAM is.
};

// A map that a choice uses whole, and that may lie in either memory.
struct MovableMap {
  npu::BufferId buffer{};
  int64_t bytes = 0;
  int64_t steps_left = 0;     // Of its life after the choice. Not above 0 if it dies in the choice.
  bool is_born = false;       // During the choice.
  bool shares_bytes = false;  // It is one of the pair that Choice::shared_bytes is about.
  // What it adds if it is far: to the choice, to each depth slice after the first, and, by a rough estimate, to all
  // the work from the choice's beginning on and from its end on.
  Effort penalty;
  double slice_penalty = 0;
  double penalty_from_begin = 0, penalty_from_end = 0;
};

struct Choice {
  Range steps;
  int64_t stripe_rows = 0;   // Of the last step; 0 for one step that runs whole.
  int64_t map_bytes = 0;     // SRAM for feature maps, if every map that can be in SRAM is.
  int64_t shared_bytes = 0;  // What that saves by having the result lie on an input. Lost if either is far.
  boost::container::small_vector<WeightOption, 2> options;  // By rising bytes; the first fetches nothing.
  std::vector<MovableMap> movable_maps;

  // A whole step can be cut into slices of output channels, so that only some of its weights are in SRAM at a time.
  int64_t least_slice_bytes = 0;
  double slice_cycles = 0;  // What one more slice would add.

  bool is_cascade() const { return stripe_rows > 0; }
  // A cascade keeps its weights throughout. Of a whole step's slices, one is fetched while the other is in use.
  int64_t LeastWeightRoom(const WeightOption& option) const {
    return is_cascade() ? option.bytes : std::min(option.bytes, 2 * least_slice_bytes);
  }
};

// By the step at which they end. The first of each list runs that step whole.
using Choices = std::vector<std::vector<Choice>>;

Choices ListChoices(const Usage& usage, const Tiler& tiler, const Machine& machine, Executor& executor);

// Depth slices are multiples of this, so that they begin at whole bricks.
inline constexpr int64_t kSliceGranule = 16;

}  // namespace carina
