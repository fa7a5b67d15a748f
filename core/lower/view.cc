#include "core/lower/view.h"

#include <algorithm>

namespace carina {
namespace {

struct StridedAxis {
  int64_t size, stride;
  bool operator==(const StridedAxis&) const = default;
};

// The fewest axes that walk through the view's bytes in order, innermost first.
std::vector<StridedAxis> ByteAxes(const View& view) {
  std::vector<StridedAxis> axes = {{view.element_bytes(), 1}};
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
  std::vector<int64_t> strides = DenseStrides(type.shape);
  for (int64_t& stride : strides) stride *= SizeOf(type.element);
  return {buffer, std::move(type), 0, std::move(strides)};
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
  View view{buffer, {type.element, to}, offset, std::vector<int64_t>(to.size(), 0)};
  for (size_t axis = 0, added = to.size() - shape().size(); axis < shape().size(); ++axis) {
    if (shape()[axis] != 1) view.strides[added + axis] = strides[axis];
  }
  return view;
}

std::optional<View> View::As(const TensorType& other) const {
  const std::vector<StridedAxis> axes = ByteAxes(*this);
  const int64_t element = SizeOf(other.element);
  if (axes.front().size % element != 0 || offset % element != 0) return std::nullopt;
  View view{buffer, other, offset, std::vector<int64_t>(other.shape.size())};
  auto from = axes.begin();
  StridedAxis rest{from->size / element, element};
  for (size_t axis = other.shape.size(); axis-- > 0;) {
    const int64_t size = other.shape[axis];
    if (size > 1 && rest.size == 1) rest = *++from;
    if (rest.size % size != 0 || rest.stride % element != 0) return std::nullopt;
    view.strides[axis] = rest.stride;
    rest = {rest.size / size, rest.stride * size};
  }
  return view;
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
  const Shape padded = WithRank(shape, 2);
  const int64_t depth = padded.back(), pixels = ElementCount(padded) / depth;
  int64_t width = padded[padded.size() - 2];
  if (width == 1 || (shape.size() < 4 && width == pixels)) width = RowWidthFor(pixels);
  return {pixels / width, width, depth};
}

npu::Map ToMap(const View& view) {
  const Shape& shape = view.shape();
  // An axis of size 1 gets the stride that it would have in a dense map, so equal maps compare equal.
  const int64_t stride_x = shape[1] == 1 ? shape[2] * view.element_bytes() : view.strides[1];
  const int64_t stride_y = shape[0] == 1 ? shape[1] * std::abs(stride_x) : view.strides[0];
  return {view.buffer, view.type.element, {shape[0], shape[1], shape[2]}, view.offset, stride_y, stride_x};
}

}  // namespace carina
