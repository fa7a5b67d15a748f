// TOSA's operators that only move data.

#include <algorithm>
#include <numeric>

#include "core/frontend/common/layers.h"
#include "core/frontend/tosa/node.h"

namespace carina {
namespace {

// Weights and biases pass through these too.
ValueId AnyData(const TosaNode& node, int input) {
  using enum tosa::Type;
  return node.Value(input, {kBool, kInt4, kInt8, kInt16, kInt32, kInt48});
}

void ImportNewShape(const TosaNode& node) {
  node.Expect(ElementCount(node.In(0).shape) == ElementCount(node.Out().shape), "it turns {} elements into {}",
              ElementCount(node.In(0).shape), ElementCount(node.Out().shape));
  node.Set(node.builder().Reshaped(AnyData(node, 0), node.Out().shape));
}

void ImportConcat(const TosaNode& node) {
  const int axis = node.Axis();
  std::vector<ValueId> pieces;
  for (int k = 0; k < node.input_count(); ++k) {
    pieces.push_back(node.Value(k, {node.In(0).type}, node.In(0).shape.size()));
    Shape shape = node.In(k).shape;
    shape[axis] = node.In(0).shape[axis];
    node.Expect(shape == node.In(0).shape, "its inputs differ on other axes than {}", axis);
  }
  AnyData(node, 0);
  node.Set(node.builder().Concatenated(pieces, axis));
}

void ImportPadding(const TosaNode& node) {
  const std::vector<int64_t> amounts = node.Ints(1, "padding", 2 * node.In(0).shape.size());
  Shape before, after;
  for (size_t i = 0; i < amounts.size(); ++i) {
    node.Expect(amounts[i] >= 0, "its padding {} is negative", amounts[i]);
    (i % 2 == 0 ? before : after).push_back(amounts[i]);
  }
  node.Value(2, {node.In(0).type});
  node.Set(node.builder().Padded(node.Value(0), before, after, node.Ints(2, "fill value", 1)[0]));
}

void ImportBox(const TosaNode& node) {
  const Shape& shape = node.In(0).shape;
  Lattice at = UnitLattice(shape.size());
  at.begin = node.Ints(1, "start", shape.size());
  const Shape size = node.Ints(2, "size", shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    node.Expect(at.begin[axis] >= 0 && at.begin[axis] + size[axis] <= shape[axis], "it reaches outside axis {}", axis);
  }
  node.Set(node.builder().Sliced(AnyData(node, 0), at, size));
}

void ImportRepetition(const TosaNode& node) {
  const std::vector<int64_t> multiples = node.Ints(1, "multiples", node.In(0).shape.size());
  Shape shape = node.In(0).shape;
  std::ranges::transform(shape, multiples, shape.begin(), std::multiplies());
  node.Expect(shape == node.Out().shape, "its result does not suit its multiples");
  node.Set(Tiled(node.builder(), node.Value(0), multiples));
}

void ImportReversal(const TosaNode& node) {
  const int64_t size = node.In(0).shape[node.Axis()];
  node.Set(node.builder().SlicedAlong(AnyData(node, 0), node.Axis(), size - 1, size, -1));
}

void ImportPermutation(const TosaNode& node) {
  const std::vector<int64_t>& order = node.attributes().perms;
  std::vector<int64_t> axes(node.In(0).shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  node.Expect(std::ranges::is_permutation(order, axes), "its order is no permutation of {} axes", axes.size());
  node.Set(node.builder().Transposed(AnyData(node, 0), {order.begin(), order.end()}));
}

// The indices of a GATHER or SCATTER. In a branch that is not taken they may be anything, so there they are bounded.
ValueId RowIndices(const TosaNode& node) {
  node.Value(0, {}, 3);
  const ValueId indices = node.Value(1, {tosa::Type::kInt32}, 2);
  const int64_t rows = node.In(0).shape[1];
  node.Expect(node.In(1).shape[0] == node.In(0).shape[0], "its values and indices have different batches");
  if (const std::optional<Tensor> known = node.builder().constant(indices)) {
    const auto [low, high] = std::ranges::minmax(known->Values());
    node.Expect(low >= 0 && high < rows, "an index is outside 0 to {}", rows - 1);
    return indices;
  }
  return node.scope().is_speculative ? Max(Min(indices, rows - 1), 0).Emit(node.builder()) : indices;
}

void ImportRowGather(const TosaNode& node) {
  GraphBuilder& b = node.builder();
  const ValueId indices = RowIndices(node), values = node.Value(0);
  const Shape& shape = node.In(0).shape;
  const std::optional<Tensor> known = b.constant(indices);
  if (known && shape[0] == 1 && known->type().elements() <= kMaxPieces)
    return node.Set(b.Taken(values, 1, known->Values()));
  node.Set(b.Add(Gather{values, indices}, {b.element(values), {shape[0], node.In(1).shape[1], shape[2]}}));
}

void ImportRowScatter(const TosaNode& node) {
  const ValueId indices = RowIndices(node), values = node.Value(0), updates = node.Value(2, {node.In(0).type});
  const Shape& shape = node.In(0).shape;
  node.Expect(node.In(2).shape == Shape{shape[0], node.In(1).shape[1], shape[2]},
              "its updates do not suit its indices");
  node.Set(node.builder().Add(Scatter{values, indices, updates}, node.builder().type(values)));
}

}  // namespace

std::span<const TosaImporter> TosaMovementImporters() {
  static constexpr TosaImporter kImporters[] = {
      {"RESHAPE", ImportNewShape, ""},
      {"IDENTITY", ImportNewShape, ""},
      {"CONCAT", ImportConcat, ""},
      {"PAD", ImportPadding, "a constant fill value"},
      {"SLICE", ImportBox, ""},
      {"TILE", ImportRepetition, ""},
      {"REVERSE", ImportReversal, "any axis"},
      {"TRANSPOSE", ImportPermutation, "any permutation"},
      {"GATHER", ImportRowGather, "constant or run-time indices"},
      {"SCATTER", ImportRowScatter, "constant or run-time indices"},
  };
  return kImporters;
}

}  // namespace carina
