#include "core/graph/ir/builder.h"

#include <algorithm>
#include <numeric>

#include "core/base/error.h"

namespace carina {
namespace {

// Positions begin + i * step of the result take the elements first + i * stride of the input.
struct TakenRun {
  int64_t begin, step, count, first, stride;
};

// Covers the result with runs that step by `period`.
std::vector<TakenRun> RunsWithPeriod(std::span<const int64_t> indices, int64_t period) {
  const int64_t size = std::ssize(indices);
  std::vector<TakenRun> runs;
  for (int64_t phase = 0; phase < period; ++phase) {
    for (int64_t at = phase; at < size;) {
      TakenRun run{at, period, 1, indices[at], at + period < size ? indices[at + period] - indices[at] : 1};
      for (at += period; at < size && indices[at] == run.first + run.count * run.stride; at += period) ++run.count;
      runs.push_back(run);
    }
  }
  return runs;
}

}  // namespace

void RequireBoundedGrowth(size_t operations) {
  if (operations > kMaxAdded) throw InputError("the model's form for the NPU takes more than {} operations", kMaxAdded);
}

ValueId GraphBuilder::External(TensorType type) {
  graph_.values.push_back({std::move(type), std::nullopt, std::nullopt});
  return static_cast<ValueId>(graph_.values.size() - 1);
}

ValueId GraphBuilder::Input(TensorType type, int tensor) {
  const ValueId value = External(std::move(type));
  graph_.inputs.push_back({value, tensor});
  return value;
}

ValueId GraphBuilder::Constant(Tensor tensor) {
  const ValueId value = External(tensor.type());
  graph_[value].constant = std::move(tensor);
  return value;
}

ValueId GraphBuilder::Constant(TensorType type, std::span<const int64_t> values) {
  return Constant(Tensor::FromValues(std::move(type), values));
}

ValueId GraphBuilder::Scalar(DataType type, int64_t value) { return Constant({type, {}}, {&value, 1}); }

ValueId GraphBuilder::Add(Op op, TensorType result) {
  if (graph_.operations.size() >= max_operations_) throw Unsupported("its form for this NPU takes too many operations");
  RequireBoundedGrowth(++added_);
  const ValueId value = External(std::move(result));
  graph_[value].producer = static_cast<OpId>(graph_.operations.size());
  graph_.operations.push_back({std::move(op), {value}, origin_});
  return value;
}

std::vector<ValueId> GraphBuilder::AddHost(Host host, const std::vector<TensorType>& results) {
  std::vector<ValueId> values;
  for (const TensorType& result : results) {
    values.push_back(External(result));
    graph_[values.back()].producer = static_cast<OpId>(graph_.operations.size());
  }
  graph_.operations.push_back({std::move(host), values, origin_});
  return values;
}

ValueId GraphBuilder::Binary(Elementwise::Kind kind, Operand a, Operand b, DataType result, Requant requant) {
  return Add(Elementwise{kind, a, b, std::move(requant)},
             {result, BroadcastShape(graph_[a.value].type.shape, graph_[b.value].type.shape)});
}

ValueId GraphBuilder::Binary(Elementwise::Kind kind, ValueId a, ValueId b, DataType result, Requant requant) {
  return Binary(kind, Operand{a}, Operand{b}, result, std::move(requant));
}

ValueId GraphBuilder::Binary(Elementwise::Kind kind, ValueId a, int64_t b, DataType result, Requant requant) {
  return Binary(kind, a, Scalar(element(a), b), result, std::move(requant));
}

ValueId GraphBuilder::Unary(Elementwise::Kind kind, Operand a, DataType result, Requant requant) {
  return Add(Elementwise{kind, a, std::nullopt, std::move(requant)}, {result, shape(a.value)});
}

ValueId GraphBuilder::Rescaled(ValueId input, int64_t input_zero_point, DataType result, Requant requant) {
  return Add(Rescale{input, input_zero_point, std::move(requant)}, {result, shape(input)});
}

ValueId GraphBuilder::Reduced(Reduce::Kind kind, ValueId input, int axis, int64_t input_zero_point, DataType result,
                              Requant requant) {
  Shape reduced = shape(input);
  reduced.at(axis) = 1;
  return Add(Reduce{kind, input, axis, input_zero_point, std::move(requant)}, {result, std::move(reduced)});
}

ValueId GraphBuilder::Reshaped(ValueId input, Shape shape) {
  return Bitcast(input, {element(input), std::move(shape)});
}

ValueId GraphBuilder::Bitcast(ValueId input, TensorType type) {
  if (type == graph_[input].type) return input;
  if (const std::optional<Tensor> data = constant(input)) return Constant(data->As(std::move(type)));
  return Add(Reshape{input}, std::move(type));
}

ValueId GraphBuilder::LowBytes(ValueId input, DataType type) {
  const Shape whole = shape(input);
  Shape parts = whole;
  parts.push_back(SizeOf(element(input)) / SizeOf(type));
  return Reshaped(SlicedAlong(Bitcast(input, {type, parts}), static_cast<int>(whole.size()), 0, 1), whole);
}

ValueId GraphBuilder::Sliced(ValueId input, Lattice at, Shape shape) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) at.step[axis] = 1;
  }
  if (shape == graph_[input].type.shape && at == UnitLattice(shape.size())) return input;
  return Add(Slice{input, std::move(at)}, {element(input), std::move(shape)});
}

ValueId GraphBuilder::SlicedAlong(ValueId input, int axis, int64_t begin, int64_t count, int64_t step) {
  Shape sliced = shape(input);
  Lattice at = UnitLattice(sliced.size());
  sliced.at(axis) = count;
  at.begin[axis] = begin;
  at.step[axis] = step;
  return Sliced(input, std::move(at), std::move(sliced));
}

ValueId GraphBuilder::Broadcast(ValueId input, const Shape& shape) {
  const Shape from = WithRank(graph_[input].type.shape, shape.size());
  Lattice at = UnitLattice(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) at.step[axis] = from[axis] == shape[axis] ? 1 : 0;
  return Sliced(Reshaped(input, from), std::move(at), shape);
}

ValueId GraphBuilder::Transposed(ValueId input, std::vector<int> order) {
  if (std::ranges::is_sorted(order)) return input;
  const Shape from = shape(input);
  Shape to;
  for (const int axis : order) to.push_back(from.at(axis));
  return Add(Transpose{input, std::move(order)}, {element(input), std::move(to)});
}

ValueId GraphBuilder::Concatenated(const std::vector<ValueId>& inputs, int axis) {
  if (inputs.size() == 1) return inputs.front();
  TensorType result = type(inputs.front());
  result.shape.at(axis) = 0;
  Join join;
  for (const ValueId input : inputs) {
    join.pieces.push_back({input, UnitLattice(result.shape.size())});
    join.pieces.back().at.begin[axis] = result.shape[axis];
    result.shape[axis] += graph_[input].type.shape.at(axis);
  }
  return Add(std::move(join), std::move(result));
}

ValueId GraphBuilder::Taken(ValueId input, int axis, std::span<const int64_t> indices) {
  constexpr int64_t kMaxPeriod = 64;
  std::vector<TakenRun> runs = RunsWithPeriod(indices, 1);
  for (int64_t period = 2; period <= kMaxPeriod && period < std::ssize(runs); ++period) {
    if (auto other = RunsWithPeriod(indices, period); other.size() < runs.size()) runs = std::move(other);
  }
  TensorType result = type(input);
  result.shape.at(axis) = std::ssize(indices);
  Join join;
  for (const TakenRun& run : runs) {
    join.pieces.push_back({SlicedAlong(input, axis, run.first, run.count, run.stride), UnitLattice(result.rank())});
    join.pieces.back().at.begin[axis] = run.begin;
    join.pieces.back().at.step[axis] = run.count == 1 ? 1 : run.step;
  }
  return runs.size() == 1 ? join.pieces.front().value : Add(std::move(join), std::move(result));
}

ValueId GraphBuilder::Padded(ValueId input, std::vector<int64_t> before, const std::vector<int64_t>& after,
                             int64_t value) {
  TensorType result = type(input);
  int64_t size_bytes = SizeOf(result.element);
  for (size_t axis = 0; axis < result.shape.size(); ++axis) {
    result.shape[axis] += before.at(axis) + after.at(axis);
    if (result.shape[axis] > INT32_MAX / size_bytes)
      throw Unsupported("with its padding a tensor would take 2 GiB or more");
    size_bytes *= result.shape[axis];
  }
  return result == graph_[input].type ? input : Add(Pad{input, std::move(before), value}, std::move(result));
}

void LimitListed(int64_t count, int64_t limit) {
  if (count > limit)
    throw Unsupported("its form for this NPU needs a list of {} values, and the limit is {}", count, limit);
}

Requant Scaling(Scale scale, Rounding rounding) { return {.scales = {scale}, .rounding = rounding}; }

Lattice UnitLattice(size_t rank) { return {std::vector<int64_t>(rank, 0), std::vector<int64_t>(rank, 1)}; }

}  // namespace carina
