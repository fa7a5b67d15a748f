#pragma once

// The last two passes of a function that is one line on each side of a kink. The first clamps the input to the upper
// side, which is the cheapest pass of all. The second is a depthwise layer that weighs this against another map, whose
// rows alternate with its own in one buffer. The output unit is twice as quick at that as at an ADD.

#include <vector>

#include "core/graph/passes/rewriter.h"

namespace carina::output_unit {

// requant(w0 * (upper - zero point) + w1 * (other - zero point)), where `upper` is `x` clamped from its zero point up.
// `weights` has w0 and w1 for each channel, all within 255 of each other and of 0.
ValueId WithUpperSide(Rewriter& graph, const Operand& x, ValueId other, std::vector<int64_t> weights, Requant requant,
                      const TensorType& type);

}  // namespace carina::output_unit
