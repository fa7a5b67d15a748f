#include "core/frontend/tflite/own_operators.h"

#include <algorithm>
#include <cmath>

#include "core/base/math.h"
#include "core/frontend/common/fixed_point.h"
#include "core/frontend/tflite/float_islands.h"
#include "core/frontend/tflite/node.h"

namespace carina {
namespace {

// An offset and a clamp cost nothing after most operations, so a table that is no more than those becomes them.
void ImportTable(Node& node) {
  const ValueId input = node.Value(0, {ElementType::kInt8});
  const Tensor table = node.Constant(1).value();
  const std::vector<int64_t> entries = table.Values();
  const int64_t least = entries.front(), most = entries.back();
  const int64_t last_least = std::ranges::count(entries, least) - 1 + INT8_MIN, offset = least - last_least;
  const auto is_clamped = [&, x = int64_t{INT8_MIN}](int64_t entry) mutable {
    return entry == std::clamp(x++ + offset, least, most);
  };
  if (table.type().element == DataType::kInt8 && least < most && std::ranges::all_of(entries, is_clamped))
    return node.Set(Copy(Operand{input, last_least}).Offset(least).Clamped(least, most));
  node.Set(ThroughFunction(node, input, table));
}

void ImportPaddedAverage(Node& node) {
  const tflite::Options& options = node.options();
  const auto before = options.Get<std::vector<int64_t>>("pad_before");
  const Window window{{options.Int("filter_height"), options.Int("stride_h"), 1, before.at(0)},
                      {options.Int("filter_width"), options.Int("stride_w"), 1, before.at(1)}};
  node.Set(node.builder().Add(Pool{Pool::Kind::kAverage, node.QuantizedIn(0).value, 0, window}, node.OutType()));
}

void ImportLinearResize(Node& node) {
  const auto axis = [&](std::string_view name) {
    const auto members = node.options().Get<std::vector<int64_t>>(name);
    return ResizeAxis{members.at(0), members.at(1), members.at(2)};
  };
  Resize resize{Resize::Kind::kBilinear, node.QuantizedIn(0).value, axis("y"), axis("x")};
  const Shape &input = node.In(0).shape, &result = node.Out().shape;
  if (input[1] == 1 && input[2] == 1) return node.Set(node.builder().Broadcast(resize.input, result));
  // Any weights do for an axis of one element, so it gets ones that divide by shifting.
  if (input[1] == 1) resize.y = {Pow2(BitLength(result[1] - 1)), 1, 0};
  if (input[2] == 1) resize.x = {Pow2(BitLength(result[2] - 1)), 1, 0};
  const int64_t gain = resize.y.numerator * resize.x.numerator;
  resize.requant = Scaling(IsPow2(gain) ? Scale{1, BitLength(gain) - 1} : ScaleOf(1.0 / static_cast<double>(gain)),
                           Rounding::kNatural);
  node.Set(node.builder().Add(std::move(resize), node.OutType()));
}

// The axes stay, with size 1.
ValueId Over(GraphBuilder& b, Reduce::Kind kind, const Expr& input, const std::vector<int64_t>& axes) {
  ValueId value = input.Emit(b);
  const DataType type = kind == Reduce::Kind::kSum ? DataType::kInt32 : b.element(value);
  for (const int64_t axis : axes) {
    if (b.shape(value)[axis] > 1) value = b.Reduced(kind, value, static_cast<int>(axis), 0, type);
  }
  return b.element(value) == type ? value : b.Rescaled(value, 0, type);
}

// An element's distance below the maximum of its row has two bytes. The exponential is a product of a table for each.
void ImportFineSoftmax(Node& node) {
  GraphBuilder& b = node.builder();
  const Quantized x = node.QuantizedIn(0), y = node.QuantizedOut();
  const std::vector<int64_t> row = {node.In(0).rank() - 1};
  constexpr int kFractionBits = 30, kLongestRowBits = 20;
  const int row_bits = BitLength(node.In(0).shape.back() - 1);
  if (row_bits > kLongestRowBits) throw Unsupported("its rows exceed {} elements", Pow2(kLongestRowBits));
  const auto exp_table = [&](double steps) {
    return TableOf(DataType::kInt8, DataType::kInt32, [&](int64_t byte) {
      return FixedConstant(std::exp(-x.scale * steps * static_cast<double>(byte - INT8_MIN)), kFractionBits);
    });
  };
  // Each byte is less 128, as a table's index is.
  const Expr distance =
      (Expr(Over(b, Reduce::Kind::kMax, x.value, row)) - x.value).As(DataType::kInt32) - (32768 + 128);
  const Expr high = Copy(distance).Shifted(8).As(DataType::kInt8);
  const Expr low = (distance - Copy(high).Scaled({256, 0}).As(DataType::kInt32)).As(DataType::kInt8);
  const Expr exps = HighMul(Copy(high).As(DataType::kInt32).Through(exp_table(256)),
                            Copy(low).As(DataType::kInt32).Through(exp_table(1)), kFractionBits);
  const Expr sum = Over(b, Reduce::Kind::kSum, Copy(exps).Shifted(row_bits), row);
  const Expr normaliser = 1 << (LeadingZeros(sum) - 1);
  const Expr reciprocal = HighMul(HalfReciprocal(sum * normaliser), normaliser, row_bits);
  // That leaves the shares with 29 fraction bits.
  const Scale to_result = ScaleOf(std::ldexp(1.0 / y.scale, -29));
  node.Set(Copy(HighMul(exps, reciprocal)).Scaled(to_result, Rounding::kNatural).Offset(y.zero_point).As(y.type));
}

// Values with the unit in which they are counted.
struct InUnits {
  Expr values;
  double unit;
};

// (x - mean) / sqrt(variance + epsilon). The deviations of each row are first scaled up to 30 bits, so that a flat row
// is as precise as any.
InUnits Standardised(const Node& node, const std::vector<int64_t>& axes, int64_t count) {
  GraphBuilder& b = node.builder();
  const Quantized x = node.QuantizedIn(0);
  const int count_bits = BitLength(count - 1), data_bits = 8 * static_cast<int>(SizeOf(x.type));
  if (count_bits + data_bits > 32 || count_bits > 22) throw Unsupported("it normalises too many elements at once");
  // Epsilon counts as the square of one more deviation, here in steps of the input.
  const double noise = std::sqrt(node.options().Get<double>("epsilon")) / x.scale;
  const int fraction_bits = std::min(23 - data_bits, 27 - std::ilogb(std::max(noise, 1.0)));
  if (fraction_bits < 0) throw Unsupported("its epsilon is far larger than its data");
  const int64_t floor = std::max<int64_t>(std::llround(std::ldexp(noise, fraction_bits)), 1);
  const auto widened = [&](ValueId value) { return Copy(value).Scaled({Pow2(fraction_bits), 0}).As(DataType::kInt32); };

  const Scale to_mean = ScaleOf(std::ldexp(1.0, fraction_bits) / static_cast<double>(count));
  const Expr mean = HighMul(Over(b, Reduce::Kind::kSum, x.value, axes), to_mean.multiplier, to_mean.shift);
  const ValueId most = Over(b, Reduce::Kind::kMax, x.value, axes), least = Over(b, Reduce::Kind::kMin, x.value, axes);
  const Expr normaliser = 1 << (LeadingZeros(Max(widened(most) - widened(least), 2 * floor)) - 2);
  const Expr deviations = (widened(x.value) - mean) * normaliser, scaled_floor = normaliser * floor;

  // This shift keeps the total below 2^29.
  const int shift = 31 + count_bits;
  const Expr squares = Over(b, Reduce::Kind::kSum, HighMul(deviations, deviations, shift), axes);
  const Expr total = squares + HighMul(HighMul(scaled_floor, scaled_floor), count, count_bits);
  // The root's exponent is at least -11, and at most `headroom` more.
  const auto [mantissa, exponent] = InverseSqrt(total);
  const int headroom = count_bits / 2 + 1;
  const Expr factor = HighMul(mantissa, 1 << (exponent + 11), headroom);
  return {HighMul(deviations, factor, 28), std::ldexp(std::sqrt(std::ldexp(count, -shift)), headroom + 28 - 42)};
}

void ImportNormalise(Node& node) {
  GraphBuilder& b = node.builder();
  const Quantized y = node.QuantizedOut();
  const auto axes = node.options().Get<std::vector<int64_t>>("axes");
  int64_t count = 1;
  for (const int64_t axis : axes) count *= node.In(0).shape[axis];
  const InUnits standard = Standardised(node, axes, count);

  // In steps of the result.
  const auto largest_of = [&](int input) {
    int64_t largest = 1;
    for (const int64_t value : node.Constant(input).value().Values()) largest = std::max(largest, std::abs(value));
    return static_cast<double>(largest) * node.In(input).scale() / y.scale;
  };
  const auto constant = [&](int input, double factor) {
    std::vector<int64_t> values = node.Constant(input).value().Values();
    for (int64_t& value : values)
      value = std::llround(static_cast<double>(value) * node.In(input).scale() / y.scale * factor);
    return b.Constant({DataType::kInt32, node.In(input).shape}, values);
  };
  const double reach = std::sqrt(static_cast<double>(count)) * largest_of(1) + largest_of(2);
  const int fraction_bits = std::min(12, 28 - std::ilogb(std::max(reach, 1.0)));
  const int gain_bits = std::min(29 - std::ilogb(largest_of(1) * standard.unit), 62);
  if (fraction_bits < 1 || gain_bits < fraction_bits) throw Unsupported("its scale is far larger than its result");
  const ValueId gains = constant(1, std::ldexp(standard.unit, gain_bits));
  const ValueId offsets = constant(2, std::ldexp(1.0, fraction_bits));
  node.Set((HighMul(standard.values, gains, gain_bits - fraction_bits) + offsets)
               .Shifted(fraction_bits)
               .Offset(y.zero_point)
               .As(y.type));
}

}  // namespace

std::span<const TfliteImporter> OwnImporters() {
  static constexpr TfliteImporter kImporters[] = {
      {kFineSoftmaxOperator, ImportFineSoftmax},
      {kLinearResizeOperator, ImportLinearResize},
      {kNormaliseOperator, ImportNormalise},
      {kPaddedAverageOperator, ImportPaddedAverage},
      {kTableOperator, ImportTable},
  };
  return kImporters;
}

}  // namespace carina
