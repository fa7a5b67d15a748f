// Convolutions in groups or with weights that are computed, matrix products, and what is built from those.

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/base/math.h"
#include "core/graph/legalise/rules.h"
#include "core/graph/legalise/wide_sums.h"

namespace carina::legalise {
namespace {

Requant ChannelsOf(const Requant& all, Range channels) {
  const auto some = [&](const auto& values) {
    return values.size() > 1 ? std::vector(values.begin() + channels.begin, values.begin() + channels.end) : values;
  };
  return {some(all.bias), some(all.scales), all.rounding, all.zero_point, all.min, all.max, all.table};
}

// Thin groups are run together, with zero weights between them, since a thin convolution costs as much as a full one.
ValueId SplitGroups(Rewriter& graph, const Conv& op, const TensorType& type) {
  const Shape filter = graph.shape(op.weights);
  const std::optional<Tensor> weights = graph.constant(op.weights);
  const int64_t depth = filter[3], outputs = filter[0] / op.groups, taps = op.window.taps();
  const int64_t together = weights ? std::max<int64_t>((depth == 1 ? 16 : 32) / depth, 1) : 1;
  std::vector<ValueId> parts;
  for (int64_t first = 0; first < op.groups; first += together) {
    const int64_t count = std::min(together, op.groups - first);
    const Range channels{first * outputs, (first + count) * outputs};
    Conv part{graph.SlicedAlong(op.input, 3, first * depth, count * depth),
              op.weights,
              op.input_zero_point,
              op.weight_zero_point,
              1,
              op.window,
              ChannelsOf(op.requant, channels)};
    part.weights = graph.SlicedAlong(op.weights, 0, channels.begin, channels.size());
    if (count > 1) {
      std::vector<int64_t> diagonal(channels.size() * taps * count * depth, op.weight_zero_point);
      for (int64_t i = 0; i < channels.size() * taps * depth; ++i) {
        diagonal[(i / depth * count + i / (outputs * taps * depth)) * depth + i % depth] =
            (*weights)[channels.begin * taps * depth + i];
      }
      part.weights =
          graph.Constant({weights->type().element, {channels.size(), filter[1], filter[2], count * depth}}, diagonal);
    }
    parts.push_back(
        graph.Add(std::move(part), {type.element, {type.shape[0], type.shape[1], type.shape[2], channels.size()}}));
  }
  return graph.Concatenated(parts, 3);
}

ValueId WithComputedWeights(Rewriter& graph, Conv op, const TensorType& type) {
  const int64_t pixels = type.elements() / type.depth(), taps = op.window.taps();
  if (op.groups > 1 && !SumsFitInt32(graph, op))
    throw Unsupported("its int16 sums can exceed 32 bits").Remedy("make its weights constant");
  const ValueId padded = PaddedFor(graph, op.input, op.window, type.shape, op.input_zero_point);
  const ValueId patches = Patches(graph, padded, op.window, type.shape);
  if (op.groups > 1) {
    const ValueId weights = graph.Transposed(graph.Reshaped(op.weights, {type.depth(), taps}), {1, 0});
    const ValueId products =
        graph.Binary(Kind::kMul, Operand{patches, op.input_zero_point}, Operand{weights, op.weight_zero_point}, kInt32);
    return graph.Rescaled(graph.Reshaped(graph.Reduced(Reduce::Kind::kSum, products, 3, 0, kInt32), type.shape), 0,
                          type.element, op.requant);
  }
  const int64_t length = taps * graph.shape(op.input)[3];
  const MatMul product{graph.Reshaped(patches, {1, pixels, length}),
                       graph.Reshaped(op.weights, {1, type.depth(), length}), op.input_zero_point, op.weight_zero_point,
                       op.requant};
  return graph.Reshaped(graph.Add(product, {type.element, {1, pixels, type.depth()}}), type.shape);
}

// sum((x - z) * w) is sum(x * w) - z * sum(w), if the padding holds z too.
ValueId WithZeroPointInBias(Rewriter& graph, Conv op, const TensorType& type) {
  const Tensor weights = graph.constant(op.weights).value();
  const int64_t zero_point = std::exchange(op.input_zero_point, 0), length = weights.type().elements() / type.depth();
  op.input = PaddedFor(graph, op.input, op.window, type.shape, zero_point);
  op.requant.bias.resize(type.depth());
  for (int64_t i = 0; i < weights.type().elements(); ++i)
    op.requant.bias[i / length] -= zero_point * (weights[i] - op.weight_zero_point);
  return graph.Add(std::move(op), type);
}

// What a scale record and the accumulators can hold. `Product` is Conv or MatMul.
template <typename Product>
Result FitScales(Rewriter& graph, Product op, const TensorType& type, DataType input) {
  const Features& features = graph.features();
  const bool is_wide = SizeOf(input) == 2 || type.element == DataType::kInt64;
  const int bias_bits = is_wide ? features.wide_accumulator_bias_bits : features.bias_bits;
  for (const int64_t bias : op.requant.bias) {
    if (BitLength(bias < 0 ? ~bias : bias) >= bias_bits)
      throw Unsupported("its bias {} needs more than {} bits", bias, bias_bits);
  }
  const bool scales = Requant{.scales = op.requant.scales, .rounding = op.requant.rounding}.rescales();
  if (type.element == kInt32 && !features.scales_wide_results && (scales || op.requant.table)) {
    return SumsFitInt32(graph, op) ? WithRequantApart(graph, op, type, kInt32) : WideProduct(graph, op, type);
  }
  const auto is_short = [&](const Scale& scale) {
    return BitLength(scale.multiplier) <= features.wide_accumulator_scale_bits;
  };
  if (!is_wide || std::ranges::all_of(op.requant.scales, is_short)) return std::nullopt;
  std::optional<Requant> shortened = WithShortMultipliers(op.requant, features.wide_accumulator_scale_bits);
  if (!shortened) {
    // In TFLite a long multiplier, which rounds twice, goes with a sum of 32 bits. ONNX has no such bound.
    const bool fits = op.requant.rounding == Rounding::kDouble || SumsFitInt32(graph, op);
    return fits ? WithRequantApart(graph, op, type, kInt32) : WideProduct(graph, op, type);
  }
  op.requant = std::move(*shortened);
  return graph.Add(std::move(op), type);
}

// Every row of one batch times every column, then summed along the depth. A cascade keeps the products few.
ValueId SumOfProducts(Rewriter& graph, const Operand& left, const Operand& right, DataType result,
                      const Requant& requant) {
  const Shape l = graph.shape(left.value), r = graph.shape(right.value);
  std::vector<ValueId> batches;
  for (int64_t batch = 0; batch < l[0]; ++batch) {
    const Operand rows{graph.Reshaped(graph.SlicedAlong(left.value, 0, batch, 1), {1, l[1], 1, l[2]}), left.zero_point};
    const Operand columns{graph.Reshaped(graph.SlicedAlong(right.value, 0, batch, 1), {1, 1, r[1], r[2]}),
                          right.zero_point};
    const ValueId sums =
        graph.Reduced(Reduce::Kind::kSum, graph.Binary(Kind::kMul, rows, columns, kInt32), 3, 0, result, requant);
    batches.push_back(graph.Reshaped(sums, {1, l[1], r[1]}));
  }
  return graph.Concatenated(batches, 0);
}

// The int32 sums of an int16 operand and one whose values fit an int8 once `zero_point` is added.
ValueId ProductWithBytes(Rewriter& graph, ValueId left, ValueId right, int64_t zero_point) {
  const ValueId bytes = graph.Rescaled(right, 0, DataType::kInt8, {.zero_point = zero_point});
  const Shape shape = {graph.shape(left)[0], graph.shape(left)[1], graph.shape(right)[1]};
  return graph.Add(MatMul{left, bytes, 0, zero_point}, {kInt32, shape});
}

// The sum is wider than 32 bits, so it is kept as 2^23 * high + 2^8 * middle + low, and scaled part by part. Only the
// floor of the lower parts matters, because the rounding happens above them. With a scale so large that it does not,
// a sum beyond 31 bits saturates the result, so the parts are joined instead.
ValueId WideSumOfProducts(Rewriter& graph, const MatMul& op, const TensorType& type) {
  constexpr int64_t kMaxLength = 255;
  constexpr int kLowerBits = 23;
  constexpr int kMultiplierBits = 15;
  std::optional<Requant> shortened = WithShortMultipliers(op.requant, kMultiplierBits);
  // A short multiplier, above all the 0 of a tiny ratio, has room for a larger shift.
  while (shortened && shortened->scale(0).shift <= kLowerBits &&
         BitLength(shortened->scale(0).multiplier) < kMultiplierBits)
    shortened->scales[0] = {2 * shortened->scale(0).multiplier, shortened->scale(0).shift + 1};
  if (graph.shape(op.left)[2] > kMaxLength || !shortened || shortened->rounding != Rounding::kNatural ||
      shortened->per_channel() || (shortened->scale(0).shift <= kLowerBits && SizeOf(type.element) > 2) ||
      op.left_zero_point != 0 || op.right_zero_point != 0) {
    return WideProduct(graph, op, type);
  }
  const auto floor_shift = [&](ValueId value, int bits) {
    return graph.Binary(Kind::kSub, value, Pow2(bits - 1), kInt32, Scaling({1, bits}, Rounding::kNatural));
  };
  const auto times = [&](ValueId value, int64_t factor) { return graph.Binary(Kind::kMul, value, factor, kInt32); };
  const auto plus = [&](ValueId a, ValueId b) { return graph.Binary(Kind::kAdd, a, b, kInt32); };
  const auto minus = [&](ValueId a, ValueId b) { return graph.Binary(Kind::kSub, a, b, kInt32); };
  const ValueId right = graph.Rescaled(op.right, 0, kInt32), right_high = floor_shift(right, 8);
  const ValueId right_low = minus(right, times(right_high, 256));
  const ValueId low_sum = ProductWithBytes(graph, op.left, right_low, INT8_MIN);
  const ValueId carry = floor_shift(low_sum, 8), low = minus(low_sum, times(carry, 256));
  const ValueId upper = plus(ProductWithBytes(graph, op.left, right_high, 0), carry);
  const ValueId high = floor_shift(upper, 15), middle = minus(upper, times(high, Pow2(15)));
  const auto [multiplier, shift] = shortened->scale(0);
  if (shift <= kLowerBits) {
    const ValueId bounded = graph.Rescaled(graph.Rescaled(high, 0, DataType::kInt8), 0, kInt32);
    const ValueId upper_part = times(plus(times(bounded, Pow2(15)), middle), 256);
    return graph.Rescaled(plus(upper_part, low), 0, type.element, *shortened);
  }
  const ValueId of_low = floor_shift(times(low, multiplier), 8);
  const ValueId below = floor_shift(plus(times(middle, multiplier), of_low), 15);
  Requant rest = *shortened;
  rest.scales = {{1, shift - kLowerBits}};
  return graph.Binary(Kind::kAdd, times(high, multiplier), below, type.element, rest);
}

// [batch, indices, rows]: 1 where the index names the row.
ValueId OneHot(Rewriter& graph, ValueId indices, int64_t rows) {
  // Beyond this the comparisons take more time and memory than the CPU would.
  constexpr int64_t kMaxElements = 1 << 15;
  const Shape shape = graph.shape(indices);
  if (ElementCount(shape) * rows > kMaxElements)
    throw Unsupported(
        "this NPU cannot index memory, and the CPU fetches the rows far quicker than it could search for them")
        .Remedy("use an Ethos-U85");
  std::vector<int64_t> all(rows);
  std::iota(all.begin(), all.end(), 0);
  const ValueId column = graph.Reshaped(indices, {shape[0], shape[1], 1});
  return graph.Binary(Kind::kEqual, column, graph.Constant({kInt32, {rows}}, all), DataType::kInt8);
}

ValueId AsBytes(Rewriter& graph, ValueId rows) {
  const TensorType type = graph.type(rows);
  return graph.Bitcast(rows, {DataType::kInt8, {type.shape[0], type.shape[1], type.shape[2] * SizeOf(type.element)}});
}

// Each row of `selection` has at most one 1, so the product copies bytes.
ValueId Selected(Rewriter& graph, ValueId selection, ValueId bytes) {
  const Shape shape = graph.shape(selection);
  return graph.Add(MatMul{selection, graph.Transposed(bytes, {0, 2, 1})},
                   {DataType::kInt8, {shape[0], shape[1], graph.shape(bytes)[2]}});
}

}  // namespace

Result LegaliseConv(Rewriter& graph, const Conv& op, const TensorType& type) {
  const DataType input = graph.element(op.input);
  if (input == DataType::kUint16)
    throw Unsupported("its 16-bit input has a zero point").Remedy("quantise 16-bit data symmetrically");
  const bool is_depthwise = op.groups == graph.shape(op.input)[3] && op.groups == type.depth();
  if (op.groups > 1 && !is_depthwise) return SplitGroups(graph, op, type);
  if (!graph.graph()[op.weights].constant) return WithComputedWeights(graph, op, type);
  if (LacksZeroPoint(graph, op.input, op.input_zero_point)) return WithZeroPointInBias(graph, op, type);
  return FitScales(graph, op, type, input);
}

Result LegaliseMatMul(Rewriter& graph, const MatMul& op, const TensorType& type) {
  const TensorType left = graph.type(op.left), right = graph.type(op.right);
  if (op.writes_weights) return FitScales(graph, op, type, left.element);
  if (graph.graph()[op.right].constant && SizeOf(right.element) == 1) {
    std::vector<ValueId> batches;
    for (int64_t batch = 0; batch < type.shape[0]; ++batch) {
      const Conv dense{graph.Reshaped(graph.SlicedAlong(op.left, 0, batch, 1), {1, left.shape[1], 1, left.depth()}),
                       graph.Reshaped(graph.SlicedAlong(op.right, 0, batch, 1), {type.depth(), 1, 1, left.depth()}),
                       op.left_zero_point,
                       op.right_zero_point,
                       1,
                       {},
                       op.requant};
      batches.push_back(graph.Add(dense, {type.element, {1, left.shape[1], 1, type.depth()}}));
    }
    return graph.Reshaped(graph.Concatenated(batches, 0), type.shape);
  }
  if (left.element == DataType::kInt16 && right.element == DataType::kInt8 && type.element == kInt32 &&
      !graph.features().multiplies_feature_maps && op.left_zero_point == 0 && op.requant == Requant() &&
      SumsFitInt32(graph, op)) {
    return SumOfProducts(graph, {op.left}, {graph.Rescaled(op.right, op.right_zero_point, DataType::kInt16)}, kInt32,
                         {});
  }
  // Both sides must be signed and of one width.
  const DataType common =
      std::max(SizeOf(left.element), SizeOf(right.element)) == 1 ? DataType::kInt8 : DataType::kInt16;
  if (left.element != common || right.element != common) {
    MatMul converted = op;
    for (auto [value, zero_point] :
         {std::tie(converted.left, converted.left_zero_point), std::tie(converted.right, converted.right_zero_point)}) {
      const int64_t kept = common == DataType::kInt16 ? 0 : zero_point + MinOf(common) - MinOf(graph.element(value));
      if (graph.element(value) != common)
        value = graph.Rescaled(value, std::exchange(zero_point, kept), common, {.zero_point = kept});
    }
    return graph.Add(converted, type);
  }
  const bool is_wide = common == DataType::kInt16;
  if (is_wide && !graph.features().multiplies_feature_maps)
    return graph.constant(op.right) ? WideProduct(graph, op, type) : WideSumOfProducts(graph, op, type);
  if (LacksZeroPoint(graph, op.left, op.left_zero_point) || LacksZeroPoint(graph, op.right, op.right_zero_point))
    return WideProduct(graph, op, type);
  if (op.requant.per_channel())
    return SumsFitInt32(graph, op) ? WithRequantApart(graph, op, type, kInt32) : WideProduct(graph, op, type);
  if (left.depth() > kMaxExtent) throw Unsupported("it sums more than {} products", kMaxExtent);
  if (graph.features().multiplies_feature_maps) return FitScales(graph, op, type, common);
  return SumOfProducts(graph, {op.left, op.left_zero_point}, {op.right, op.right_zero_point}, type.element, op.requant);
}

Result LegaliseGather(Rewriter& graph, const Gather& op, const TensorType& type) {
  const std::optional<Tensor> indices = graph.constant(op.indices);
  const int64_t rows = graph.shape(op.values)[1];
  if (indices) {
    const std::vector<int64_t> values = indices->Values();
    if (std::ranges::min(values) < 0 || std::ranges::max(values) >= rows)
      throw InputError("a constant index is outside 0 to {}", rows - 1);
    if (type.shape[0] == 1 && !graph.features().has_indexed_dma) return graph.Taken(op.values, 1, values);
  }
  if (graph.features().has_indexed_dma) return std::nullopt;
  const ValueId bytes = AsBytes(graph, op.values);
  return graph.Bitcast(Selected(graph, OneHot(graph, op.indices, rows), bytes), type);
}

Result LegaliseScatter(Rewriter& graph, const Scatter& op, const TensorType& type) {
  if (graph.features().has_indexed_dma) return std::nullopt;
  constexpr DataType kInt8 = DataType::kInt8;
  const ValueId hits = graph.Transposed(OneHot(graph, op.indices, type.shape[1]), {0, 2, 1});
  const ValueId is_hit = graph.Reduced(Reduce::Kind::kMax, hits, 2, 0, kInt8);
  const ValueId is_kept = graph.Binary(Kind::kSub, graph.Scalar(kInt8, 1), is_hit, kInt8);
  const ValueId kept = graph.Binary(Kind::kMul, AsBytes(graph, op.values), is_kept, kInt8);
  return graph.Bitcast(graph.Binary(Kind::kAdd, kept, Selected(graph, hits, AsBytes(graph, op.updates)), kInt8), type);
}

}  // namespace carina::legalise
