// Windows whose padding, stride or size is beyond the registers.

#include <algorithm>
#include <utility>

#include "core/base/math.h"
#include "core/graph/legalise/rules.h"
#include "core/graph/legalise/wide_sums.h"

namespace carina::legalise {
namespace {

// The value of padding that has no effect.
int64_t Neutral(const Rewriter&, const Conv& op) { return op.input_zero_point; }
int64_t Neutral(const Rewriter& graph, const Pool& op) {
  return op.kind == Pool::Kind::kMax ? MinOf(graph.element(op.input)) : op.input_zero_point;
}

// Drops the taps at either end that are padding for every output, where the window is beyond the registers.
template <typename WindowOp>
Result Crop(Rewriter& graph, const WindowOp& op, const TensorType& type) {
  for (const int axis : {1, 2}) {
    const WindowAxis& window = AxisOf(op, axis);
    const int64_t inputs = graph.graph()[op.input].type.shape[axis], outputs = type.shape[axis];
    if (window.dilation <= kMaxDilation && std::max(window.pad_before, window.PadAfter(inputs, outputs)) <= kMaxPadding)
      continue;
    const Range taps{CeilDiv(std::max<int64_t>(window.pad_before - (outputs - 1) * window.stride, 0), window.dilation),
                     std::min(window.kernel, CeilDiv(window.pad_before + inputs, window.dilation))};
    if (taps.begin >= taps.end || taps.size() == window.kernel) continue;
    const int64_t start = taps.begin * window.dilation - window.pad_before;
    WindowOp cropped = op;
    AxisOf(cropped, axis) = {taps.size(), window.stride, window.dilation, std::max<int64_t>(-start, 0)};
    if (start > 0) cropped.input = graph.SlicedAlong(op.input, axis, start, inputs - start);
    if constexpr (std::is_same_v<WindowOp, Conv>)
      cropped.weights = graph.SlicedAlong(op.weights, axis, taps.begin, taps.size());
    return graph.Add(std::move(cropped), type);
  }
  return std::nullopt;
}

// Drops strides and dilations that nothing steps by, and turns the stride of a single tap into a slice.
template <typename WindowOp>
Result Tidy(Rewriter& graph, WindowOp op, const TensorType& type) {
  const Window before = op.window;
  for (const int axis : {1, 2}) {
    WindowAxis& window = AxisOf(op, axis);
    if (type.shape[axis] == 1) window.stride = 1;
    if (window.kernel == 1) window.dilation = 1;
    if (window.kernel == 1 && window.stride > kMaxStride && window.pad_before == 0 &&
        window.PadAfter(graph.shape(op.input)[axis], type.shape[axis]) == 0) {
      op.input = graph.SlicedAlong(op.input, axis, 0, type.shape[axis], std::exchange(window.stride, 1));
    }
  }
  return op.window == before ? std::nullopt : Result(graph.Add(std::move(op), type));
}

template <typename WindowOp>
Result PadInMemory(Rewriter& graph, WindowOp op, const TensorType& type, bool always) {
  bool must = false;
  for (const int axis : {1, 2}) {
    const WindowAxis& window = AxisOf(op, axis);
    const int64_t widest = std::max(window.pad_before, window.PadAfter(graph.shape(op.input)[axis], type.shape[axis]));
    must |= widest > (always ? 0 : std::min(window.extent() - 1, kMaxPadding));
  }
  if (!must) return std::nullopt;
  op.input = PaddedFor(graph, op.input, op.window, type.shape, Neutral(graph, op));
  return graph.Add(std::move(op), type);
}

// Channel by channel, any stride can be had by laying each window out as a row of its own.
template <typename WindowOp>
ValueId OverPatches(Rewriter& graph, WindowOp op, const TensorType& type) {
  const int64_t pixels = type.elements() / type.depth(), taps = op.window.taps();
  op.input = graph.Reshaped(Patches(graph, op.input, op.window, type.shape), {1, pixels, taps, type.depth()});
  op.window = {.x = {.kernel = taps}};
  if constexpr (std::is_same_v<WindowOp, Conv>) op.weights = graph.Reshaped(op.weights, {type.depth(), 1, taps, 1});
  return graph.Reshaped(graph.Add(std::move(op), {type.element, {1, pixels, 1, type.depth()}}), type.shape);
}

// Groups `stride` neighbours along an axis into the depth, of the input and of the weights alike. The stride is then 1.
ValueId StrideIntoDepth(Rewriter& graph, Conv op, const TensorType& type, int axis) {
  WindowAxis& window = AxisOf(op, axis);
  const int64_t stride = window.stride, groups = CeilDiv(window.kernel, stride),
                phases = std::min(stride, window.kernel);
  const auto folded = [&](ValueId value, int64_t count, int64_t fill) {
    std::vector<int64_t> after(4);
    Shape shape = graph.shape(value);
    after[axis] = std::max<int64_t>(count * stride - shape[axis], 0);
    value = graph.SlicedAlong(graph.Padded(value, {0, 0, 0, 0}, after, fill), axis, 0, count * stride);
    shape[axis] = count;
    Shape split = shape;
    split.insert(split.begin() + axis + 1, stride);
    value = graph.SlicedAlong(graph.Reshaped(value, split), axis + 1, 0, phases);
    shape[3] *= phases;
    return graph.Reshaped(axis == 1 ? graph.Transposed(value, {0, 1, 3, 2, 4}) : value, shape);
  };
  op.input = folded(op.input, type.shape[axis] + groups - 1, op.input_zero_point);
  op.weights = folded(op.weights, groups, op.weight_zero_point);
  window = {.kernel = groups};
  return graph.Add(std::move(op), type);
}

// Of a map and a kernel that are one column wide.
ValueId WithAxesSwapped(Rewriter& graph, Conv op, const TensorType& type) {
  const auto as_row = [](const Shape& shape) { return Shape{shape[0], 1, shape[1], shape[3]}; };
  op.input = graph.Reshaped(op.input, as_row(graph.shape(op.input)));
  op.weights = graph.Reshaped(op.weights, as_row(graph.shape(op.weights)));
  std::swap(op.window.y, op.window.x);
  op.folds_width = false;
  return graph.Reshaped(graph.Add(std::move(op), {type.element, as_row(type.shape)}), type.shape);
}

// Each half of the taps along an axis, or with axis 3 of the input channels, and then the two together.
template <typename WindowOp>
ValueId InHalves(Rewriter& graph, const WindowOp& op, const TensorType& type, int axis, Kind joined_by) {
  const DataType between = joined_by == Kind::kAdd ? kInt32 : graph.element(op.input);
  const int64_t length = axis == 3 ? graph.shape(op.input)[3] : AxisOf(op, axis).kernel;
  std::vector<ValueId> halves;
  for (const Range taps : {Range{0, length / 2}, Range{length / 2, length}}) {
    WindowOp half = op;
    half.requant = {};
    if constexpr (std::is_same_v<WindowOp, Conv>)
      half.weights = graph.SlicedAlong(op.weights, axis, taps.begin, taps.size());
    Range inputs = taps;
    if (axis != 3) {
      AxisOf(half, axis).kernel = taps.size();
      inputs = {taps.begin * AxisOf(op, axis).dilation, graph.shape(op.input)[axis]};
    }
    half.input = graph.SlicedAlong(op.input, axis, inputs.begin, inputs.size());
    halves.push_back(graph.Add(std::move(half), {between, type.shape}));
  }
  return Finished(graph, graph.Binary(joined_by, halves[0], halves[1], between), op.requant, type.element);
}

}  // namespace

Result CropConvWindow(Rewriter& graph, const Conv& op, const TensorType& type) { return Crop(graph, op, type); }

Result CropPoolWindow(Rewriter& graph, const Pool& op, const TensorType& type) { return Crop(graph, op, type); }

Result LegaliseConvWindow(Rewriter& graph, const Conv& op, const TensorType& type) {
  const Window& window = op.window;
  const Shape input = graph.shape(op.input);
  const bool too_large = window.y.extent() > kMaxConvHeight || window.y.extent() * window.x.extent() > kMaxConvArea;
  const bool too_deep = input[3] > kMaxExtent && op.groups == 1;
  const bool strides = std::max(window.y.stride, window.x.stride) > kMaxStride;
  const bool dilates = std::max(window.y.dilation, window.x.dilation) > kMaxDilation;
  if (Result tidied = Tidy(graph, op, type)) return tidied;
  if (strides && op.groups > 1) {
    const Result padded = PadInMemory(graph, op, type, true);
    return padded ? padded : OverPatches(graph, op, type);
  }
  if (Result undilated = ReduceDilation(graph, op, type)) return undilated;
  // One column of pixels is also one row, along which a kernel may be far longer.
  if (window.y.extent() > kMaxConvHeight && input[2] == 1 && type.shape[2] == 1 && window.x == WindowAxis{} &&
      window.y.extent() <= kMaxConvArea)
    return WithAxesSwapped(graph, op, type);
  if (Result padded = PadInMemory(graph, op, type, strides || (too_large && !dilates))) return padded;
  if (strides) return StrideIntoDepth(graph, op, type, window.x.stride > kMaxStride ? 2 : 1);
  if (!too_large && !too_deep) return std::nullopt;
  // The halves are added as int32.
  if (!SumsFitInt32(graph, op)) return WideProduct(graph, op, type);
  return InHalves(graph, op, type,
                  too_deep                                                          ? 3
                  : window.y.extent() > std::min(kMaxConvHeight, window.x.extent()) ? 1
                                                                                    : 2,
                  Kind::kAdd);
}

Result LegalisePoolWindow(Rewriter& graph, const Pool& op, const TensorType& type) {
  const Window& window = op.window;
  if (Result tidied = Tidy(graph, op, type)) return tidied;
  if (op.kind == Pool::Kind::kAverage) return std::nullopt;
  const bool strides = std::max(window.y.stride, window.x.stride) > kMaxStride;
  const bool too_large = window.y.kernel > kMaxPoolHeight || window.taps() > kMaxPoolArea;
  if (Result padded = PadInMemory(graph, op, type, strides || too_large)) return padded;
  if (too_large && op.kind == Pool::Kind::kSum && !SumsFitInt32(graph, op)) return WideSum(graph, op, type);
  if (too_large)
    return InHalves(graph, op, type, window.y.kernel > std::min(kMaxPoolHeight, window.x.kernel) ? 1 : 2,
                    op.kind == Pool::Kind::kMax ? Kind::kMax : Kind::kAdd);
  return strides ? Result(OverPatches(graph, op, type)) : std::nullopt;
}

}  // namespace carina::legalise
