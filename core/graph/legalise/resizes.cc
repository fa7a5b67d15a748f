// Resizes, where the target has no unit for them or they are beyond it.

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/base/math.h"
#include "core/graph/legalise/rules.h"

namespace carina::legalise {
namespace {

// Where an output lies: `fraction` numerators past input `index`, which is not clamped.
struct Position {
  int64_t index, fraction;
};

Position PositionOf(const ResizeAxis& axis, int64_t output) {
  const int64_t position = output * axis.denominator + axis.offset, index = FloorDiv(position, axis.numerator);
  return {index, position - index * axis.numerator};
}

const ResizeAxis& ResizeAxisOf(const Resize& op, int axis) { return axis == 1 ? op.y : op.x; }

std::vector<int64_t> NearestIndices(const ResizeAxis& axis, int64_t inputs, int64_t outputs) {
  std::vector<int64_t> indices;
  for (int64_t output = 0; output < outputs; ++output) {
    const auto [index, fraction] = PositionOf(axis, output);
    indices.push_back(std::clamp<int64_t>(index + (2 * fraction >= axis.numerator ? 1 : 0), 0, inputs - 1));
  }
  return indices;
}

// Doubling both axes is free on the way into an operation.
Result NearestWithoutUnit(Rewriter& graph, const Resize& op, const TensorType& type) {
  const Shape input = graph.shape(op.input);
  const std::vector<int64_t> rows = NearestIndices(op.y, input[1], type.shape[1]),
                             columns = NearestIndices(op.x, input[2], type.shape[2]);
  const auto repeats = [](const std::vector<int64_t>& indices, int64_t times) {
    for (int64_t output = 0; output < std::ssize(indices); ++output) {
      if (indices[output] != output / times) return false;
    }
    return true;
  };
  const DataType element = graph.element(op.input);
  for (int64_t times = 2; graph.features().upscales && times <= std::max(type.shape[1], type.shape[2]); times *= 2) {
    if (!repeats(rows, times) || !repeats(columns, times)) continue;
    if (times == 2) return op.requant.per_channel() ? Result(WithRequantApart(graph, op, type, element)) : std::nullopt;
    const auto repeating = [](int64_t factor) { return ResizeAxis{2 * factor, 2, -factor}; };
    const Shape half = {input[0], CeilDiv(type.shape[1], 2), CeilDiv(type.shape[2], 2), input[3]};
    const ValueId smaller =
        graph.Add(Resize{op.kind, op.input, repeating(times / 2), repeating(times / 2)}, {element, half});
    return graph.Add(Resize{op.kind, smaller, repeating(2), repeating(2), op.requant}, type);
  }
  return Finished(graph, graph.Taken(graph.Taken(op.input, 2, columns), 1, rows), op.requant, type.element);
}

// Outputs this far apart have the same weights.
int64_t PeriodOf(const ResizeAxis& axis, int64_t outputs) {
  return std::min(axis.numerator / std::gcd(axis.numerator, axis.denominator), outputs);
}

// Each phase of the outputs is a layer, and its weights must fit 8 bits.
constexpr int64_t kMaxPhases = 16, kMaxAxisPhases = 64, kMaxAxisGain = 128;

bool Advances(const Resize& op) { return std::min(op.y.denominator, op.x.denominator) > 0; }

bool IsAlongOneAxis(const Resize& op) { return op.y == ResizeAxis{} || op.x == ResizeAxis{}; }

bool HasFewPhases(const Resize& op, const TensorType& type) {
  return Advances(op) && op.y.numerator * op.x.numerator <= UINT8_MAX &&
         PeriodOf(op.y, type.shape[1]) * PeriodOf(op.x, type.shape[2]) <=
             (IsAlongOneAxis(op) ? kMaxAxisPhases : kMaxPhases);
}

// One depthwise convolution for each phase of the outputs, on the input with its edges repeated.
ValueId BilinearByPhases(Rewriter& graph, const Resize& op, const TensorType& type) {
  ValueId extended = op.input;
  for (const int axis : {1, 2}) {
    const Position last = PositionOf(ResizeAxisOf(op, axis), type.shape[axis] - 1);
    std::vector<int64_t> indices;
    for (int64_t i = PositionOf(ResizeAxisOf(op, axis), 0).index; i <= last.index + (last.fraction > 0 ? 1 : 0); ++i) {
      indices.push_back(std::clamp<int64_t>(i, 0, graph.shape(op.input)[axis] - 1));
    }
    extended = graph.Taken(extended, axis, indices);
  }
  const int64_t period_y = PeriodOf(op.y, type.shape[1]), period_x = PeriodOf(op.x, type.shape[2]);
  Join join;
  for (int64_t phase = 0; phase < period_y * period_x; ++phase) {
    const Lattice at{{0, phase / period_x, phase % period_x, 0}, {1, period_y, period_x, 1}};
    Conv conv{.input = extended, .groups = type.depth(), .requant = op.requant};
    TensorType part = type;
    std::vector<int64_t> taps = {1};
    for (const int axis : {1, 2}) {
      const ResizeAxis& along = ResizeAxisOf(op, axis);
      const auto [index, fraction] = PositionOf(along, at.begin[axis]);
      const int64_t first = index - PositionOf(along, 0).index;
      part.shape[axis] = CeilDiv(type.shape[axis] - at.begin[axis], at.step[axis]);
      conv.input = graph.SlicedAlong(conv.input, axis, first, graph.shape(conv.input)[axis] - first);
      WindowAxis& window = axis == 1 ? conv.window.y : conv.window.x;
      window.kernel = fraction > 0 ? 2 : 1;
      window.stride = std::max<int64_t>(at.step[axis] * along.denominator / along.numerator, 1);
      std::vector<int64_t> products;
      for (const int64_t tap : taps) {
        products.push_back(tap * (along.numerator - fraction));
        if (fraction > 0) products.push_back(tap * fraction);
      }
      taps = std::move(products);
    }
    LimitListed(type.depth());
    std::vector<int64_t> weights;
    for (int64_t c = 0; c < type.depth(); ++c) weights.insert(weights.end(), taps.begin(), taps.end());
    conv.weights =
        graph.Constant({DataType::kUint8, {type.depth(), conv.window.y.kernel, conv.window.x.kernel, 1}}, weights);
    join.pieces.push_back({graph.Add(std::move(conv), part), at});
  }
  return graph.Add(std::move(join), type);
}

// The int32 products with a factor for each position on an axis. A join is multiplied piece by piece, which spares
// putting it together first.
ValueId Weighted(Rewriter& graph, ValueId value, int axis, ValueId factors) {
  std::optional<Join> join = graph.ProducerAs<Join>(value);
  if (!join) return graph.Binary(Kind::kMul, value, factors, kInt32);
  for (Join::Piece& piece : join->pieces) {
    const ValueId own_factors =
        graph.SlicedAlong(factors, 0, piece.at.begin[axis], graph.shape(piece.value)[axis], piece.at.step[axis]);
    piece.value = graph.Binary(Kind::kMul, piece.value, own_factors, kInt32);
  }
  return graph.Add(std::move(*join), {kInt32, graph.shape(value)});
}

// Each output's two neighbours along an axis, weighted in int32.
ValueId Interpolated(Rewriter& graph, ValueId input, const ResizeAxis& along, int axis, int64_t outputs) {
  const DataType factor_type =
      graph.element(input) == kInt32 || along.numerator > INT16_MAX ? kInt32 : DataType::kInt16;
  if (graph.element(input) != factor_type) input = graph.Rescaled(input, 0, factor_type);
  Shape factor_shape(4 - axis, 1);
  factor_shape[0] = outputs;
  std::vector<ValueId> terms;
  for (const int64_t side : {0, 1}) {
    std::vector<int64_t> indices, factors;
    for (int64_t output = 0; output < outputs; ++output) {
      const auto [index, fraction] = PositionOf(along, output);
      indices.push_back(std::clamp<int64_t>(index + side, 0, graph.shape(input)[axis] - 1));
      factors.push_back(side == 0 ? along.numerator - fraction : fraction);
    }
    const ValueId neighbours = graph.Taken(input, axis, indices);
    terms.push_back(Weighted(graph, neighbours, axis, graph.Constant({factor_type, factor_shape}, factors)));
  }
  return graph.Binary(Kind::kAdd, terms[0], terms[1], kInt32);
}

// Interpolation is linear, so int16 data can go as its two bytes: the raw value is 256 * high + low.
ValueId BilinearByBytes(Rewriter& graph, const Resize& op, const TensorType& type) {
  const Scale scale = op.requant.scale(0);
  if (op.requant.per_channel() || scale.multiplier != 1 || scale.shift < 10 ||
      op.y.numerator * op.x.numerator > Pow2(22) ||
      (op.requant.rounding != Rounding::kAwayFromZero && op.requant.rounding != Rounding::kNatural)) {
    throw Unsupported("this NPU cannot hold its int16 sums").Remedy("use int8, or an Ethos-U85");
  }
  const Shape shape = graph.shape(op.input);
  const auto resized = [&](DataType byte_type, int64_t position) {
    const ValueId bytes = graph.Bitcast(op.input, {byte_type, {shape[0], shape[1], shape[2], shape[3], 2}});
    return graph.Add(Resize{op.kind, graph.Reshaped(graph.SlicedAlong(bytes, 4, position, 1), shape), op.y, op.x},
                     {kInt32, type.shape});
  };
  const auto floor_of_256th = [&](ValueId value) {
    return graph.Binary(Kind::kSub, value, 128, kInt32, Scaling({1, 8}, Rounding::kNatural));
  };
  const ValueId high = resized(DataType::kInt8, 1);
  ValueId low = resized(DataType::kUint8, 0);
  if (op.requant.rounding == Rounding::kAwayFromZero) {
    low = graph.Binary(Kind::kAdd, low, Negativity(graph, graph.Binary(Kind::kAdd, high, floor_of_256th(low), kInt32)),
                       kInt32);
  }
  Requant rest = op.requant;
  rest.scales = {{1, scale.shift - 8}};
  rest.rounding = Rounding::kNatural;
  return graph.Binary(Kind::kAdd, high, floor_of_256th(low), type.element, rest);
}

ValueId BilinearWithoutUnit(Rewriter& graph, Resize op, const TensorType& type) {
  const TensorType input = graph.type(op.input);
  const int64_t gain = op.y.numerator * op.x.numerator, largest = std::max(-MinOf(input.element), MaxOf(input.element));
  if (gain * largest >= Pow2(31)) {
    if (SizeOf(input.element) == 1 || SizeOf(type.element) > 4)
      throw Unsupported("its weighted sums need more than 32 bits");
    return BilinearByBytes(graph, op, type);
  }
  if (op.requant.rounding == Rounding::kAwayFromZero &&
      op.requant.scales == std::vector<Scale>{{1, op.requant.scale(0).shift}} && gain * largest < Pow2(29)) {
    op.requant.scales = {DividingScale(Pow2(op.requant.scale(0).shift))};
    op.requant.rounding = Rounding::kNatural;
  }
  if (HasFewPhases(op, type)) return BilinearByPhases(graph, op, type);
  if (ResizesByConvolutions(op, input, type)) {
    const Shape wider = {input.shape[0], input.shape[1], type.shape[2], input.shape[3]};
    op.input = graph.Add(Resize{op.kind, op.input, {}, std::exchange(op.x, {})}, {DataType::kInt16, wider});
    return graph.Add(std::move(op), type);
  }
  return Finished(graph,
                  Interpolated(graph, Interpolated(graph, op.input, op.x, 2, type.shape[2]), op.y, 1, type.shape[1]),
                  op.requant, type.element);
}

bool UnitCanStep(const ResizeAxis& axis, int64_t inputs, int64_t outputs) {
  constexpr int64_t kMaxNumerator = 2048, kMaxStep = 16;
  return axis.numerator <= kMaxNumerator && axis.denominator > 0 && axis.denominator < kMaxStep * axis.numerator &&
         axis.offset >= -axis.numerator && axis.offset < axis.numerator &&
         PositionOf(axis, outputs - 1).index < inputs && inputs <= kMaxExtent;
}

}  // namespace

bool ResizesByConvolutions(const Resize& op, const TensorType& input, const TensorType& type) {
  // Otherwise one axis after the other, with int16 between them.
  return HasFewPhases(op, type) ||
         (Advances(op) && !IsAlongOneAxis(op) && SizeOf(input.element) == 1 &&
          std::max(op.y.numerator, op.x.numerator) <= kMaxAxisGain &&
          std::max(PeriodOf(op.y, type.shape[1]), PeriodOf(op.x, type.shape[2])) <= kMaxAxisPhases);
}

Result LegaliseResize(Rewriter& graph, const Resize& op, const TensorType& type) {
  const Shape input = graph.shape(op.input);
  const bool is_nearest = op.kind == Resize::Kind::kNearest;
  if (SizeOf(graph.element(op.input)) > 2) throw Unsupported("the NPU resizes only 8- and 16-bit data");
  if (!graph.features().resizes || !UnitCanStep(op.y, input[1], type.shape[1]) ||
      !UnitCanStep(op.x, input[2], type.shape[2])) {
    for (const int axis : {1, 2}) LimitListed(std::max(input[axis], type.shape[axis]));
    return is_nearest ? NearestWithoutUnit(graph, op, type) : BilinearWithoutUnit(graph, op, type);
  }
  // The unit shifts, by 16 bits more than it is told here, but does not multiply.
  constexpr int kMaxShift = 63 - 16;
  const std::optional<Requant> shift_only = WithShortMultipliers(op.requant, 1);
  if (shift_only && !shift_only->per_channel() && shift_only->scale(0).multiplier == 1 &&
      shift_only->scale(0).shift <= kMaxShift && shift_only->rounding != Rounding::kDouble) {
    return *shift_only == op.requant ? std::nullopt
                                     : Result(graph.Add(Resize{op.kind, op.input, op.y, op.x, *shift_only}, type));
  }
  if (!is_nearest && op.y.numerator * op.x.numerator * MaxOf(graph.element(op.input)) >= Pow2(31))
    throw Unsupported("its weighted sums need more than 32 bits");
  return WithRequantApart(graph, op, type, is_nearest ? graph.element(op.input) : kInt32);
}

}  // namespace carina::legalise
