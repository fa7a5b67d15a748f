#pragma once

#include <bit>
#include <cstdint>

namespace carina {

// Division by a positive divisor, for dividends of either sign.
constexpr int64_t FloorDiv(int64_t value, int64_t divisor) { return value / divisor - (value % divisor < 0 ? 1 : 0); }
constexpr int64_t CeilDiv(int64_t value, int64_t divisor) { return value / divisor + (value % divisor > 0 ? 1 : 0); }
constexpr int64_t RoundUp(int64_t value, int64_t step) { return CeilDiv(value, step) * step; }
constexpr int64_t RoundDown(int64_t value, int64_t step) { return FloorDiv(value, step) * step; }

constexpr int64_t Pow2(int exponent) { return int64_t{1} << exponent; }
constexpr bool IsPow2(int64_t value) { return value > 0 && std::has_single_bit(static_cast<uint64_t>(value)); }

// The number of bits that a value of at least 0 needs: 0 for 0, 3 for 4 to 7.
constexpr int BitLength(int64_t value) { return static_cast<int>(std::bit_width(static_cast<uint64_t>(value))); }

}  // namespace carina
