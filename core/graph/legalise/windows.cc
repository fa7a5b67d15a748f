// Windows whose padding, stride, dilation or size is beyond the registers.

#include <algorithm>
#include <utility>

#include "core/base/math.h"
#include "core/graph/legalise/rules.h"

namespace carina::legalise {
namespace {

template <typename WindowOp>
auto& AxisOf(WindowOp& op, int axis) {
  return axis == 1 ? op.window.y : op.window.x;
}

// The value of padding that has no effect.
int64_t Neutral(const Rewriter&, const Conv& op) { return op.input_zero_point; }
int64_t Neutral(const Rewriter& graph, const Pool& op) {
  return op.kind == Pool::Kind::kMax ? MinOf(graph.element(op.input)) : op.input_zero_point;
}

// Drops the taps at either end that are padding for every output, where the padding is beyond the registers.
template <typename WindowOp>
Result Crop(Rewriter& graph, const WindowOp& op, const TensorType& type) {
  for (const int axis : {1, 2}) {
    const WindowAxis& window = AxisOf(op, axis);
    const int64_t inputs = graph.graph()[op.input].type.shape[axis], outputs = type.shape[axis];
    if (std::max(window.pad_before, window.PadAfter(inputs, outputs)) <= kMaxPadding) continue;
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

// Zeros between the taps, leaving a dilation of `kept`.
ValueId StuffWeights(Rewriter& graph, Conv op, const TensorType& type, int axis, int64_t kept) {
  WindowAxis& window = AxisOf(op, axis);
  const int64_t spread = window.dilation / kept;
  Shape shape = graph.shape(op.weights), split = shape;
  split.insert(split.begin() + axis + 1, 1);
  std::vector<int64_t> after(5);
  after[axis + 1] = spread - 1;
  shape[axis] *= spread;
  const ValueId stuffed = graph.Padded(graph.Reshaped(op.weights, split), {0, 0, 0, 0, 0}, after, op.weight_zero_point);
  window.kernel = (window.kernel - 1) * spread + 1;
  window.dilation = kept;
  op.weights = graph.SlicedAlong(graph.Reshaped(stuffed, shape), axis, 0, window.kernel);
  return graph.Add(std::move(op), type);
}

// Outputs `phases` apart read inputs `phases` apart, so each such set is a convolution with less dilation.
ValueId SplitIntoPhases(Rewriter& graph, const Conv& op, const TensorType& type, int axis, int64_t phases) {
  Join join;
  for (int64_t phase = 0; phase < phases; ++phase) {
    Conv part = op;
    WindowAxis& window = AxisOf(part, axis);
    const int64_t start = phase - window.pad_before, first = start - RoundDown(std::min<int64_t>(start, 0), phases);
    part.input = graph.SlicedAlong(op.input, axis, first, CeilDiv(graph.shape(op.input)[axis] - first, phases), phases);
    window.pad_before = (first - start) / phases;
    window.dilation /= phases;
    TensorType part_type = type;
    part_type.shape[axis] = CeilDiv(type.shape[axis] - phase, phases);
    join.pieces.push_back({graph.Add(std::move(part), part_type), UnitLattice(4)});
    join.pieces.back().at.begin[axis] = phase;
    join.pieces.back().at.step[axis] = phases;
  }
  return graph.Add(std::move(join), type);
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
  for (const int axis : {2, 1}) {
    const WindowAxis& along = AxisOf(op, axis);
    if (along.dilation <= (along.stride > kMaxStride ? 1 : kMaxDilation)) continue;
    const int64_t kept = along.dilation % 2 == 0 && along.stride <= kMaxStride ? 2 : 1, phases = along.dilation / kept;
    // Phases multiply the operations, and zeros the products. A small map is mostly the former.
    constexpr int64_t kLeastPhaseLength = 4, kMostStuffedTaps = 16, kLeastWork = 1 << 19;
    const bool is_large =
        type.elements() * graph.shape(op.weights)[3] * window.taps() * (op.groups > 1 ? 8 : 1) >= kLeastWork;
    const bool splits = along.stride == 1 && std::min(type.shape[axis], input[axis]) >= kLeastPhaseLength * phases &&
                        (is_large || along.extent() > kMostStuffedTaps * kept);
    return splits ? SplitIntoPhases(graph, op, type, axis, phases) : StuffWeights(graph, op, type, axis, kept);
  }
  if (Result padded = PadInMemory(graph, op, type, strides || (too_large && !dilates))) return padded;
  if (strides) return StrideIntoDepth(graph, op, type, window.x.stride > kMaxStride ? 2 : 1);
  if (!too_large && !too_deep) return std::nullopt;
  // The halves are added as int32.
  if (!SumsFitInt32(graph, op)) {
    throw Unsupported("its kernel is too large for one operation, and its int16 sums for several")
        .Remedy("use a kernel of at most 64 rows and 4096 taps");
  }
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
  if (too_large)
    return InHalves(graph, op, type, window.y.kernel > std::min(kMaxPoolHeight, window.x.kernel) ? 1 : 2,
                    op.kind == Pool::Kind::kMax ? Kind::kMax : Kind::kAdd);
  return strides ? Result(OverPatches(graph, op, type)) : std::nullopt;
}

}  // namespace carina::legalise
