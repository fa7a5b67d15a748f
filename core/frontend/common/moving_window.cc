#include "core/frontend/common/moving_window.h"

#include <numeric>

#include "core/base/math.h"
#include "core/frontend/common/expr.h"
#include "core/frontend/common/layers.h"

namespace carina {
namespace {

// A scalar from 0 to `slack`.
ValueId StartOf(GraphBuilder& b, ValueId starts, int axis, int64_t slack) {
  return Min(Max(b.Reshaped(b.SlicedAlong(starts, 0, axis, 1), {}), 0), slack).Emit(b);
}

// Each step chooses between two slices, and so halves the number of places where the window can still be.
ValueId WindowAlong(GraphBuilder& b, ValueId input, int axis, ValueId start, int64_t count) {
  for (int64_t slack = b.shape(input)[axis] - count; slack > 0; slack /= 2) {
    const int64_t step = CeilDiv(slack, 2), length = count + slack / 2;
    const ValueId moves = Min(Max(Expr(start) - (step - 1), 0), 1).Emit(b);
    start = (start - Expr(moves) * step).Emit(b);
    const ValueId condition = b.Rescaled(moves, 0, b.element(input));
    const ValueId later = b.SlicedAlong(input, axis, step, length);
    input = Selected(b, condition, later, b.SlicedAlong(input, axis, 0, length));
  }
  return input;
}

}  // namespace

ValueId MovingWindow(GraphBuilder& b, ValueId input, ValueId starts, const Shape& size) {
  for (int axis = 0; axis < std::ssize(size); ++axis) {
    const int64_t slack = b.shape(input)[axis] - size[axis];
    if (slack > 0) input = WindowAlong(b, input, axis, StartOf(b, starts, axis, slack), size[axis]);
  }
  return input;
}

// The update is moved to its place, or along an axis of size 1 is broadcast, and a mask says where it counts.
ValueId WithMovingWindow(GraphBuilder& b, ValueId whole, ValueId update, ValueId starts) {
  const TensorType type = b.type(whole);
  std::optional<ValueId> mask;
  for (int axis = 0; axis < type.rank(); ++axis) {
    const int64_t size = type.shape[axis], count = b.shape(update)[axis], slack = size - count;
    if (slack == 0) continue;
    const ValueId start = StartOf(b, starts, axis, slack);
    if (count > 1) {
      std::vector<int64_t> margins(type.rank());
      margins[axis] = slack;
      const ValueId padded = b.Padded(update, margins, margins, 0);
      update = WindowAlong(b, padded, axis, (slack - Expr(start)).Emit(b), size);
    }
    LimitListed(size);
    std::vector<int64_t> positions(size);
    std::iota(positions.begin(), positions.end(), 0);
    Shape along(type.rank() - axis, 1);
    along[0] = size;
    const Expr offset = b.Constant({DataType::kInt32, along}, positions) - Expr(start);
    const Expr is_inside = Copy(Min(offset + 1, count - offset)).Clamped(0, 1).As(type.element);
    mask = (mask ? *mask * is_inside : is_inside).Emit(b);
  }
  return mask ? Selected(b, *mask, update, whole) : update;
}

}  // namespace carina
