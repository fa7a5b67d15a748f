// The operators that pick or replace elements by position.

#include <algorithm>
#include <map>
#include <numeric>

#include "core/base/math.h"
#include "core/frontend/common/layers.h"
#include "core/frontend/common/moving_window.h"
#include "core/frontend/tflite/node.h"
#include "core/frontend/tflite/strided_slice.h"

namespace carina {
namespace {

int64_t CountOf(const Shape& shape, int begin, int end) {
  return ElementCount(std::span(shape).subspan(begin, end - begin));
}

// Of an input that has a start for each axis of the first, at run time.
ValueId StartsOf(const Node& node, int input) {
  GraphBuilder& b = node.builder();
  node.Value(input, {tflite::ElementType::kInt32, tflite::ElementType::kInt64});
  node.Expect(node.In(input).elements() == node.In(0).rank(), "it has {} starts for {} axes", node.In(input).elements(),
              node.In(0).rank());
  return b.Reshaped(node.Narrowed(input), {node.In(0).rank()});
}

void ImportMovingSlice(Node& node) {
  const Shape &shape = node.In(0).shape, size = node.Ints(2, "size", node.In(0).rank());
  if (std::ranges::count(size, -1) > 0)
    throw Unsupported("its size depends on its begin, which it computes at run time").Remedy("give every size");
  node.Expect(std::ranges::min(size) >= 1 && std::ranges::equal(size, shape, std::less_equal()),
              "its window {} does not fit into {}", ShapeText(size), ShapeText(shape));
  // The NPU passes over all of the input a few times. Leaving it costs about as much as that does for a small one.
  constexpr int64_t kSmallElements = 4096, kMostInputsPerResult = 4;
  if (node.In(0).elements() > kSmallElements + kMostInputsPerResult * ElementCount(size)) {
    throw Unsupported("its begin is computed at run time, and the CPU copies so small a part of its input quicker")
        .Remedy("make the begin constant");
  }
  const ValueId input = node.UpTo32Bits(0);
  node.Set(MovingWindow(node.builder(), input, StartsOf(node, 1), size));
}

void ImportSlice(Node& node) {
  if (node.In(0).rank() > 0 && !node.Constant(1)) return ImportMovingSlice(node);
  const Shape& shape = node.In(0).shape;
  Lattice at = UnitLattice(shape.size());
  at.begin = node.Ints(1, "begin", node.In(0).rank());
  Shape size = node.Ints(2, "size", node.In(0).rank());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (size[axis] == -1) size[axis] = shape[axis] - at.begin[axis];
    node.Expect(at.begin[axis] >= 0 && size[axis] >= 1 && at.begin[axis] + size[axis] <= shape[axis],
                "it takes {} elements from {} on, but axis {} has {}", size[axis], at.begin[axis], axis, shape[axis]);
  }
  node.Set(node.builder().Sliced(node.Value(0), at, size));
}

void ImportStridedSlice(Node& node) {
  const std::vector<int64_t> begins = node.Ints(1, "begin"), ends = node.Ints(2, "end"),
                             steps = node.Ints(3, "strides");
  const StridedSlice slice = StridedSliceOf(node.options(), node.In(0).shape, begins, ends, steps);
  node.Expect(ElementCount(slice.counts) > 0, "it takes nothing, but its result is not empty");
  node.Set(node.builder().Sliced(node.Value(0), slice.at, slice.counts));
}

ValueId IndicesOf(const Node& node, int input) {
  using enum tflite::ElementType;
  return Converted(node.builder(), node.Value(input, {kInt16, kInt32, kInt64}), DataType::kInt32);
}

// The constant indices of an input, each in `sizes`, whose axes they number in turn. Each tuple becomes one index.
std::vector<int64_t> FlatIndices(const Node& node, const Tensor& indices, const Shape& sizes) {
  std::vector<int64_t> flat(indices.type().elements() / std::ssize(sizes));
  for (int64_t i = 0; i < indices.type().elements(); ++i) {
    const int64_t size = sizes[i % sizes.size()];
    node.Expect(indices[i] >= 0 && indices[i] < size, "its index {} is outside 0 to {}", indices[i], size - 1);
    flat[i / sizes.size()] = flat[i / sizes.size()] * size + indices[i];
  }
  return flat;
}

// `values` is [batch, rows, depth] and `indices` [batch, count].
ValueId Gathered(GraphBuilder& b, ValueId values, ValueId indices) {
  const TensorType type = b.type(values);
  return b.Add(Gather{values, indices}, {type.element, {type.shape[0], b.shape(indices)[1], type.shape[2]}});
}

void ImportGather(Node& node) {
  GraphBuilder& b = node.builder();
  const Shape &shape = node.In(0).shape, &index_shape = node.In(1).shape;
  const int rank = node.In(0).rank(), axis = node.Axis(node.options().Int("axis"), rank);
  const int64_t given = node.options().Int("batch_dims");
  const int shared = static_cast<int>(given < 0 ? given + node.In(1).rank() : given);
  node.Expect(shared >= 0 && shared <= std::min(axis, node.In(1).rank()) &&
                  std::equal(shape.begin(), shape.begin() + shared, index_shape.begin()),
              "its inputs do not share {} batch axes", given);
  Shape result(shape.begin(), shape.begin() + axis);
  result.insert(result.end(), index_shape.begin() + shared, index_shape.end());
  result.insert(result.end(), shape.begin() + axis + 1, shape.end());
  const ValueId input = node.Value(0), indices = IndicesOf(node, 1);

  if (const std::optional<Tensor> known = node.Constant(1)) {
    const std::vector<int64_t> rows = FlatIndices(node, *known, {shape[axis]});
    if (shared == 0 && std::ssize(rows) <= kMaxPieces) return node.Set(b.Reshaped(b.Taken(input, axis, rows), result));
  }
  const int64_t batch = CountOf(shape, 0, shared), outer = CountOf(shape, shared, axis),
                count = node.In(1).elements() / batch;
  const ValueId values = b.Reshaped(input, {batch * outer, shape[axis], CountOf(shape, axis + 1, rank)});
  const ValueId repeated = b.Broadcast(b.Reshaped(indices, {batch, 1, count}), {batch, outer, count});
  node.Set(b.Reshaped(Gathered(b, values, b.Reshaped(repeated, {batch * outer, count})), result));
}

void ImportEmbeddingLookup(Node& node) {
  GraphBuilder& b = node.builder();
  const ValueId table = node.Value(1, {node.Out().type});
  node.Expect(node.In(0).rank() == 1 && node.In(1).rank() >= 2, "it needs a vector of indices and a table of rows");
  Shape result = node.In(1).shape;
  const int64_t rows = std::exchange(result[0], node.In(0).elements());
  const ValueId values = b.Reshaped(table, {1, rows, node.In(1).elements() / rows});
  node.Set(b.Reshaped(Gathered(b, values, b.Reshaped(IndicesOf(node, 0), {1, result[0]})), result));
}

// The leading axes of `shape` that the last axis of the indices addresses.
Shape AddressedAxes(const Node& node, const Shape& indices, const Shape& shape) {
  node.Expect(!indices.empty() && indices.back() >= 1 && indices.back() <= std::ssize(shape),
              "indices of shape {} cannot address the shape {}", ShapeText(indices), ShapeText(shape));
  return {shape.begin(), shape.begin() + indices.back()};
}

void ImportGatherNd(Node& node) {
  GraphBuilder& b = node.builder();
  const ValueId input = node.Value(0), tuples = IndicesOf(node, 1);
  const Shape &shape = node.In(0).shape, addressed = AddressedAxes(node, node.In(1).shape, shape);
  const int64_t rows = ElementCount(addressed), length = std::ssize(addressed), count = node.In(1).elements() / length;
  Shape result(node.In(1).shape.begin(), node.In(1).shape.end() - 1);
  result.insert(result.end(), shape.begin() + length, shape.end());
  const ValueId values = b.Reshaped(input, {1, rows, node.In(0).elements() / rows});

  if (const std::optional<Tensor> known = node.Constant(1)) {
    const std::vector<int64_t> flat = FlatIndices(node, *known, addressed);
    if (count <= kMaxPieces) return node.Set(b.Reshaped(b.Taken(values, 1, flat), result));
  }
  ValueId indices = b.Reshaped(tuples, {count, length});
  if (length > 1) {
    const ValueId strides = b.Constant({DataType::kInt32, {length}}, DenseStrides(addressed));
    indices = b.Reduced(Reduce::Kind::kSum, (Expr(indices) * strides).Emit(b), 1, 0, DataType::kInt32);
  }
  node.Set(b.Reshaped(Gathered(b, values, b.Reshaped(indices, {1, count})), result));
}

void ImportScatterNd(Node& node) {
  GraphBuilder& b = node.builder();
  const ValueId given = node.Value(1);
  const Shape addressed = AddressedAxes(node, node.In(0).shape, node.Out().shape);
  const std::vector<int64_t> tuples = node.Ints(0, "indices");
  const int64_t rows = ElementCount(addressed), depth = node.Out().elements() / rows;
  const std::vector<int64_t> targets =
      FlatIndices(node, Tensor::FromValues({DataType::kInt32, node.In(0).shape}, tuples), addressed);
  node.Expect(node.In(1).elements() == std::ssize(targets) * depth, "its updates do not suit its indices");
  LimitPieces(std::ssize(targets), "indices");
  std::map<int64_t, int64_t> sources;
  for (const int64_t target : targets) {
    if (!sources.emplace(target, sources.size()).second)
      throw Unsupported("its indices repeat").Remedy("sum those updates first");
  }
  const ValueId updates = b.Reshaped(given, {std::ssize(targets), depth});
  std::vector<ValueId> pieces;
  int64_t next = 0;
  const auto fill_up_to = [&](int64_t row) {
    if (row > next) pieces.push_back(b.Broadcast(b.Scalar(b.element(updates), 0), {row - next, depth}));
    next = row + 1;
  };
  for (const auto& [target, source] : sources) {
    fill_up_to(target);
    pieces.push_back(b.SlicedAlong(updates, 0, source, 1));
  }
  fill_up_to(rows);
  node.Set(b.Reshaped(b.Concatenated(pieces, 0), node.Out().shape));
}

// `whole` with `update` at `start`. They have the same sizes on the axes before `axis`.
ValueId Updated(GraphBuilder& b, ValueId whole, ValueId update, const std::vector<int64_t>& start, int axis) {
  if (axis == std::ssize(start)) return update;
  const int64_t size = b.shape(whole)[axis], count = b.shape(update)[axis];
  const int64_t begin = std::clamp<int64_t>(start[axis], 0, size - count), end = begin + count;
  std::vector<ValueId> pieces;
  if (begin > 0) pieces.push_back(b.SlicedAlong(whole, axis, 0, begin));
  pieces.push_back(Updated(b, b.SlicedAlong(whole, axis, begin, count), update, start, axis + 1));
  if (end < size) pieces.push_back(b.SlicedAlong(whole, axis, end, size - end));
  return b.Concatenated(pieces, axis);
}

void ImportDynamicUpdateSlice(Node& node) {
  const ValueId whole = node.Value(0), update = node.Value(1, {node.In(0).type});
  node.Expect(std::ranges::equal(node.In(1).shape, node.In(0).shape, std::less_equal()),
              "its update {} does not fit into {}", ShapeText(node.In(1).shape), ShapeText(node.In(0).shape));
  if (node.In(0).rank() > 0 && !node.Constant(2)) {
    node.UpTo32Bits(0);
    return node.Set(WithMovingWindow(node.builder(), whole, update, StartsOf(node, 2)));
  }
  node.Set(Updated(node.builder(), whole, update, node.Ints(2, "start", node.In(0).rank()), 0));
}

}  // namespace

std::span<const TfliteImporter> IndexingImporters() {
  static constexpr TfliteImporter kImporters[] = {
      {"SLICE", ImportSlice, "any integer type; a constant size, and a constant or run-time begin", true},
      {"STRIDED_SLICE", ImportStridedSlice, "any integer type; constant bounds, any strides and masks", true},
      {"GATHER", ImportGather, "any integer type; constant or run-time indices", true},
      {"GATHER_ND", ImportGatherNd, "any integer type; constant or run-time indices", true},
      {"EMBEDDING_LOOKUP", ImportEmbeddingLookup, "any integer type, which the result keeps", true},
      {"SCATTER_ND", ImportScatterNd, "any integer type; constant, distinct indices", true},
      {"DYNAMIC_UPDATE_SLICE", ImportDynamicUpdateSlice, "any integer type; a constant or run-time start", true},
  };
  return kImporters;
}

}  // namespace carina
