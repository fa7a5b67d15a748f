#pragma once

// The ways in which some steps can be run, each priced on its own. A schedule is a path through them.

#include <vector>

#include "core/base/executor.h"
#include "core/schedule/cascade.h"
#include "core/schedule/tiler.h"

namespace carina {

struct Choice {
  Range steps;
  int64_t stripe_rows = 0;        // Of the last step; 0 for one step that runs whole.
  uint32_t buffered = 0;          // Bit k: the weights of step k of these come through SRAM.
  int64_t map_bytes = 0;          // SRAM for feature maps.
  int64_t weight_bytes = 0;       // Of the buffered weights,
  int64_t least_slice_bytes = 0;  // and for a whole step, of the thinnest depth slice.
  double cycles = 0;              // With the buffered weights at hand.
  double external_load = 0;       // The cycles of those in which it keeps the external port busy itself.
  double slice_cycles = 0;        // What one more depth slice would add.

  // A cascade keeps its weights. A whole step can take them in two slices that take turns.
  int64_t least_sram_bytes() const {
    return map_bytes + (stripe_rows > 0 ? weight_bytes : std::min(weight_bytes, 2 * least_slice_bytes));
  }
};

// By the step at which they end.
using Choices = std::vector<std::vector<Choice>>;

Choices ListChoices(const Usage& usage, const Tiler& tiler, const Machine& machine, bool may_buffer, bool may_stripe,
                    Executor& executor);

// What the tiler is asked for a step of a cascade.
Tiler::Request RequestFor(const Usage& usage, const Cascade& cascade, const Cascade::Layout& layout, int64_t step,
                          bool weights_in_sram);

// Depth slices are multiples of this.
inline constexpr int64_t kSliceGranule = 16;

}  // namespace carina
