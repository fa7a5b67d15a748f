#include "core/base/arithmetic.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "core/base/error.h"
#include "core/base/math.h"

namespace carina {
namespace {

// Interpolates the sigmoid table at |v| / 2^bits, in units of 2^-(16 + bits).
int64_t SigmoidOfMagnitude(int64_t value, int bits, int64_t saturated) {
  const std::vector<int32_t>& table = SigmoidTable();
  const int64_t magnitude = std::abs(value);
  const int64_t i = magnitude >> bits;
  if (i >= 255) return saturated;
  return (int64_t{table[i]} << bits) + (magnitude & (Pow2(bits) - 1)) * (table[i + 1] - table[i]);
}

}  // namespace

int64_t ApplyScale(int64_t value, Scale scale, Rounding rounding, int headroom_bits) {
  __extension__ using Wide = __int128;
  const Wide half = (Wide{1} << scale.shift) >> 1;
  Wide sum = Wide{value} * scale.multiplier;
  if (rounding != Rounding::kFloor) sum += half;
  if (rounding == Rounding::kAwayFromZero && value < 0 && scale.shift > 0) sum -= 1;
  if (rounding == Rounding::kDouble && scale.shift > 31 - headroom_bits) {
    sum += value >= 0 ? Pow2(30 - headroom_bits) : -Pow2(30 - headroom_bits);
  }
  return static_cast<int64_t>(std::clamp<Wide>(sum >> scale.shift, INT64_MIN / 2, INT64_MAX / 2));
}

Scale DividingScale(int64_t divisor) {
  // The multiplier errs upwards by less than 2^-shift: enough to move a tie, too little to move anything else.
  const int shift = 30 + BitLength(divisor - 1);
  return {Pow2(shift) / divisor + 1, shift};
}

bool Requant::rescales() const {
  return std::ranges::any_of(bias, [](int64_t value) { return value != 0; }) ||
         !std::ranges::all_of(scales, [this](const Scale& scale) {
           return scale.is_unit() && (rounding != Rounding::kDouble || scale.shift <= 31);
         });
}

Bounds ClampOf(const Requant& requant, DataType result) {
  const DataType type = requant.table ? requant.table->index_type : result;
  return {std::clamp(requant.min, MinOf(type), MaxOf(type)), std::clamp(requant.max, MinOf(type), MaxOf(type))};
}

int64_t ApplyTable(int64_t index, const Table& table, DataType result) {
  switch (table.kind) {
    case Table::Kind::kDirect:
      return table.entries[index - MinOf(table.index_type)];
    case Table::Kind::kInterpolated: {
      const int64_t i = (index >> 7) + 256;
      const int64_t fine = int64_t{table.entries[i]} * 128 + (table.entries[i + 1] - table.entries[i]) * (index & 127);
      return result == DataType::kInt32 ? fine : (fine + 64) >> 7;
    }
    case Table::Kind::kTanh: {
      const int64_t u = SigmoidOfMagnitude(index, 8, int64_t{65535} << 8);
      return (index >= 0 ? u - Pow2(23) + 128 : Pow2(23) - u + 127) >> 8;
    }
    case Table::Kind::kSigmoid: {
      const int64_t u = SigmoidOfMagnitude(index, 9, int64_t{32767} << 10);
      return (index >= 0 ? u + 512 : Pow2(25) - u + 511) >> 10;
    }
  }
  throw InternalError("unknown kind of table");
}

int64_t ApplyRequant(int64_t value, const Requant& requant, int64_t channel, DataType result) {
  if (!requant.bias.empty()) value += requant.bias[channel];
  value = ApplyScale(value, requant.scale(channel), requant.rounding);
  if (requant.table && requant.table->entries.empty()) return ApplyTable(value, *requant.table, result);
  value += requant.zero_point;
  if (!requant.table && SizeOf(result) >= 4 && (value < MinOf(result) || value > MaxOf(result))) {
    throw InputError("the value {} overflows {}", value, NameOf(result));
  }
  const Bounds bounds = ClampOf(requant, result);
  value = std::min(std::max(value, bounds.min), bounds.max);
  return requant.table ? ApplyTable(value, *requant.table, result) : value;
}

const std::vector<int32_t>& SigmoidTable() {
  static const std::vector<int32_t> kTable = [] {
    const auto curve = [](double at) { return 65536 / (1 + std::exp(-at / 24)); };
    std::vector<int32_t> table(256, 65535);
    for (int i = 0; i < 255; ++i) {
      // Each entry is moved so that the interpolation's error is balanced about the middle of its step.
      const double bend = 2 * curve(i + 0.5) - curve(i) - curve(i + 1);
      table[i] = static_cast<int32_t>(std::lround(curve(i) + bend / 4));
    }
    return table;
  }();
  return kTable;
}

}  // namespace carina
