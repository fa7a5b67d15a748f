#include "core/graph/ir/builder.h"
#include "core/layers/lower/operations.h"

namespace carina {
namespace {

bool IsDense(const View& view) { return view.IsDense(); }

// `count` rows from `first` on, of one batch of a dense view [batch, rows] or [batch, rows, depth].
npu::Map RowsOf(const View& view, int64_t batch, Range rows) {
  const Shape& shape = view.shape();
  const int64_t depth = shape.size() == 3 ? shape[2] : 1;
  const View all = view.Reshaped({shape[0] * shape[1], 1, depth}).value();
  return ToMap(all.Sliced({{batch * shape[1] + rows.begin, 0, 0}, {1, 1, 1}}, {rows.size(), 1, depth}));
}

// One indexed DMA for each batch, or several if there are more indices than its count register holds.
void EmitIndexed(const Lowering& at, npu::Function function, const View& from, const View& indices, const View& to) {
  constexpr int64_t kMaxIndices = UINT16_MAX;
  const bool gathers = function == npu::Function::kGather;
  const Range all{0, (gathers ? from : to).shape()[1]};
  for (int64_t batch = 0; batch < indices.shape()[0]; ++batch) {
    for (int64_t first = 0; first < indices.shape()[1]; first += kMaxIndices) {
      const Range some{first, std::min(first + kMaxIndices, indices.shape()[1])};
      const npu::Map output = RowsOf(to, batch, gathers ? some : all);
      at.emitter.Add({.stages = {{function,
                                  {{RowsOf(from, batch, gathers ? all : some)}, {RowsOf(indices, batch, some)}},
                                  {},
                                  output.type}},
                      .shape = output.shape,
                      .output = output});
    }
  }
}

}  // namespace

void LowerOp(const Lowering& at, const Gather& op) {
  const View values = at.values.Read(op.values, IsDense), indices = at.values.Read(op.indices, IsDense);
  EmitIndexed(at, npu::Function::kGather, values, indices, at.values.Place(at.result, IsDense));
}

void LowerOp(const Lowering& at, const Scatter& op) {
  const View updates = at.values.Read(op.updates, IsDense), indices = at.values.Read(op.indices, IsDense);
  const View result = at.values.Place(at.result, IsDense);
  at.values.MoveTo(at.values.view(op.values), result);
  EmitIndexed(at, npu::Function::kScatter, updates, indices, result);
}

void LowerOp(const Lowering& at, const Reshape& op) {
  const TensorType& type = at.type(at.result);
  at.values.Derive(
      at.result, op.input,
      at.values.Read(op.input, [&](const View& view) { return view.As(type).has_value(); }).As(type).value());
}

void LowerOp(const Lowering& at, const Slice& op) {
  at.values.Derive(at.result, op.input, at.values.view(op.input).Sliced(op.at, at.type(at.result).shape));
}

void LowerOp(const Lowering& at, const Transpose& op) {
  at.values.Derive(at.result, op.input, at.values.view(op.input).Transposed(op.order));
}

void LowerOp(const Lowering& at, const Join& op) {
  const View whole = at.values.home(at.result).value();
  for (const Join::Piece& piece : op.pieces)
    at.values.MoveTo(piece.value, whole.Sliced(piece.at, at.type(piece.value).shape));
  at.values.Define(at.result, whole);
}

void LowerOp(const Lowering& at, const Pad& op) {
  const View whole = at.values.home(at.result).value();
  const Shape& inner = at.type(op.input).shape;
  // Peel the borders off axis by axis, so that no two overlap. The interior remains.
  View rest = whole;
  for (size_t axis = 0; axis < inner.size(); ++axis) {
    const auto along = [&](int64_t begin, int64_t end) {
      Lattice lattice = UnitLattice(inner.size());
      Shape shape = rest.shape();
      lattice.begin[axis] = begin;
      shape[axis] = end - begin;
      return rest.Sliced(lattice, shape);
    };
    const int64_t begin = op.before[axis], end = begin + inner[axis];
    for (const View& border : {along(0, begin), along(end, rest.shape()[axis])}) {
      if (border.type.elements() > 0) at.values.MoveTo(at.emitter.Filled(border.type, op.value), border);
    }
    rest = along(begin, end);
  }
  at.values.MoveTo(op.input, rest);
  at.values.Define(at.result, whole);
}

}  // namespace carina
