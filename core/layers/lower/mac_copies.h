#pragma once

// A copy moves the channels of one pixel a step, so a transpose, whose pixels have one channel, moves one element. A
// convolution with one-hot weights gathers a whole run of the output in a step, from the channels of a deep pixel or
// from the rows under a tall kernel. It is exact because each sum is one element times 1.

#include <optional>

#include "core/layers/lower/emitter.h"

namespace carina {

// Whether a copy between these views moves so few bytes a step that the MAC array may beat it.
bool IsThinCopy(const View& from, const View& to);

// If each piece of a join would be written to its home element by element, the axis along which the pieces lie. They
// are better stacked as planes, and then copied together. `piece` is the shape of the first.
std::optional<int> AxisToStack(const Join& join, const Shape& piece, const View& home);

// What is left for another copy.
struct CopyRest {
  View from, to;
};

// The program ends, from `first_step` on, in the plain layers of a thin copy. Puts convolutions in their place if the
// emitter's prices say that those are faster, and returns the part of the copy that they leave, if any.
std::optional<CopyRest> TryCopyOnMacs(Emitter& emitter, size_t first_step, const View& from, const View& to);

}  // namespace carina
