#include "core/layers/lower/view.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace carina {
namespace {

struct StridedAxis {
  int64_t size, stride;
  bool operator==(const StridedAxis&) const = default;
};

using StridedAxes = boost::container::small_vector<StridedAxis, 8>;

// The fewest axes that walk through the view's bytes in order, innermost first.
StridedAxes ByteAxes(const View& view) {
  StridedAxes axes;
  axes.push_back({view.element_bytes(), 1});
  for (size_t axis = view.shape().size(); axis-- > 0;) {
    if (view.shape()[axis] == 1) continue;
    if (view.strides[axis] == axes.back().size * axes.back().stride) {
      axes.back().size *= view.shape()[axis];
    } else {
      axes.push_back({view.shape()[axis], view.strides[axis]});
    }
  }
  return axes;
}

// Rows of pixels that have no rows of their own: wide enough to fill micro-blocks, and many enough to form stripes.
int64_t RowWidthFor(int64_t pixels) {
  constexpr int64_t kWidest = 32;
  if (pixels <= kWidest) return pixels;
  for (const int64_t multiple : {4, 2, 1}) {
    for (int64_t width = kWidest; width >= 4; width -= multiple) {
      if (pixels % width == 0) return width;
    }
  }
  return pixels;
}

}  // namespace

View View::Dense(npu::BufferId buffer, TensorType type) {
  View view{buffer, std::move(type)};
  view.strides.resize(view.shape().size());
  std::exclusive_scan(view.shape().rbegin(), view.shape().rend(), view.strides.rbegin(), view.element_bytes(),
                      std::multiplies<>());
  return view;
}

View View::Sliced(const Lattice& at, Shape shape) const {
  View view{buffer, {type.element, std::move(shape)}, offset, strides};
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    view.offset += at.begin[axis] * strides[axis];
    view.strides[axis] *= at.step[axis];
  }
  return view;
}

View View::Transposed(const std::vector<int>& order) const {
  View view = *this;
  for (size_t axis = 0; axis < order.size(); ++axis) {
    view.type.shape[axis] = shape()[order[axis]];
    view.strides[axis] = strides[order[axis]];
  }
  return view;
}

View View::BroadcastTo(const Shape& to) const {
  View view{buffer, {type.element, to}, offset};
  view.strides.resize(to.size());
  for (size_t axis = 0, added = to.size() - shape().size(); axis < shape().size(); ++axis) {
    if (shape()[axis] != 1) view.strides[added + axis] = strides[axis];
  }
  return view;
}

std::optional<View> View::As(TensorType other) const {
  View view{buffer, std::move(other), offset};
  return StridesAs(view.type.element, view.shape(), view.strides) ? std::optional(std::move(view)) : std::nullopt;
}

bool View::StridesAs(DataType other, std::span<const int64_t> shape, Strides& result) const {
  const StridedAxes axes = ByteAxes(*this);
  const int64_t element = SizeOf(other);
  if (axes.front().size % element != 0 || offset % element != 0) return false;
  result.resize(shape.size());
  auto from = axes.begin();
  StridedAxis rest{from->size / element, element};
  for (size_t axis = shape.size(); axis-- > 0;) {
    const int64_t size = shape[axis];
    if (size > 1 && rest.size == 1) rest = *++from;
    if (rest.size % size != 0 || rest.stride % element != 0) return false;
    result[axis] = rest.stride;
    rest = {rest.size / size, rest.stride * size};
  }
  return true;
}

bool View::IsDense() const { return ByteAxes(*this).size() == 1; }

bool View::RunsForwards() const {
  return std::ranges::all_of(ByteAxes(*this), [](const StridedAxis& axis) { return axis.stride >= 0; });
}

bool View::IsPlain() const {
  return (type.depth() == 1 || strides.back() == element_bytes()) &&
         std::ranges::all_of(ByteAxes(*this), [](const StridedAxis& axis) { return axis.stride > 0; });
}

bool View::HasSamePlaceAs(const View& other) const {
  return buffer == other.buffer && offset == other.offset && ByteAxes(*this) == ByteAxes(other);
}

Hwc FeatureMapShape(const Shape& shape) {
  const int64_t depth = shape.empty() ? 1 : shape.back(), pixels = ElementCount(shape) / depth;
  int64_t width = shape.size() < 2 ? 1 : shape[shape.size() - 2];
  if (width == 1 || (shape.size() < 4 && width == pixels)) width = RowWidthFor(pixels);
  return {pixels / width, width, depth};
}

npu::Map ToMap(const View& view) { return ToMap(view, {view.shape()[0], view.shape()[1], view.shape()[2]}); }

npu::Map ToMap(const View& view, const Hwc& shape) {
  // An axis of size 1 gets the stride that it would have in a dense map, so equal maps compare equal.
  const int64_t stride_x = shape.width == 1 ? shape.depth * view.element_bytes() : view.strides[1];
  const int64_t stride_y = shape.height == 1 ? shape.width * std::abs(stride_x) : view.strides[0];
  return {view.buffer, view.type.element, shape, view.offset, stride_y, stride_x};
}

}  // namespace carina
