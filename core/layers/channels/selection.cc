#include "core/layers/channels/selection.h"

#include <algorithm>
#include <numeric>

#include "core/base/hwc.h"
#include "core/base/overloaded.h"
#include "core/graph/ir/positions.h"

namespace carina {
namespace {

// The axes of `shape` that hold the selection's pixels and nothing else. The first and the last are longer than 1.
std::optional<Range> PixelAxes(const Selection& selection, const Shape& shape) {
  const int64_t rank = std::ssize(shape);
  int64_t axis = 0, outer = 1, pixels = 1;
  while (axis < rank && (outer < selection.outer || shape[axis] == 1)) outer *= shape[axis++];
  const int64_t first = axis;
  while (axis < rank && pixels < selection.pixels) pixels *= shape[axis++];
  return outer == selection.outer && pixels == selection.pixels ? std::optional(Range{first, axis}) : std::nullopt;
}

// The shape of a selection's list of channels.
Shape WithOnePixel(Shape shape, Range axes) {
  std::fill(shape.begin() + axes.begin, shape.begin() + axes.end, 1);
  return shape;
}

int64_t ElementsBefore(const Shape& shape, int64_t axis) { return ElementCount(std::span(shape).first(axis)); }

// Whether a lattice of the shape `part` takes all the pixels of `whole`, in order.
bool TakesAllPixels(const Lattice& at, const Shape& part, const Shape& whole, Range axes) {
  for (int64_t axis = axes.begin; axis < axes.end; ++axis) {
    if (part[axis] != whole[axis] || (part[axis] > 1 && at.step[axis] != 1)) return false;
  }
  return true;
}

std::vector<int64_t> Picked(const std::vector<int64_t>& channels, const Shape& shape, const Strided& positions) {
  std::vector<int64_t> picked;
  ForEachPosition<1>(shape, {positions}, [&](const auto& at) { picked.push_back(channels[at[0]]); });
  return picked;
}

}  // namespace

Selection WholeOf(ValueId map, const TensorType& type) {
  Selection selection{map, type.elements() / type.depth(), 1, std::vector<int64_t>(type.depth())};
  std::iota(selection.channels.begin(), selection.channels.end(), 0);
  return selection;
}

std::optional<Selection> After(const Transpose& op, const Selection& input, const Shape& from) {
  const std::optional<Range> axes = PixelAxes(input, from);
  if (!axes) return std::nullopt;
  // Leaving aside axes of size 1, those of the pixels must stay together and in order.
  std::vector<int> before(from.size()), after = op.order;
  std::iota(before.begin(), before.end(), 0);
  std::erase_if(before, [&](int axis) { return from[axis] == 1 || axis < axes->begin || axis >= axes->end; });
  std::erase_if(after, [&](int axis) { return from[axis] == 1; });
  if (std::ranges::search(after, before).empty()) return std::nullopt;

  const Shape list = WithOnePixel(from, *axes), strides = DenseStrides(list);
  Shape shape;
  Strided positions;
  for (const int axis : op.order) {
    shape.push_back(list[axis]);
    positions.strides.push_back(strides[axis]);
  }
  return Selection{input.source, input.pixels,
                   ElementsBefore(shape, std::ranges::find(op.order, axes->begin) - op.order.begin()),
                   Picked(input.channels, shape, positions)};
}

std::optional<Selection> After(const Slice& op, const Selection& input, const Shape& from, const Shape& to) {
  const std::optional<Range> axes = PixelAxes(input, from);
  if (!axes || !TakesAllPixels(op.at, to, from, *axes) || std::ranges::count(op.at.step, 0) > 0) return std::nullopt;
  return Selection{input.source, input.pixels, ElementsBefore(to, axes->begin),
                   Picked(input.channels, WithOnePixel(to, *axes), OnLattice(WithOnePixel(from, *axes), op.at))};
}

std::optional<Selection> After(const Join& op, const std::vector<Selection>& pieces, const std::vector<Shape>& from,
                               const Shape& to) {
  const std::optional<Range> axes = PixelAxes(pieces[0], from[0]);
  for (size_t k = 0; k < pieces.size(); ++k) {
    if (!axes || PixelAxes(pieces[k], from[k]) != axes || !TakesAllPixels(op.pieces[k].at, from[k], to, *axes))
      return std::nullopt;
  }
  const Shape list = WithOnePixel(to, *axes);
  Selection joined{pieces[0].source, pieces[0].pixels, ElementsBefore(to, axes->begin),
                   std::vector<int64_t>(ElementCount(list))};
  for (size_t k = 0; k < pieces.size(); ++k) {
    auto next = pieces[k].channels.begin();
    ForEachPosition<1>(WithOnePixel(from[k], *axes), {OnLattice(list, op.pieces[k].at)},
                       [&](const auto& at) { joined.channels[at[0]] = *next++; });
  }
  return joined;
}

bool PassesChannelsOn(const Graph& graph, const Operation& operation) {
  if (std::holds_alternative<Host>(operation.op)) return false;
  const TensorType& type = graph[operation.result()].type;
  const auto keeps_depth = [&](ValueId input) { return graph[input].type.depth() == type.depth(); };
  return std::visit(
      Overloaded{
          [&](const Conv& op) {
            return op.groups == type.depth() && keeps_depth(op.input) && graph[op.weights].constant.has_value();
          },
          [&](const Reshape& op) { return keeps_depth(op.input) && graph[op.input].type.element == type.element; },
          [&](const Pad& op) { return keeps_depth(op.input); }, [&](const Reduce& op) { return keeps_depth(op.input); },
          [](const Pool&) { return true; }, [](const Rescale&) { return true; }, [](const Resize&) { return true; },
          [](const Elementwise&) { return true; }, [](const auto&) { return false; }},
      operation.op);
}

int64_t CountRuns(const std::vector<int64_t>& channels) {
  int64_t runs = 1;
  for (size_t k = 1; k < channels.size(); ++k) runs += channels[k] != channels[k - 1] + 1 ? 1 : 0;
  return runs;
}

}  // namespace carina
