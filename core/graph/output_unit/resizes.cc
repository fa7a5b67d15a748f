// A bilinear resize whose weights do not repeat -> one ADD for each column of the result, then one for each row. An
// ADD's two 16-bit factors are the line's weights, which are too long for a convolution. Exact because the first pass
// keeps its whole sums, as int16.

#include <algorithm>
#include <array>

#include "core/base/math.h"
#include "core/graph/legalise/rules.h"
#include "core/graph/output_unit/rules.h"

namespace carina::output_unit {
namespace {

// The largest sum of weights after which 8-bit data still fits int16, and the largest factor of an ADD.
constexpr int64_t kMaxFirstGain = 256, kMaxAddFactor = 32768;
// A longer list of commands would take more flash than most networks' weights.
constexpr int64_t kMaxLines = 1024;

ValueId Interpolated(Rewriter& graph, const Operand& input, int axis, const ResizeAxis& along, const TensorType& type,
                     const Requant& requant) {
  const int64_t last = graph.shape(input.value)[axis] - 1;
  std::vector<ValueId> lines;
  for (int64_t line = 0; line < type.shape[axis]; ++line) {
    const int64_t position = line * along.denominator + along.offset, index = FloorDiv(position, along.numerator);
    const int64_t fraction = position - index * along.numerator;
    const auto term = [&](int64_t at, int64_t factor) {
      return Operand{
          graph.SlicedAlong(input.value, axis, std::clamp<int64_t>(at, 0, last), 1), input.zero_point, {factor, 0}};
    };
    // No factor is 0: a line that lies on an input is that input twice.
    const int64_t second_factor = fraction > 0 ? fraction : 1;
    const Operand first = term(index, along.numerator - second_factor);
    lines.push_back(
        graph.Binary(Kind::kAdd, first, term(fraction > 0 ? index + 1 : index, second_factor), type.element, requant));
  }
  return graph.Concatenated(lines, axis);
}

// Of one pass that gives a tensor of this shape. A column is a short run of each row, for both inputs.
double PassCycles(const Rewriter& graph, const Shape& shape, int axis) {
  const int64_t run = axis == 1 ? shape[2] * shape[3] : RoundUp(shape[3], 8);
  const double run_cycles =
      std::max(static_cast<double>(run) * ElementCycles(graph, OutputWork::kAdd), 2 * kShortRunCycles);
  return static_cast<double>(shape[axis]) *
         (kLayerCycles + static_cast<double>(shape[0] * (axis == 1 ? 1 : shape[1])) * run_cycles);
}

// Of what `legalise` would make: along each axis two products and a sum in int32, and at last the rounding.
double WideCycles(const Rewriter& graph, const Shape& input, const Shape& output) {
  constexpr double kLayers = 20;
  const double wide = ElementCycles(graph, OutputWork::kWideBinary);
  const double first_pass = static_cast<double>(output[0] * input[1] * output[2] * output[3]) *
                            (2 * ElementCycles(graph, OutputWork::kWideMul) + wide);
  return kLayers * kLayerCycles + first_pass + static_cast<double>(ElementCount(output)) * 4 * wide;
}

}  // namespace

Result ResizeLineByLine(Rewriter& graph, const Resize& op, const TensorType& type) {
  const TensorType input = graph.type(op.input);
  const int64_t gain = op.y.numerator * op.x.numerator;
  if (graph.features().resizes || op.kind != Resize::Kind::kBilinear || SizeOf(input.element) != 1 ||
      SizeOf(type.element) != 1 || op.requant.per_channel() || !IsPow2(gain) ||
      op.requant.scale(0) != Scale{1, BitLength(gain) - 1} || legalise::ResizesByConvolutions(op, input, type) ||
      std::min(op.y.numerator, op.x.numerator) < 2 || std::max(op.y.numerator, op.x.numerator) > kMaxAddFactor ||
      type.shape[1] + type.shape[2] > kMaxLines)
    return {};
  // Unsigned data is centred on the way, which changes no rounding that treats both signs alike.
  const int64_t centre = MinOf(input.element) - INT8_MIN;
  Requant requant = op.requant;
  if (requant.rounding == Rounding::kAwayFromZero && centre == 0 && gain * -INT8_MIN < Pow2(29)) {
    requant.scales = {DividingScale(gain)};
  } else if (requant.rounding != Rounding::kNatural) {
    return {};
  }
  requant.rounding = Rounding::kNatural;
  requant.zero_point += centre;

  const std::array<ResizeAxis, 3> axes = {{{}, op.y, op.x}};
  const auto halfway = [&](int first_axis) {
    TensorType between{DataType::kInt16, input.shape};
    between.shape[first_axis] = type.shape[first_axis];
    return between;
  };
  int first_axis = 0;
  double least_cycles = WideCycles(graph, input.shape, type.shape);
  for (const int axis : {2, 1}) {
    const double cycles = PassCycles(graph, halfway(axis).shape, axis) + PassCycles(graph, type.shape, 3 - axis);
    if (axes[axis].numerator > kMaxFirstGain || cycles >= least_cycles) continue;
    first_axis = axis;
    least_cycles = cycles;
  }
  if (first_axis == 0) return {};
  const ValueId between =
      Interpolated(graph, {op.input, centre}, first_axis, axes[first_axis], halfway(first_axis), {});
  return Interpolated(graph, {between}, 3 - first_axis, axes[3 - first_axis], type, requant);
}

}  // namespace carina::output_unit
