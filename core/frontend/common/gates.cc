// Both gates are made of n = 1 / (1 + exp(-|v|)), with v the argument for the sigmoid and twice that for tanh, so one
// sequence of operations serves all columns.
//
// A cell is small and each operation waits for the one before, so their number decides the time. Hence all values stay
// int16, and some are kept negated: a constant is then added and never subtracted from, which most NPUs do as the zero
// point of the operation before.

#include "core/frontend/common/gates.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/base/error.h"
#include "core/base/math.h"
#include "core/frontend/common/fixed_point.h"

namespace carina {
namespace {

// Real numbers have 15 fraction bits here.
constexpr int64_t kOne = 32768, kQuarter = kOne / 4;
// From this many quarters on, the exponential is too small to change 1 + exp.
constexpr int64_t kVanishingQuarters = 41;
constexpr int kSigmoidIntegerBits = 3;

// Divides by 2^15. The multiplier is a hair too large, which only sends halves away from zero.
constexpr Scale kHalvesAwayFromZero = {Pow2(30) + 1, 45};

// |v| as whole quarters and a rest, which is measured down from the middle of the next quarter.
struct Magnitude {
  Expr quarters;  // Less `first_quarter`.
  int64_t first_quarter;
  Expr rest;
  int64_t unit;  // The rest is a multiple of this.
};

// Each step of the input's columns is `unit` steps of v, and twice that from `first_doubled` on.
Magnitude SplitMagnitude(GraphBuilder& b, ValueId input, int64_t unit, int64_t first_doubled) {
  // The magnitude can need 16 bits, so it is centred. A whole number of quarters belongs to the quarter below. For 0
  // that is no quarter at all, and gives rubbish, which the sign of 0 wipes out in the end.
  constexpr int64_t kMostCentre = 16384, kMiddleQuarter = 16;
  const int64_t quarter = kQuarter / unit, first_quarter = std::min(kMiddleQuarter, kMostCentre / quarter);
  const int64_t offset = -first_quarter * quarter - quarter / 2 - 1, columns = b.shape(input).back();
  const auto magnitude_of = [&](int64_t begin, int64_t end) {
    return Expr(Elementwise::Kind::kAbs, b.SlicedAlong(input, 1, begin, end - begin));
  };
  const int64_t most = offset + (kVanishingQuarters + 1) * quarter;
  // Less 1, a magnitude fits int16 on its way to the addition.
  std::vector<ValueId> parts = {
      (magnitude_of(0, first_doubled).Offset(-1) + (offset + 1)).Clamped(INT16_MIN, most).Emit(b)};
  if (first_doubled < columns)
    parts.push_back(
        magnitude_of(first_doubled, columns).Scaled({2, 0}).Offset(offset).Clamped(INT16_MIN, most).Emit(b));
  const Expr centred = b.Concatenated(parts, 1);
  const Expr quarters = HighMul(centred, unit, BitLength(kQuarter) - 1);
  return {quarters, first_quarter, (quarters.Times(kQuarter) - centred.Times(unit)).Offset(-unit), unit};
}

// One table serves the whole sequence, since it takes all of the NPU's table memory. It has an entry for each step of
// 128 of its index. The middle ones hold the series' high terms, and those on either side the factors.
constexpr int64_t kEntries = 513, kEntryStep = 128, kMiddleEntry = 256;
constexpr std::array<int64_t, 5> kFirstEntryOfFactor = {0, 42, 84, 400, 442};
// Each factor belongs to a bit of the quarters, and is 1 where that is clear. Of the two bits above the fourth only one
// can be set, so they share the last.
constexpr int kMostFactors = kFirstEntryOfFactor.size();
// If t is a multiple of this, the rounded t^3 decides the series' high terms.
constexpr int64_t kTabledUnit = 8;

int64_t FactorOf(int position, int64_t quarters) {
  if (quarters == kVanishingQuarters) return 1;
  const int64_t share = quarters & (position + 1 < kMostFactors ? Pow2(position) : -Pow2(position));
  return share == 0 ? kOne : FixedConstant(std::exp(-0.25 * static_cast<double>(share)), 15);
}

const Table& GateTable() {
  static const Table kTable = [] {
    Table table{Table::Kind::kInterpolated, DataType::kInt16, std::vector<int32_t>(kEntries, -1)};
    // The factors are negated, because an int16 holds -1 but not 1.
    for (int position = 0; position < kMostFactors; ++position) {
      for (int64_t quarters = 0; quarters <= kVanishingQuarters; ++quarters)
        table.entries[kFirstEntryOfFactor[position] + quarters] = static_cast<int32_t>(-FactorOf(position, quarters));
    }
    // (t^3 + t^4 / 4) / 3, in two entries for each t^3.
    for (int64_t t = -kQuarter / 2; t <= kQuarter / 2; t += kTabledUnit) {
      const int64_t square = HighMul(t, t, 15), cube = HighMul(square, t, 15);
      const int64_t terms =
          HighMul(cube + RoundingShift(HighMul(square, square, 15), 2), FixedConstant(1.0 / 3, 15), 15);
      std::fill_n(&table.entries[kMiddleEntry + 2 * cube], 2, static_cast<int32_t>(terms));
    }
    return table;
  }();
  return kTable;
}

// exp(t - 1/8), for |t| up to 1/8.
Expr ExpNearEighth(const Expr& t, int64_t unit) {
  const Expr square = HighMul(t, t, 15);
  // Interpolation changes from one entry to the next half way between them, which is where t^3 rounds up.
  const Expr high_terms = unit >= kTabledUnit ? HighMul(square, t, 7).Offset(kEntryStep / 2).Through(GateTable())
                                              : ((square * square).Scaled({Pow2(16), 33}) + HighMul(square, t, 15))
                                                    .Scaled({FixedConstant(1.0 / 3, 15), 15}, Rounding::kNatural);
  const int64_t eighth = FixedConstant(std::exp(-0.125), 15);
  return (t + (high_terms + square).Shifted(1)).Scaled({eighth, 15}, Rounding::kNatural) + eighth;
}

// [count, rows, columns]
ValueId NegatedFactors(GraphBuilder& b, const Magnitude& magnitude, int count) {
  std::vector<int64_t> starts;
  for (int position = 0; position < count; ++position)
    starts.push_back((kFirstEntryOfFactor[position] + magnitude.first_quarter - kMiddleEntry) * kEntryStep);
  return (magnitude.quarters.Times(kEntryStep) + b.Constant({DataType::kInt16, {count, 1, 1}}, starts))
      .Through(GateTable())
      .Emit(b);
}

// -(1 + exp(-|v|)) / 2, where |v| is below 2^integer_bits.
Expr NegatedHalfDenominator(GraphBuilder& b, const Magnitude& magnitude, int integer_bits) {
  const int count = std::min(integer_bits + 2, kMostFactors);
  const ValueId factors = NegatedFactors(b, magnitude, count);
  const Shape shape = b.shape(magnitude.quarters.Emit(b));
  Expr exp = ExpNearEighth(magnitude.rest, magnitude.unit);
  for (int position = 0; position < count; ++position) {
    exp = (exp * b.Reshaped(b.SlicedAlong(factors, 0, position, 1), shape))
              .Scaled(kHalvesAwayFromZero, Rounding::kNatural);
  }
  return (count % 2 == 1 ? exp + INT16_MIN : INT16_MIN - exp).Shifted(1);
}

// n - 1/2 with 14 fraction bits, by three steps of Newton's method on its negative.
Expr ReciprocalLessHalf(GraphBuilder& b, const Expr& negated_half) {
  const Expr intercept = b.Scalar(DataType::kInt16, -FixedConstant(12.0 / 17, 15));
  Expr negated = (intercept.Times(kOne) - negated_half.Times(FixedConstant(8.0 / 17, 15)))
                     .Scaled(kHalvesAwayFromZero, Rounding::kNatural);
  const auto correction = [&] { return HighMul(negated, HighMul(negated, negated_half, 15) + -kQuarter, 15).Times(4); };
  for (int step = 0; step < 2; ++step) negated = negated - correction();
  return (correction() - negated) + -kQuarter;
}

}  // namespace

GateValues NegatedGates(GraphBuilder& b, ValueId input, int64_t sigmoid_columns, int tanh_integer_bits) {
  CARINA_CHECK(sigmoid_columns == 0 || tanh_integer_bits == kSigmoidIntegerBits,
               "the gates' arguments differ in scale");
  const int64_t columns = b.shape(input).back();
  const Magnitude magnitude = sigmoid_columns > 0 ? SplitMagnitude(b, input, Pow2(kSigmoidIntegerBits), sigmoid_columns)
                                                  : SplitMagnitude(b, input, Pow2(tanh_integer_bits + 1), columns);
  // An operation that waits for nothing hides the latency of the one before it, so the signs go into a gap.
  const ValueId signs = (Expr(input) * -4).Clamped(-4, 4).Emit(b);
  const Expr n_less_half = ReciprocalLessHalf(b, NegatedHalfDenominator(b, magnitude, tanh_integer_bits + 1));
  // tanh is the signed 2n - 1. The sigmoid is the middle between 1 and that, but a step lower where v is negative.
  const ValueId odd = (n_less_half * signs).Clamped(-INT16_MAX, INT16_MAX).Emit(b);
  GateValues values{b.SlicedAlong(odd, 1, sigmoid_columns, columns - sigmoid_columns)};
  if (sigmoid_columns > 0) {
    const Expr own = b.SlicedAlong(odd, 1, 0, sigmoid_columns);
    values.sigmoid = ((own.Times(4) + b.SlicedAlong(signs, 1, 0, sigmoid_columns)).Shifted(3) + -kOne / 2).Emit(b);
  }
  return values;
}

}  // namespace carina
