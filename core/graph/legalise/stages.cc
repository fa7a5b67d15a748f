// Windows and reductions that are faster in stages. A maximum or an integer sum does not depend on the order of its
// terms, so all of these are exact.

#include <algorithm>
#include <tuple>
#include <utility>

#include "core/base/math.h"
#include "core/graph/legalise/rough_cycles.h"
#include "core/graph/legalise/rules.h"

namespace carina::legalise {
namespace {

// Stages need a map between them and the estimates are rough, so they must be clearly faster.
constexpr double kMostRelativeCycles = 0.7;

// One operation for each row of the result, which then needs no stride along y.
template <typename WindowOp>
ValueId RowByRow(Rewriter& graph, const WindowOp& op, const TensorType& type) {
  const WindowAxis& y = op.window.y;
  TensorType row_type = type;
  row_type.shape[1] = 1;
  std::vector<ValueId> rows;
  for (int64_t row = 0; row < type.shape[1]; ++row) {
    const Range reads = y.Reads({row, row + 1}, graph.shape(op.input)[1]);
    WindowOp part = op;
    part.input = graph.SlicedAlong(op.input, 1, reads.begin, reads.size());
    part.window.y = {y.kernel, 1, y.dilation, reads.begin - y.Reach({row, row + 1}).begin};
    rows.push_back(graph.Add(std::move(part), row_type));
  }
  return graph.Concatenated(rows, 1);
}

// Whether every window along an axis has some input in it, and there are few enough to take one by one.
bool SuitsRowByRow(const WindowAxis& y, int64_t inputs, int64_t outputs) {
  constexpr int64_t kMostRows = 256;
  return outputs <= kMostRows && std::max(y.pad_before, y.PadAfter(inputs, outputs)) < y.extent();
}

// Of the operation as it is. A stride beyond the registers takes a copy of all that the windows read.
double CyclesInOneStage(const Window& window, const WindowWork& work, const Accelerator& accelerator) {
  const bool strides = (window.y.stride > kMaxStride && work.outputs.height > 1) ||
                       (window.x.stride > kMaxStride && work.outputs.width > 1);
  const double copy =
      RoughCopyCycles(work.operations * work.outputs.area(), window.taps() * work.outputs.depth, accelerator);
  // Windows that overlap or leave gaps are gathered along each axis, and then put in order.
  const bool tiles = window.y.kernel == window.y.stride && window.x.kernel == window.x.stride;
  return RoughCycles(work, accelerator) + (!strides ? 0 : tiles ? copy : 2 * copy);
}

Hwc MapOf(const Shape& shape) { return {shape[1], shape[2], shape[3]}; }

}  // namespace

// pool(x) -> pool along x of the pool along y, which takes the sum of the kernel's sides where it took their product.
Result SeparatePool(Rewriter& graph, const Pool& op, const TensorType& type) {
  const TensorType input = graph.type(op.input);
  const Window& window = op.window;
  const bool is_max = op.kind == Pool::Kind::kMax, by_rows = window.y.stride > kMaxStride && type.shape[1] > 1;
  // A column's sum of 8-bit data then fits 16 bits.
  constexpr int64_t kMostSummedRows = 128;
  if (window.y.kernel == 1 || window.x.kernel == 1 || type.shape[1] * type.shape[2] == 1 ||
      (!is_max && (SizeOf(input.element) > 1 || window.y.kernel > kMostSummedRows)) ||
      !SuitsRowByRow(window.y, input.shape[1], by_rows ? type.shape[1] : 1))
    return std::nullopt;
  const TensorType columns{is_max ? input.element : DataType::kInt16,
                           {type.shape[0], type.shape[1], input.shape[2], type.shape[3]}};
  const int64_t bytes = SizeOf(input.element), batches = type.shape[0];
  const Accelerator& accelerator = graph.accelerator();
  WindowWork down{batches, MapOf(columns.shape), window.y.kernel, 1, 0, bytes, !is_max};
  if (by_rows) down.operations *= std::exchange(down.outputs.height, 1);
  const WindowWork across{batches, MapOf(type.shape), 1, window.x.kernel, 0, SizeOf(columns.element), !is_max};
  const WindowWork whole{batches, MapOf(type.shape), window.y.kernel, window.x.kernel, 0, bytes};
  if (RoughCycles(down, accelerator) + RoughCycles(across, accelerator) >
      kMostRelativeCycles * CyclesInOneStage(window, whole, accelerator))
    return std::nullopt;
  // An average first becomes a sum, unless the hardware must count its padding.
  if (op.kind == Pool::Kind::kAverage) return LegalisePool(graph, op, type);

  const Pool first{op.kind, op.input, is_max ? 0 : op.input_zero_point, {.y = window.y}};
  const ValueId between = by_rows ? RowByRow(graph, first, columns) : graph.Add(first, columns);
  return graph.Add(Pool{op.kind, between, is_max ? op.input_zero_point : 0, {.x = window.x}, op.requant}, type);
}

// A depthwise layer's stride beyond the registers, without a copy of its input: along y row by row, and along x by a
// smaller stride, of whose results some are dropped.
Result StrideByRows(Rewriter& graph, const Conv& op, const TensorType& type) {
  const TensorType input = graph.type(op.input);
  const Window& window = op.window;
  const bool is_depthwise = op.groups > 1 && op.groups == input.depth() && op.groups == type.depth();
  if (!is_depthwise || window.y.stride <= kMaxStride || type.shape[1] == 1 || window.y.kernel == 1 ||
      std::max(window.y.dilation, window.x.dilation) > 1 || !graph.graph()[op.weights].constant ||
      !SuitsRowByRow(window.y, input.shape[1], type.shape[1]))
    return std::nullopt;
  Conv dense = op;
  dense.window.x.stride = kMaxStride;
  while (window.x.stride % dense.window.x.stride != 0) --dense.window.x.stride;
  const int64_t step = window.x.stride / dense.window.x.stride;
  TensorType wide = type;
  wide.shape[2] = (type.shape[2] - 1) * step + 1;

  const WindowWork whole{type.shape[0], MapOf(type.shape), window.y.kernel, window.x.kernel, 0, SizeOf(input.element),
                         true};
  WindowWork rows = whole;
  rows.operations *= type.shape[1];
  rows.outputs = {1, wide.shape[2], type.depth()};
  if (RoughCycles(rows, graph.accelerator()) >
      kMostRelativeCycles * CyclesInOneStage(window, whole, graph.accelerator()))
    return std::nullopt;
  return graph.SlicedAlong(RowByRow(graph, dense, wide), 2, 0, type.shape[2], step);
}

// A long axis with few elements inside it leaves most lanes idle. So every so-manyth element along it is reduced first,
// with those between as more channels, and then those channels are.
Result ReduceInStages(Rewriter& graph, const Reduce& op, const TensorType& type) {
  const TensorType input = graph.type(op.input);
  const int64_t length = input.shape[op.axis], inner = DenseStrides(input.shape)[op.axis];
  const int64_t outer = input.elements() / length / inner, bytes = SizeOf(input.element);
  const bool sums = op.kind == Reduce::Kind::kSum;
  if ((!sums && op.kind != Reduce::Kind::kMax) || input.element > DataType::kInt16 ||
      (sums && length > INT32_MAX >> (8 * bytes)))
    return std::nullopt;
  const Accelerator& accelerator = graph.accelerator();
  const auto pool_cycles = [&](int64_t taps, int64_t depth) {
    return RoughCycles({1, {outer, 1, depth}, 1, taps, 0, bytes, sums}, accelerator);
  };
  const auto depth_sum_cycles = [&](int64_t depth, int64_t element_bytes) {
    return RoughCycles({1, {outer, 1, 1}, 1, 1, depth, element_bytes}, accelerator);
  };
  const auto second_stage_cycles = [&](int64_t parts) {
    if (!sums) return pool_cycles(parts, inner);
    if (inner == 1) return depth_sum_cycles(parts, SizeOf(kInt32));
    // Halves are added until one is left, and 32-bit elements take several times as long as a copy's.
    constexpr int64_t kSlowness = 4;
    return BitLength(parts) * RoughCopyCycles(0, 0, accelerator) +
           RoughCopyCycles(outer, kSlowness * parts * inner, accelerator);
  };
  // A sum along the depth reads a weight for each element, or takes a step for each few.
  const bool along_depth = sums && inner == 1 && length <= kMaxExtent;
  double least =
      kMostRelativeCycles * (along_depth ? std::max(depth_sum_cycles(length, bytes), static_cast<double>(length))
                                         : pool_cycles(length, inner));
  constexpr int64_t kMostLanes = 256, kLeastTaps = 4;
  int64_t parts = 0;
  for (int64_t candidate = 2; candidate * inner <= kMostLanes && candidate * kLeastTaps <= length; candidate *= 2) {
    const double cycles =
        pool_cycles(length / candidate, candidate * inner) + second_stage_cycles(candidate + length % candidate) +
        (length % candidate == 0 ? 0 : RoughCopyCycles(outer, length % candidate * inner, accelerator));
    if (cycles < least) std::tie(least, parts) = std::pair(cycles, candidate);
  }
  if (parts == 0) return std::nullopt;

  const DataType between = sums ? kInt32 : input.element;
  const int64_t taps = length / parts, zero_point = sums ? op.input_zero_point : 0;
  const ValueId all = graph.Reshaped(op.input, {outer, length, inner});
  const ValueId deep = graph.Reshaped(graph.SlicedAlong(all, 1, 0, taps * parts), {1, outer, taps, parts * inner});
  const Pool first{sums ? Pool::Kind::kSum : Pool::Kind::kMax, deep, zero_point, {.x = {.kernel = taps}}};
  std::vector terms = {
      graph.Reshaped(graph.Add(first, {between, {1, outer, 1, parts * inner}}), {outer, parts, inner})};
  if (const int64_t left = length - taps * parts; left > 0) {
    const ValueId rest = graph.SlicedAlong(all, 1, taps * parts, left);
    terms.push_back(sums ? graph.Rescaled(rest, zero_point, kInt32) : rest);
  }
  // A Requant with values for each channel needs the last axis as it was.
  Shape shape = input.shape;
  shape[op.axis] = parts + length - taps * parts;
  return graph.Reduced(op.kind, graph.Reshaped(graph.Concatenated(terms, 1), shape), op.axis,
                       op.input_zero_point - zero_point, type.element, op.requant);
}

}  // namespace carina::legalise
