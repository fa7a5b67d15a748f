// Pools, and reductions along an axis, most of which become pools.

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/base/math.h"
#include "core/graph/legalise/rules.h"
#include "core/graph/legalise/wide_sums.h"

namespace carina::legalise {
namespace {

bool IsPaddedPool(const Rewriter& graph, const Pool& op, const Shape& output) {
  const Shape input = graph.shape(op.input);
  return op.window.y.pad_before + op.window.x.pad_before + op.window.y.PadAfter(input[1], output[1]) +
             op.window.x.PadAfter(input[2], output[2]) >
         0;
}

// The sum times each position's own reciprocal, all with the shift of the smallest window.
ValueId AverageByReciprocals(Rewriter& graph, Pool op, const TensorType& type) {
  const Shape input = graph.shape(op.input);
  LimitListed(type.shape[1] * type.shape[2]);
  std::vector<int64_t> counts;
  for (int64_t y = 0; y < type.shape[1]; ++y) {
    for (int64_t x = 0; x < type.shape[2]; ++x) {
      counts.push_back(std::max<int64_t>(
          op.window.y.Reads({y, y + 1}, input[1]).size() * op.window.x.Reads({x, x + 1}, input[2]).size(), 1));
    }
  }
  const auto [fewest, most] = std::ranges::minmax(counts);
  const int shift = DividingScale(fewest).shift;
  if (most * most > Pow2(shift) >> (8 * SizeOf(graph.element(op.input)) + 1))
    return WideAverage(graph, op, type, counts);
  Requant requant = std::exchange(op.requant, {});
  for (int64_t& count : counts) count = Pow2(shift) / count + 1;
  requant.scales = {{1, shift}};
  requant.rounding = Rounding::kNatural;
  op.kind = Pool::Kind::kSum;
  const ValueId sums = graph.Add(std::move(op), {kInt32, type.shape});
  return graph.Binary(Kind::kMul, sums, graph.Constant({kInt32, {type.shape[1], type.shape[2], 1}}, counts),
                      type.element, requant);
}

Result LegaliseAverage(Rewriter& graph, Pool op, const TensorType& type) {
  const Window& window = op.window;
  if (IsPaddedPool(graph, op, type.shape)) {
    const Shape input = graph.shape(op.input);
    const auto suits = [](const WindowAxis& axis, int64_t from, int64_t to) {
      return axis.kernel <= kMaxDividedExtent && (axis.stride <= kMaxStride || to == 1) &&
             std::max(axis.pad_before, axis.PadAfter(from, to)) < axis.kernel;
    };
    if (suits(window.y, input[1], type.shape[1]) && suits(window.x, input[2], type.shape[2])) return std::nullopt;
    return AverageByReciprocals(graph, op, type);
  }
  const int64_t largest = SizeOf(graph.element(op.input)) == 1 ? UINT8_MAX : -INT16_MIN;
  if (window.taps() * largest >= Pow2(29)) return WideAverage(graph, op, type, {window.taps()});
  op.kind = Pool::Kind::kSum;
  op.requant.scales = {DividingScale(window.taps())};
  op.requant.rounding = Rounding::kNatural;
  return graph.Add(std::move(op), type);
}

// Turns the order round: the least becomes the greatest.
ValueId Complement(Rewriter& graph, ValueId value) {
  const DataType type = graph.element(value);
  return graph.Binary(Kind::kSub, graph.Scalar(type, MinOf(type) + MaxOf(type)), value, type);
}

// Joins the two halves of the axis elementwise. Extremes may count the middle twice; a sum carries it along.
ValueId HalveAxis(Rewriter& graph, ValueId value, int axis, Kind kind) {
  for (int64_t length = graph.shape(value)[axis]; length > 1; length = CeilDiv(length, 2)) {
    const int64_t half = kind == Kind::kAdd ? length / 2 : CeilDiv(length, 2);
    const ValueId first = graph.SlicedAlong(value, axis, 0, half);
    const ValueId joined =
        graph.Binary(kind, first, graph.SlicedAlong(value, axis, length - half, half), graph.element(value));
    value = 2 * half >= length ? joined : graph.Concatenated({joined, graph.SlicedAlong(value, axis, half, 1)}, axis);
  }
  return value;
}

// Over a map's height and width if that is what the axis was merged from, since the map can then stay in bricks.
ValueId AsPool(Rewriter& graph, const Reduce& op, const TensorType& type, Pool::Kind kind) {
  const Shape shape = graph.shape(op.input);
  const int64_t length = shape[op.axis], inner = DenseStrides(shape)[op.axis],
                outer = ElementCount(shape) / length / inner;
  const std::optional<Reshape> reshape = graph.ProducerAs<Reshape>(op.input);
  Shape map = reshape && graph.element(reshape->input) == graph.element(op.input) ? graph.shape(reshape->input) : shape;
  Window window;
  if (map.size() == 4 && map[0] == 1 && map[1] * map[2] == length && map[3] == inner && map[1] <= kMaxConvHeight) {
    window = {{.kernel = map[1]}, {.kernel = map[2]}};
  } else if (map.size() == 4 && map[0] == 1 && outer == 1 && map[1] == length && length <= kMaxConvHeight) {
    window.y.kernel = length;
  } else {
    map = {1, outer, length, inner};
    window.x.kernel = length;
  }
  const Shape pooled = {1, map[1] - window.y.kernel + 1, map[2] - window.x.kernel + 1, map[3]};
  return graph.Reshaped(graph.Add(Pool{kind, graph.Reshaped(op.input, map), op.input_zero_point, window, op.requant},
                                  {type.element, pooled}),
                        type.shape);
}

Result LegaliseSum(Rewriter& graph, const Reduce& op, const TensorType& type) {
  const TensorType input = graph.type(op.input);
  const int64_t length = input.shape[op.axis];
  if (DenseStrides(input.shape)[op.axis] > 1 || length > kMaxExtent) {
    if (input.element != kInt32) return AsPool(graph, op, type, Pool::Kind::kSum);
    return Finished(graph, HalveAxis(graph, op.input, op.axis, Kind::kAdd), op.requant, type.element);
  }
  if (op.input_zero_point == 0 && op.axis == input.rank() - 1) return std::nullopt;
  // The sum along the depth has no zero point, but a convolution with ones has.
  const Shape rows = {1, input.elements() / length, 1, length};
  const ValueId data = graph.Reshaped(op.input, rows);
  if (op.input_zero_point == 0)
    return graph.Reshaped(graph.Reduced(op.kind, data, 3, 0, type.element, op.requant), type.shape);
  const Conv ones{data,      Filled(graph, {DataType::kInt8, {1, 1, 1, length}}, 1), op.input_zero_point, 0, 1, {},
                  op.requant};
  return graph.Reshaped(graph.Add(ones, {type.element, {1, rows[1], 1, 1}}), type.shape);
}

// The greatest of 256 * x + 2 * (n - 1 - i) has the first greatest x, and its index in the low byte.
ValueId ArgMaxOfTagged(Rewriter& graph, const Reduce& op, const TensorType& type) {
  const TensorType input = graph.type(op.input);
  const int64_t length = input.depth();
  const Shape map = input.rank() == 4 ? input.shape : Shape{1, input.elements() / length, 1, length};
  Conv tag{graph.Reshaped(op.input, map),
           Filled(graph, {DataType::kUint8, {length, 1, 1, 1}}, 128),
           MinOf(input.element) + 128,
           0,
           length,
           {},
           Scaling({2, 0})};
  for (int64_t i = 0; i < length; ++i) tag.requant.bias.push_back(length - 1 - i);
  const ValueId best =
      graph.Reduced(Reduce::Kind::kMax, graph.Add(tag, {DataType::kInt16, map}), 3, 0, DataType::kInt16);
  const ValueId best_tag = graph.LowBytes(best, DataType::kUint8);
  const ValueId index = graph.Binary(Kind::kSub, graph.Scalar(DataType::kUint8, 2 * (length - 1)), best_tag,
                                     type.element, Scaling({1, 1}));
  return graph.Reshaped(index, type.shape);
}

Result LegaliseArgMax(Rewriter& graph, const Reduce& op, const TensorType& type) {
  const TensorType input = graph.type(op.input);
  const int64_t length = input.shape[op.axis];
  constexpr int64_t kMaxNativeLength = 32768, kMaxTaggedLength = 128;
  if (!IsPlain(op.requant, type.element) || SizeOf(type.element) < 4) return WithRequantApart(graph, op, type, kInt32);
  if (graph.features().has_reductions && SizeOf(input.element) <= 2 && length <= kMaxNativeLength) return std::nullopt;
  if (type.element != kInt32) return graph.Rescaled(graph.Add(op, {kInt32, type.shape}), 0, type.element);
  if (SizeOf(input.element) == 1 && op.axis == input.rank() - 1 && length <= kMaxTaggedLength)
    return ArgMaxOfTagged(graph, op, type);

  // Of the elements that equal the maximum, the one furthest from the end.
  const DataType counter = length <= INT16_MAX ? DataType::kInt16 : kInt32;
  const ValueId is_greatest = graph.Binary(
      Kind::kEqual, op.input, graph.Reduced(Reduce::Kind::kMax, op.input, op.axis, 0, input.element), DataType::kInt8);
  LimitListed(length);
  std::vector<int64_t> distances(length);
  std::iota(distances.rbegin(), distances.rend(), 1);
  Shape along(input.rank() - op.axis, 1);
  along[0] = length;
  const ValueId marked = graph.Binary(Kind::kMul, is_greatest, graph.Constant({counter, along}, distances), counter);
  const ValueId farthest = graph.Reduced(Reduce::Kind::kMax, marked, op.axis, 0, counter);
  return graph.Binary(Kind::kSub, graph.Scalar(counter, length), farthest, kInt32);
}

}  // namespace

Result LegalisePool(Rewriter& graph, const Pool& op, const TensorType& type) {
  const DataType input = graph.element(op.input);
  const Features& features = graph.features();
  const bool lacks_zero_point = LacksZeroPoint(graph, op.input, op.input_zero_point);
  if (input == DataType::kUint16 || (lacks_zero_point && op.kind != Pool::Kind::kSum)) {
    throw Unsupported("its 16-bit input has a zero point").Remedy("quantise 16-bit data symmetrically");
  }
  const DataType clipped = op.requant.table ? op.requant.table->index_type : type.element;
  const bool keeps_type = clipped == input && SizeOf(type.element) == SizeOf(input);
  if (op.kind == Pool::Kind::kSum) {
    if (!op.requant.per_channel() && !lacks_zero_point &&
        (features.has_reductions || (keeps_type && !IsPaddedPool(graph, op, type.shape))))
      return std::nullopt;
    const ValueId ones = Filled(graph, {DataType::kInt8, {type.depth(), op.window.y.kernel, op.window.x.kernel, 1}}, 1);
    return graph.Add(Conv{op.input, ones, op.input_zero_point, 0, type.depth(), op.window, op.requant}, type);
  }
  if (op.requant.rescales() || !keeps_type) {
    // With the zero point put back, the raw value fits the input's type.
    Pool plain = op;
    plain.requant = {.zero_point = op.input_zero_point};
    return graph.Rescaled(graph.Add(plain, {input, type.shape}), op.input_zero_point, type.element, op.requant);
  }
  return op.kind == Pool::Kind::kAverage ? LegaliseAverage(graph, op, type) : std::nullopt;
}

Result LegaliseReduce(Rewriter& graph, const Reduce& op, const TensorType& type) {
  using enum Reduce::Kind;
  const DataType input = graph.element(op.input);
  const int64_t length = graph.shape(op.input)[op.axis];
  if (op.kind == kArgMin)
    return graph.Reduced(kArgMax, Complement(graph, op.input), op.axis, 0, type.element, op.requant);
  if (op.kind == kArgMax)
    return length == 1 ? Finished(graph, Filled(graph, {kInt32, type.shape}, 0), op.requant, type.element)
                       : LegaliseArgMax(graph, op, type);
  if (length == 1) return graph.Rescaled(op.input, op.input_zero_point, type.element, op.requant);
  if (op.kind == kSum)
    return op.requant.per_channel() ? WithRequantApart(graph, op, type, kInt32) : LegaliseSum(graph, op, type);
  if (op.kind == kMax && input != kInt32)
    return op.requant.per_channel() ? WithRequantApart(graph, op, type, kInt32)
                                    : AsPool(graph, op, type, Pool::Kind::kMax);

  ValueId extreme{};
  if (graph.features().has_reductions && length <= kMaxExtent) {
    if (input == type.element && op.input_zero_point == 0 && IsPlain(op.requant, input)) return std::nullopt;
    extreme = graph.Reduced(op.kind, op.input, op.axis, 0, input);
  } else if (input == kInt32) {
    extreme = HalveAxis(graph, op.input, op.axis, op.kind == kMax ? Kind::kMax : Kind::kMin);
  } else {
    extreme = Complement(graph, graph.Reduced(kMax, Complement(graph, op.input), op.axis, 0, input));
  }
  return graph.Rescaled(extreme, op.input_zero_point, type.element, op.requant);
}

}  // namespace carina::legalise
