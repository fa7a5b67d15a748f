#include "core/schedule/search/seats.h"

#include <algorithm>
#include <bit>
#include <queue>

namespace carina {
namespace {

// A map below this part of the SRAM crowds nothing out, so it is not worth a decision.
constexpr int64_t kSmallMapDivisor = 64;

}  // namespace

std::vector<Seat> AssignSeats(const Usage& usage, int64_t sram_bytes) {
  std::vector<Seat> seats(usage.program().buffers.size(), kAlwaysFar);
  std::vector<std::pair<int64_t, npu::BufferId>> births;
  for (uint32_t index = 0; index < seats.size(); ++index) {
    const BufferUse& use = usage[npu::BufferId{index}];
    if (use.residence == Residence::kSram) seats[index] = kAlwaysInSram;
    if (use.residence == Residence::kEither && !use.live.empty() && use.bytes <= sram_bytes)
      births.emplace_back(use.live.begin, npu::BufferId{index});
  }
  std::ranges::sort(births);

  using Death = std::pair<int64_t, npu::BufferId>;
  std::priority_queue<Death, std::vector<Death>, std::greater<>> deaths;
  uint64_t taken = 0;
  int64_t small_bytes = 0;
  for (const auto& [step, id] : births) {
    for (; !deaths.empty() && deaths.top().first <= step; deaths.pop()) {
      const npu::BufferId dead = deaths.top().second;
      if (seats[Index(dead)] == kAlwaysInSram) small_bytes -= usage[dead].bytes;
      if (seats[Index(dead)] >= 0) taken &= ~(uint64_t{1} << seats[Index(dead)]);
    }
    const int64_t bytes = usage[id].bytes;
    // Staging has a price of its own, so it is never plain.
    const bool is_small = bytes <= sram_bytes / kSmallMapDivisor && !usage.program()[id].staged_port;
    if (is_small && small_bytes + bytes <= sram_bytes / 4) {
      seats[Index(id)] = kAlwaysInSram;
      small_bytes += bytes;
    } else if (taken != UINT64_MAX) {
      seats[Index(id)] = static_cast<Seat>(std::countr_one(taken));
      taken |= uint64_t{1} << seats[Index(id)];
    }
    deaths.emplace(usage[id].live.end, id);
  }
  return seats;
}

}  // namespace carina
