#pragma once

// Slices whose size is fixed, and whose start is known only at run time. `starts` is an int32 vector with an element
// for each axis. A start is clamped so that the window lies within the tensor.

#include "core/graph/ir/builder.h"

namespace carina {

ValueId MovingWindow(GraphBuilder& b, ValueId input, ValueId starts, const Shape& size);

// `whole` with `update` in the window's place.
ValueId WithMovingWindow(GraphBuilder& b, ValueId whole, ValueId update, ValueId starts);

}  // namespace carina
