#include <algorithm>

#include "core/graph/ir/tidy.h"
#include "core/graph/passes/passes.h"

namespace carina {
namespace {

std::optional<ValueId> MergeReshapes(Rewriter& graph, const Reshape& reshape, const TensorType& type) {
  if (graph.type(reshape.input) == type) return reshape.input;
  const std::optional<Reshape> inner = graph.ProducerAs<Reshape>(reshape.input);
  return inner ? std::optional(graph.Bitcast(inner->input, type)) : std::nullopt;
}

std::optional<ValueId> MergeTransposes(Rewriter& graph, const Transpose& transpose, const TensorType& type) {
  // Moving axes of size 1 moves no data.
  std::vector<int> moved = transpose.order;
  std::erase_if(moved, [&](int axis) { return graph.graph()[transpose.input].type.shape[axis] == 1; });
  if (std::ranges::is_sorted(moved)) return graph.Reshaped(transpose.input, type.shape);

  const std::optional<Transpose> inner = graph.ProducerAs<Transpose>(transpose.input);
  if (!inner) return std::nullopt;
  std::vector<int> order;
  for (const int axis : transpose.order) order.push_back(inner->order[axis]);
  return graph.Transposed(inner->input, order);
}

// The slice of the inner one's input that takes the same elements as the outer one, whose result has the shape `size`.
Slice Composed(Slice inner, const Slice& outer, const Shape& size) {
  for (size_t axis = 0; axis < size.size(); ++axis) {
    inner.at.begin[axis] += outer.at.begin[axis] * inner.at.step[axis];
    inner.at.step[axis] = size[axis] == 1 ? 1 : inner.at.step[axis] * outer.at.step[axis];
  }
  return inner;
}

std::optional<ValueId> MergeSlices(Rewriter& graph, const Slice& slice, const TensorType& type) {
  const std::optional<Slice> inner = graph.ProducerAs<Slice>(slice.input);
  if (!inner) return std::nullopt;
  return graph.Sliced(inner->input, Composed(*inner, slice, type.shape).at, type.shape);
}

// The same slice of one piece, if it lies within that.
std::optional<Slice> WithinPiece(const Graph& graph, const Slice& slice, const Shape& size, const Join::Piece& piece) {
  const Shape& shape = graph[piece.value].type.shape;
  Lattice within = slice.at;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t offset = slice.at.begin[axis] - piece.at.begin[axis], step = piece.at.step[axis];
    within.begin[axis] = offset / step;
    within.step[axis] /= step;
    const int64_t last = within.begin[axis] + (size[axis] - 1) * within.step[axis];
    if (offset % step != 0 || (size[axis] > 1 && slice.at.step[axis] % step != 0) ||
        std::min(within.begin[axis], last) < 0 || std::max(within.begin[axis], last) >= shape[axis])
      return std::nullopt;
  }
  return Slice{piece.value, std::move(within)};
}

// The pieces worth trying for a slice. Many are taken for a concatenation, and narrowed down by bisection.
std::span<const Join::Piece> PiecesNear(std::span<const Join::Piece> pieces, const Lattice& at) {
  constexpr size_t kMaxTried = 64;
  const std::vector<int64_t>& first = pieces.front().at.begin;
  const auto axis = std::ranges::mismatch(first, pieces.back().at.begin).in1 - first.begin();
  while (pieces.size() > kMaxTried) {
    const size_t half = pieces.size() / 2;
    pieces = at.begin[axis] < pieces[half].at.begin[axis] ? pieces.first(half) : pieces.subspan(half);
  }
  return pieces;
}

// slice(join(a, b)) -> slice(a), if it lies within a, through any depth of joins and slices.
std::optional<ValueId> SliceOnePiece(Rewriter& graph, const Slice& slice, const TensorType& type) {
  const auto descend = [&](const Slice& outer) -> std::optional<Slice> {
    if (const std::optional<Slice> inner = graph.ProducerAs<Slice>(outer.input))
      return Composed(*inner, outer, type.shape);
    const Operation* producer = graph.Producer(outer.input);
    const Join* join = producer == nullptr ? nullptr : std::get_if<Join>(&producer->op);
    if (join == nullptr) return std::nullopt;
    for (const Join::Piece& piece : PiecesNear(join->pieces, outer.at)) {
      if (std::optional<Slice> inner = WithinPiece(graph.graph(), outer, type.shape, piece)) return inner;
    }
    return std::nullopt;
  };
  std::optional<Slice> deepest = descend(slice);
  if (!deepest) return std::nullopt;
  while (std::optional<Slice> inner = descend(*deepest)) deepest = std::move(inner);
  return graph.Sliced(deepest->input, deepest->at, type.shape);
}

// Two pieces that lie side by side, and were cut side by side from one tensor, are one slice of it.
std::optional<Join::Piece> MergedPiece(Rewriter& graph, const Join::Piece& first, const Join::Piece& second) {
  const std::optional<Slice> a = graph.ProducerAs<Slice>(first.value), b = graph.ProducerAs<Slice>(second.value);
  if (!a || !b || a->input != b->input || a->at.step != b->at.step || first.at.step != second.at.step)
    return std::nullopt;
  for (size_t axis = 0; axis < first.at.begin.size(); ++axis) {
    Shape shape = graph.shape(first.value);
    const int64_t size = shape[axis];
    const auto follows = [&](Lattice at, const Lattice& next) {
      at.begin[axis] += size * at.step[axis];
      return at == next;
    };
    shape[axis] = graph.shape(second.value)[axis];
    if (shape != graph.shape(second.value) || !follows(first.at, second.at) || !follows(a->at, b->at)) continue;
    shape[axis] += size;
    return Join::Piece{graph.Sliced(a->input, a->at, shape), first.at};
  }
  return std::nullopt;
}

std::optional<ValueId> MergePieces(Rewriter& graph, const Join& join, const TensorType& type) {
  Join merged;
  for (const Join::Piece& piece : join.pieces) {
    const std::optional<Join::Piece> both =
        merged.pieces.empty() ? std::nullopt : MergedPiece(graph, merged.pieces.back(), piece);
    both ? void(merged.pieces.back() = *both) : merged.pieces.push_back(piece);
  }
  if (merged.pieces.size() == 1) return merged.pieces.front().value;
  return merged.pieces.size() < join.pieces.size() ? std::optional(graph.Add(merged, type)) : std::nullopt;
}

std::optional<ValueId> DropIdleRescale(Rewriter& graph, const Rescale& rescale, const TensorType& type) {
  const Requant& requant = rescale.requant;
  const bool is_idle = graph.graph()[rescale.input].type == type && !requant.table && !requant.rescales() &&
                       requant.zero_point == rescale.input_zero_point &&
                       ClampOf(requant, type.element) == ClampOf({}, type.element);
  return is_idle ? std::optional(rescale.input) : std::nullopt;
}

}  // namespace

std::optional<ValueId> FoldConstants(Rewriter& graph, const Operation& operation) {
  // A broadcast is free as a view.
  const auto* slice = std::get_if<Slice>(&operation.op);
  if (slice != nullptr && graph.result_type().elements() > graph.graph()[slice->input].type.elements())
    return std::nullopt;
  std::optional<Tensor> result = Folded(graph.graph(), operation);
  return result ? std::optional(graph.Constant(std::move(*result))) : std::nullopt;
}

std::vector<Rule> SimplifyRules() {
  return {{"fold-constants", FoldConstants},
          {"merge-reshapes", On<Reshape, MergeReshapes>},
          {"merge-transposes", On<Transpose, MergeTransposes>},
          {"merge-slices", On<Slice, MergeSlices>},
          {"slice-one-piece", On<Slice, SliceOnePiece>},
          {"merge-pieces", On<Join, MergePieces>},
          {"drop-idle-rescale", On<Rescale, DropIdleRescale>}};
}

}  // namespace carina
