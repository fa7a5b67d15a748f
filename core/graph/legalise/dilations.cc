// Dilations beyond the registers. There are four exact forms, and each is the fastest somewhere, so the choice is made
// for both axes together by their rough cycles.

#include <algorithm>
#include <limits>
#include <utility>

#include "core/base/math.h"
#include "core/graph/legalise/rough_cycles.h"
#include "core/graph/legalise/rules.h"

namespace carina::legalise {
namespace {

enum class Form : uint8_t { kZeros, kPhases, kTapsSideBySide, kLongRows };
constexpr Form kForms[] = {Form::kZeros, Form::kPhases, Form::kTapsSideBySide, Form::kLongRows};

bool IsTooDilated(const WindowAxis& axis) { return axis.dilation > (axis.stride > kMaxStride ? 1 : kMaxDilation); }

// The dilation that zeros and phases leave to the hardware.
int64_t KeptDilation(const WindowAxis& axis) { return axis.dilation % 2 == 0 && axis.stride <= kMaxStride ? 2 : 1; }

// Whether the windows along an axis cover it exactly once, so that two rows may be joined into one.
bool Tiles(const WindowAxis& axis, int64_t inputs, int64_t outputs) {
  return axis.kernel == axis.stride && axis.dilation == 1 && axis.pad_before == 0 && inputs == outputs * axis.stride;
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

// Copies what each tap reads next to what the others read: into the depth, or for a depthwise layer along the axis.
ValueId TapsSideBySide(Rewriter& graph, Conv op, const TensorType& type, int axis) {
  const WindowAxis window = std::exchange(AxisOf(op, axis), {});
  const int64_t outputs = type.shape[axis];
  TensorType gathered = graph.type(op.input);
  const int64_t inputs = std::exchange(gathered.shape[axis], outputs), depth = gathered.depth();
  Join join;
  for (int64_t tap = 0; tap < window.kernel; ++tap) {
    const int64_t start = tap * window.dilation - window.pad_before;
    const Range inside{std::max<int64_t>(CeilDiv(-start, window.stride), 0),
                       std::min(CeilDiv(inputs - start, window.stride), outputs)};
    std::vector<int64_t> before(4), after(4);
    before[axis] = inside.begin;
    after[axis] = outputs - inside.end;
    const ValueId read = inside.empty()
                             ? graph.Broadcast(graph.Scalar(gathered.element, op.input_zero_point), gathered.shape)
                             : graph.Padded(graph.SlicedAlong(op.input, axis, start + inside.begin * window.stride,
                                                              inside.size(), window.stride),
                                            before, after, op.input_zero_point);
    Lattice at = UnitLattice(4);
    at.begin[op.groups == 1 ? 3 : axis] = op.groups == 1 ? tap * depth : tap;
    at.step[axis] = op.groups == 1 ? 1 : window.kernel;
    join.pieces.push_back({read, std::move(at)});
  }
  gathered.shape[op.groups == 1 ? 3 : axis] *= window.kernel;
  op.input = graph.Add(std::move(join), gathered);
  if (op.groups == 1) {
    Shape filter = graph.shape(op.weights);
    filter[3] *= std::exchange(filter[axis], 1);
    op.weights = graph.Reshaped(axis == 1 ? graph.Transposed(op.weights, {0, 2, 1, 3}) : op.weights, filter);
  } else {
    AxisOf(op, axis) = {.kernel = window.kernel, .stride = window.kernel};
  }
  return graph.Add(std::move(op), type);
}

// As many rows as the dilation become one long row, and the taps are then neighbours. Along x, each pixel is such a
// row.
ValueId OverLongRows(Rewriter& graph, Conv op, const TensorType& type, int axis) {
  Shape input = graph.shape(op.input), output = type.shape;
  if (axis == 2) {
    for (Shape* shape : {&input, &output}) *shape = {(*shape)[0] * (*shape)[1], (*shape)[2], 1, (*shape)[3]};
    const Shape filter = graph.shape(op.weights);
    op.weights = graph.Reshaped(op.weights, {filter[0], filter[2], 1, filter[3]});
    op.window = {.y = op.window.x};
  }
  WindowAxis& window = op.window.y;
  const int64_t joined = std::exchange(window.dilation, 1), before = window.pad_before % joined;
  const int64_t input_rows = CeilDiv(before + input[1], joined), output_rows = CeilDiv(output[1], joined);
  window.pad_before /= joined;
  const ValueId padded = graph.Padded(graph.Reshaped(op.input, input), {0, before, 0, 0},
                                      {0, input_rows * joined - before - input[1], 0, 0}, op.input_zero_point);
  op.input = graph.Reshaped(padded, {input[0], input_rows, joined * input[2], input[3]});
  const ValueId rows =
      graph.Add(std::move(op), {type.element, {output[0], output_rows, joined * output[2], output[3]}});
  const ValueId all = graph.Reshaped(rows, {output[0], output_rows * joined, output[2], output[3]});
  return graph.Reshaped(graph.SlicedAlong(all, 1, 0, output[1]), type.shape);
}

// A convolution as far as its cycles go.
struct Outline {
  Window window;
  Shape input, output;  // Of one operation.
  int64_t operations = 1;
  bool is_depthwise = false;
  int64_t element_bytes = 1;
  int64_t constant_bytes = 0;
  double copy_cycles = 0;
};

// What a form makes of the outline, or nothing if it does not suit.
std::optional<Outline> InForm(Outline conv, Form form, int axis, const Accelerator& accelerator) {
  WindowAxis& window = AxisOf(conv, axis);
  const WindowAxis& across = AxisOf(conv, 3 - axis);
  int64_t &inputs = conv.input[axis], &outputs = conv.output[axis];
  const int64_t parts = window.dilation / KeptDilation(window);
  const auto copy = [&](const Shape& map, int64_t times) {
    conv.copy_cycles +=
        static_cast<double>(times * conv.operations) * RoughCopyCycles(map[1] * map[2], map[3], accelerator);
  };
  switch (form) {
    case Form::kZeros:
      window.kernel = (window.kernel - 1) * parts + 1;
      return conv;
    case Form::kPhases:
      if (window.stride > 1 || parts > std::min(inputs, outputs)) return std::nullopt;
      conv.operations *= parts;
      inputs = CeilDiv(inputs, parts);
      outputs = CeilDiv(outputs, parts);
      return conv;
    case Form::kTapsSideBySide:
      if (conv.is_depthwise && window.kernel > kMaxStride) return std::nullopt;
      inputs = outputs;
      copy(conv.input, window.kernel);
      conv.input[conv.is_depthwise ? axis : 3] *= window.kernel;
      window = conv.is_depthwise ? WindowAxis{window.kernel, window.kernel} : WindowAxis{};
      return conv;
    case Form::kLongRows:
      if (window.stride > 1 || !Tiles(across, conv.input[3 - axis], conv.output[3 - axis]) ||
          (axis == 2 && across.kernel > 1))
        return std::nullopt;
      if (inputs % window.dilation != 0 || window.pad_before % window.dilation != 0) copy(conv.input, 1);
      if (outputs % window.dilation != 0) copy(conv.output, 1);
      conv.operations *= axis == 2 ? conv.output[1] : 1;
      conv.output = {1, CeilDiv(outputs, window.dilation), window.dilation * (axis == 2 ? 1 : conv.output[2]),
                     conv.output[3]};
      return conv;
  }
  return std::nullopt;
}

double CyclesOf(const Outline& conv, const Accelerator& accelerator) {
  return conv.copy_cycles + RoughCycles({.operations = conv.operations,
                                         .outputs = {conv.output[1], conv.output[2], conv.output[3]},
                                         .taps_y = conv.window.y.kernel,
                                         .taps_x = conv.window.x.kernel,
                                         .summed_depth = conv.is_depthwise ? 0 : conv.input[3],
                                         .element_bytes = conv.element_bytes,
                                         .has_weights = true,
                                         .fetched_bytes = conv.constant_bytes},
                                        accelerator);
}

// The best form for an axis and its cycles. For x, they include the best form for y after it.
std::pair<Form, double> BestForm(const Outline& conv, int axis, const Accelerator& accelerator) {
  std::pair best{Form::kZeros, std::numeric_limits<double>::infinity()};
  for (const Form form : kForms) {
    const std::optional<Outline> next = InForm(conv, form, axis, accelerator);
    if (!next) continue;
    const double cycles = axis == 2 && IsTooDilated(next->window.y) ? BestForm(*next, 1, accelerator).second
                                                                    : CyclesOf(*next, accelerator);
    if (cycles < best.second) best = {form, cycles};
  }
  return best;
}

}  // namespace

Result ReduceDilation(Rewriter& graph, const Conv& op, const TensorType& type) {
  const int axis = IsTooDilated(op.window.x) ? 2 : 1;
  const WindowAxis& window = AxisOf(op, axis);
  if (!IsTooDilated(window)) return std::nullopt;
  constexpr int64_t kRecordBytes = 10;  // Of one channel's bias and scale.
  const Outline outline{op.window,
                        graph.shape(op.input),
                        type.shape,
                        type.shape[0],
                        op.groups > 1,
                        SizeOf(graph.element(op.input)),
                        graph.type(op.weights).elements() + kRecordBytes * type.depth()};
  const Form form = BestForm(outline, axis, graph.accelerator()).first;
  if (form == Form::kZeros) return StuffWeights(graph, op, type, axis, KeptDilation(window));
  if (form == Form::kPhases) return SplitIntoPhases(graph, op, type, axis, window.dilation / KeptDilation(window));
  // These two change the map's width or depth, and with them what folding the width would gain.
  Conv unfolded = op;
  unfolded.folds_width = false;
  return form == Form::kLongRows ? OverLongRows(graph, unfolded, type, axis)
                                 : TapsSideBySide(graph, unfolded, type, axis);
}

}  // namespace carina::legalise
