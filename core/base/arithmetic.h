#pragma once

// The integer arithmetic that ends every computing operation, in the graph and on the NPU alike.

#include <compare>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "core/base/data_type.h"

namespace carina {

// v becomes (v * multiplier + rounding) >> shift. The multiplier is in 0 .. 2^31 - 1 and the shift in 0 .. 63.
struct Scale {
  int64_t multiplier = 1;
  int shift = 0;

  bool is_unit() const { return shift < 62 && multiplier == int64_t{1} << shift; }
  auto operator<=>(const Scale&) const = default;
};

enum class Rounding : uint8_t {
  kDouble,        // TFLite's two-step multiply and TOSA's DOUBLE_ROUND. The same as kNatural up to a shift of 31.
  kNatural,       // Halves go up.
  kAwayFromZero,  // Halves go away from zero.
  kFloor,
};

// With `headroom_bits` L, kDouble gives what it would on value << L with a shift larger by L.
int64_t ApplyScale(int64_t value, Scale scale, Rounding rounding, int headroom_bits = 0);

// With Rounding::kNatural, divides by `divisor` and takes halves away from zero, for magnitudes below 2^29.
Scale DividingScale(int64_t divisor);

struct Table {
  enum class Kind : uint8_t {
    // 256 entries, from the lowest value of `index_type` (int8 or uint8) up. The result has 8 bits, or is int32.
    kDirect,
    // 513 int16 entries whose neighbours' differences fit int16. With i = (v >> 7) + 256, an int32 result is
    // 128 * t[i] + (t[i + 1] - t[i]) * (v & 127), and an int16 result is that plus 64, shifted right by 7.
    kInterpolated,
    // TFLite's int16 kernels, on v in units of 1/12288. There are no entries, and v is neither offset nor clamped.
    kTanh,
    kSigmoid,
  };
  Kind kind = Kind::kDirect;
  DataType index_type = DataType::kInt8;  // int16 for all kinds but kDirect.
  std::vector<int32_t> entries;

  bool operator==(const Table&) const = default;
};

// The table with an entry for each value of the 8-bit type `index`.
template <typename Function>
Table TableOf(DataType index, Function function) {
  Table table{Table::Kind::kDirect, index, {}};
  for (int64_t value = MinOf(index); value <= MaxOf(index); ++value)
    table.entries.push_back(static_cast<int32_t>(function(value)));
  return table;
}

// What becomes of an operation's raw value, in the order of the members.
//
// The clamp is also bounded by the result's type, or with a table by its index type, so narrow results saturate. An
// int32 or int64 result does not: its value must fit, since the hardware's overflow is unknown.
struct Requant {
  std::vector<int64_t> bias;         // For each channel of the last axis, or empty.
  std::vector<Scale> scales = {{}};  // One, or one for each channel.
  Rounding rounding = Rounding::kDouble;
  int64_t zero_point = 0;
  int64_t min = std::numeric_limits<int64_t>::min(), max = std::numeric_limits<int64_t>::max();
  std::optional<Table> table;

  const Scale& scale(int64_t channel) const { return scales[scales.size() == 1 ? 0 : channel]; }
  bool per_channel() const { return !bias.empty() || scales.size() > 1; }
  // Whether the bias or the scales change any value.
  bool rescales() const;
  bool operator==(const Requant&) const = default;
};

// The bounds that the clamp really has when the result is of type `result`.
struct Bounds {
  int64_t min, max;
  bool operator==(const Bounds&) const = default;
};
Bounds ClampOf(const Requant& requant, DataType result);

int64_t ApplyTable(int64_t index, const Table& table, DataType result);
int64_t ApplyRequant(int64_t value, const Requant& requant, int64_t channel, DataType result);

// TFLite's table of 65536 / (1 + exp(-i / 24)), from which kTanh and kSigmoid interpolate.
const std::vector<int32_t>& SigmoidTable();

}  // namespace carina
