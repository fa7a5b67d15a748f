// The NPU's exact tables have 8-bit indices. So the high byte of the input picks a *segment* of 256 inputs, which has a
// straight line. What the function differs from that line is a *correction* of a few bits, often of one or none. The
// corrections of many segments lie side by side in the 32-bit words of a table whose index is the low byte.

#include "core/frontend/common/int16_function.h"

#include <algorithm>
#include <cmath>

#include "core/base/error.h"
#include "core/base/math.h"
#include "core/frontend/common/expr.h"
#include "core/frontend/common/quantization.h"

namespace carina {
namespace {

using Kind = Elementwise::Kind;

constexpr int64_t kSegmentLength = 256;
// Of a line. It leaves room in an int32 for any 16-bit value and any slope.
constexpr int kFractionBits = 14;
// A word of corrections is not negative.
constexpr int kWordBits = 31;
// Each table of corrections takes four passes over the data. With more of them the CPU's floats are plainly quicker.
constexpr size_t kMaxCorrectionTables = 24;

struct Segment {
  int64_t start = 0, slope = 0;  // The line, which is rounded naturally.
  std::vector<int64_t> corrections;
  int width = 0;  // In bits, of corrections that are signed.
  size_t table = 0;
  int offset = 0;  // Of its bits in a word.
};

// The line from which the values stray least, found by bisecting its slope.
Segment SegmentOf(std::span<const int64_t> values) {
  constexpr int64_t kOne = Pow2(kFractionBits);
  std::vector<int64_t> heights(kSegmentLength);
  const auto extremes_above = [&](int64_t slope) {
    for (int64_t i = 0; i < kSegmentLength; ++i) heights[i] = values[i] * kOne - slope * i;
    return std::ranges::minmax_element(heights);
  };
  int64_t low = -kSegmentLength * kOne, high = -low;
  if (std::ranges::count(values, values[0]) == kSegmentLength) low = high = 0;
  while (low < high) {
    const int64_t middle = low + (high - low) / 2;
    const auto [least, most] = extremes_above(middle);
    if (most > least) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  const auto [least, most] = extremes_above(low);
  Segment segment{.slope = low, .width = BitLength((*most - *least) / kOne)};
  const int64_t centre = Pow2(segment.width) / 2;
  segment.start = *least + centre * kOne + kOne / 2 - 1;
  for (const int64_t height : heights) segment.corrections.push_back((height - *least) / kOne - centre);
  return segment;
}

// Gives each segment the first table that has room. A word is read by a shift that rounds, so a correction is stored
// less the bit below it.
std::vector<Table> PackCorrections(std::vector<Segment>& segments) {
  std::vector<Table> tables;
  std::vector<int> used_bits;
  for (Segment& segment : segments) {
    if (segment.width == 0) continue;
    const auto has_room = [&](int used) { return used + segment.width <= kWordBits; };
    segment.table = std::ranges::find_if(used_bits, has_room) - used_bits.begin();
    if (segment.table == tables.size()) {
      tables.push_back({Table::Kind::kDirect, DataType::kUint8, std::vector<int32_t>(kSegmentLength)});
      used_bits.push_back(0);
    }
    segment.offset = used_bits[segment.table];
    used_bits[segment.table] += segment.width;
    for (int64_t i = 0; i < kSegmentLength; ++i) {
      int32_t& word = tables[segment.table].entries[i];
      const int64_t below = (int64_t{word} * 2) >> segment.offset;
      word |= static_cast<int32_t>(((segment.corrections[i] - below) & (Pow2(segment.width) - 1)) << segment.offset);
    }
  }
  return tables;
}

// For results that are 0 up to some input and 1 above it, or the other way round.
std::optional<ValueId> AsComparison(GraphBuilder& b, ValueId input, const std::vector<int64_t>& values, DataType type) {
  if (std::min(values.front(), values.back()) != 0 || std::max(values.front(), values.back()) != 1) return std::nullopt;
  const auto step = std::ranges::find(values, values.back());
  if (std::count(values.begin(), step, values.front()) + std::count(step, values.end(), values.back()) !=
      std::ssize(values))
    return std::nullopt;
  const int64_t first = INT16_MIN + (step - values.begin());
  const Expr x = input;
  return (values.back() == 1 ? Expr(Kind::kGreaterEqual, x, first) : Expr(Kind::kGreater, first, x)).As(type).Emit(b);
}

// Each result bounds the gain that gives it. The middle of what all of them leave is then tried on every input.
std::optional<ValueId> AsRescale(GraphBuilder& b, ValueId input, const std::vector<int64_t>& values, DataType type) {
  const int64_t sign = values.back() >= values.front() ? 1 : -1, offset = values[-INT16_MIN];
  const auto [least, most] = std::minmax(values.front(), values.back());
  double low = 0, high = INT16_MAX;
  for (int64_t x = INT16_MIN; x <= INT16_MAX; ++x) {
    if (x == 0) continue;
    const int64_t y = values[x - INT16_MIN];
    const bool rises = sign * x > 0;
    const auto distance = static_cast<double>(rises ? y - offset : offset - y);
    const auto steps = static_cast<double>(std::abs(x));
    low = std::max(low, (distance - 0.5) / steps);
    if (y != (rises ? most : least)) high = std::min(high, (distance + 0.5) / steps);
  }
  if (low > high) return std::nullopt;
  const double gain = low <= 1 && 1 <= high ? 1 : std::min((low + high) / 2, low + 1);
  const Requant requant{
      .scales = {ScaleOf(gain)}, .rounding = Rounding::kNatural, .zero_point = offset, .min = least, .max = most};
  for (int64_t x = INT16_MIN; x <= INT16_MAX; ++x) {
    if (ApplyRequant(sign * x, requant, 0, type) != values[x - INT16_MIN]) return std::nullopt;
  }
  return (sign > 0 ? Copy(input) : 0 - Expr(input)).As(type).With(requant).Emit(b);
}

}  // namespace

std::optional<ValueId> SimpleInt16Function(GraphBuilder& b, ValueId input, const Tensor& results) {
  const std::vector<int64_t> values = results.Values();
  const DataType type = results.type().element;
  const std::optional<ValueId> compared = AsComparison(b, input, values, type);
  return compared ? compared : AsRescale(b, input, values, type);
}

std::optional<Interpolation> InterpolationOf(const Tensor& results) {
  constexpr DataType kInt16 = DataType::kInt16;
  Table table{Table::Kind::kInterpolated, kInt16, {}};
  for (int64_t i = 0; i < 512; ++i) table.entries.push_back(static_cast<int32_t>(results[128 * i]));
  table.entries.push_back(
      static_cast<int32_t>(Saturate(results[65535] + (results[65535] - results[65408]) / 127, kInt16)));
  if (!SlopesFit(table)) return std::nullopt;
  int64_t error = 0;
  for (int64_t v = INT16_MIN; v <= INT16_MAX; ++v)
    error = std::max(error, std::abs(ApplyTable(v, table, kInt16) - results[v - INT16_MIN]));
  return Interpolation{std::move(table), error};
}

ValueId ExactInt16Function(GraphBuilder& b, ValueId input, const Tensor& results) {
  const std::vector<int64_t> values = results.Values();
  std::vector<Segment> segments;
  for (int64_t first = 0; first < std::ssize(values); first += kSegmentLength)
    segments.push_back(SegmentOf(std::span(values).subspan(first, kSegmentLength)));
  const std::vector<Table> tables = PackCorrections(segments);
  if (tables.size() > kMaxCorrectionTables) {
    throw Unsupported("it gives a function of int16 data that is too irregular for tables, so the CPU is quicker")
        .Remedy("give the function an int8 input");
  }

  const Expr high = (Expr(input) - kSegmentLength / 2).Shifted(8).As(DataType::kInt8);
  const Expr low = (input - Copy(high).Scaled({kSegmentLength, 0}).As(DataType::kInt16)).As(DataType::kUint8);
  const auto of_segment = [&](const auto& property) {
    const Table table = TableOf(DataType::kInt8, [&](int64_t byte) { return property(segments[byte - INT8_MIN]); });
    return Copy(high).Through(table).As(DataType::kInt32);
  };
  const Expr rise = of_segment([](const Segment& s) { return s.slope; }) * Copy(low).As(DataType::kInt32);
  Expr line = (rise + of_segment([](const Segment& s) { return s.start; })).Shifted(kFractionBits);
  const DataType type = results.type().element;
  if (tables.empty()) return std::move(line).As(type).Emit(b);

  // A power of two moves the segment's bits to the bottom, and is 0 for the tables that lack them.
  std::optional<Expr> word;
  for (size_t k = 0; k < tables.size(); ++k) {
    const Expr factor =
        of_segment([k](const Segment& s) { return s.width > 0 && s.table == k ? Pow2(kWordBits - 1 - s.offset) : 0; });
    const Expr moved = (Copy(low).Through(tables[k]).As(DataType::kInt32) * factor).Shifted(kWordBits - 1);
    word = word ? *word + moved : moved;
  }
  const Expr unused_bits = of_segment([](const Segment& s) { return 32 - std::max(s.width, 1); });
  const Expr correction = Expr(Kind::kShiftRight, word.value() << unused_bits, unused_bits).Shifted(0);
  return (correction + line).As(type).Emit(b);
}

}  // namespace carina
