#pragma once

// Fits work in which each element stands alone, on views of any rank, to the hardware's three axes.

#include <vector>

#include "core/layers/lower/emitter.h"

namespace carina {

// `inputs` has a view for each of the stage's inputs in memory, broadcast to the output's shape. They run forwards,
// and so does the output, unless the stage is a 1x1 pool. With per-channel scales, all must be plain.
void EmitPointwise(Emitter& emitter, npu::Stage stage, std::vector<View> inputs, View output);

// Moves elements of any type, as they are, between any two views of one shape.
void EmitCopy(Emitter& emitter, const View& from, const View& to);

// A 1x1 pool, or where the input repeats elements that it cannot, an addition of 0.
void EmitRescale(Emitter& emitter, const View& from, int64_t zero_point, const Requant& requant, const View& to);

}  // namespace carina
