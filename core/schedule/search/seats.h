#pragma once

#include <cstdint>
#include <vector>

#include "core/schedule/search/usage.h"

namespace carina {

// The search for a path remembers which of the live maps it has put into the far memory, as one bit each. A *seat* is
// the number of such a bit. Maps that are live together have different seats. A map whose place is plain has none.
using Seat = int8_t;
inline constexpr Seat kAlwaysInSram = -1, kAlwaysFar = -2;

// By buffer, for an SRAM of this size. Those that are always in SRAM take at most a quarter of it at any step.
std::vector<Seat> AssignSeats(const Usage& usage, int64_t sram_bytes);

}  // namespace carina
