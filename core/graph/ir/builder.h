#pragma once

#include <span>
#include <vector>

#include "core/graph/ir/graph.h"

namespace carina {

// What an import or a pass may add for one source operator, and in all.
inline constexpr size_t kMaxAddedForOperator = 200'000, kMaxAdded = 1'000'000;

// Throws InputError if `operations` is past kMaxAdded.
void RequireBoundedGrowth(size_t operations);

// Appends operations to a graph. References into the graph do not survive an addition, so types are returned by value.
// The helpers that move data return their input when there is nothing to move.
//
// Let at most one argument of a call add to the graph: g++ and clang evaluate arguments in opposite orders, and the
// order of operations shows in the artifact.
class GraphBuilder {
 public:
  explicit GraphBuilder(Graph& graph) : graph_(graph) {}

  Graph& graph() const { return graph_; }
  TensorType type(ValueId value) const { return graph_[value].type; }
  Shape shape(ValueId value) const { return graph_[value].type.shape; }
  DataType element(ValueId value) const { return graph_[value].type.element; }
  std::optional<Tensor> constant(ValueId value) const { return graph_[value].constant; }

  // Recorded in the operations that are added from now on.
  void set_origin(const Origin& origin) { origin_ = origin; }
  const Origin& origin() const { return origin_; }
  // Add() throws Unsupported once the graph has this many operations.
  void set_max_operations(size_t count) { max_operations_ = count; }

  // A value that nothing in the graph defines: for an input or a variable.
  ValueId External(TensorType type);
  // The same, listed as the graph's next input.
  ValueId Input(TensorType type, int tensor);
  ValueId Constant(Tensor tensor);
  ValueId Constant(TensorType type, std::span<const int64_t> values);
  ValueId Scalar(DataType type, int64_t value);

  ValueId Add(Op op, TensorType result);
  std::vector<ValueId> AddHost(Host host, const std::vector<TensorType>& results);

  // Computing. The result has the operands' broadcast shape.
  ValueId Binary(Elementwise::Kind kind, Operand a, Operand b, DataType result, Requant requant = {});
  ValueId Binary(Elementwise::Kind kind, ValueId a, ValueId b, DataType result, Requant requant = {});
  // With a scalar of a's type as b.
  ValueId Binary(Elementwise::Kind kind, ValueId a, int64_t b, DataType result, Requant requant = {});
  ValueId Unary(Elementwise::Kind kind, Operand a, DataType result, Requant requant = {});
  ValueId Rescaled(ValueId input, int64_t input_zero_point, DataType result, Requant requant = {});
  ValueId Reduced(Reduce::Kind kind, ValueId input, int axis, int64_t input_zero_point, DataType result,
                  Requant requant = {});

  // Moving.
  ValueId Reshaped(ValueId input, Shape shape);
  ValueId Bitcast(ValueId input, TensorType type);
  // The low bytes of each element, as a narrower type.
  ValueId LowBytes(ValueId input, DataType type);
  ValueId Sliced(ValueId input, Lattice at, Shape shape);
  // `count` elements of one axis, and all of the others.
  ValueId SlicedAlong(ValueId input, int axis, int64_t begin, int64_t count, int64_t step = 1);
  ValueId Broadcast(ValueId input, const Shape& shape);
  ValueId Transposed(ValueId input, std::vector<int> order);
  ValueId Concatenated(const std::vector<ValueId>& inputs, int axis);
  // The elements of one axis at constant indices, as few slices as it can find.
  ValueId Taken(ValueId input, int axis, std::span<const int64_t> indices);
  // Throws Unsupported if the result would take 2 GiB.
  ValueId Padded(ValueId input, std::vector<int64_t> before, const std::vector<int64_t>& after, int64_t value);

 private:
  Graph& graph_;
  Origin origin_;
  size_t max_operations_ = SIZE_MAX;
  size_t added_ = 0;  // With those that were taken back, which cost as much time.
};

// Throws Unsupported if a list whose length follows from a shape, not from data in the file, would be too long to make.
void LimitListed(int64_t count, int64_t limit = int64_t{1} << 22);

// A Requant that only scales.
Requant Scaling(Scale scale, Rounding rounding = Rounding::kDouble);

// The lattice of all positions from the origin, with steps of 1.
Lattice UnitLattice(size_t rank);

}  // namespace carina
