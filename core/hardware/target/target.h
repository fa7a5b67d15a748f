#pragma once

#include <compare>
#include <cstdint>

#include "core/hardware/target/accelerator.h"

namespace carina {

enum class MemoryKind : uint8_t { kSram, kDram, kOnChipFlash, kOffChipFlash };

// The memory behind one of the NPU's two ports. Latencies are in NPU cycles.
struct Memory {
  MemoryKind kind = MemoryKind::kSram;
  double clock_scale = 1;  // The memory's clock as a share of the NPU's.
  int ports_used = 1;
  int read_latency = 0, write_latency = 0;
  int max_reads = 0, max_writes = 0;  // Transactions in flight on one port; 0 for no limit.

  auto operator<=>(const Memory&) const = default;
};

enum class MemoryMode : uint8_t {
  kSramOnly,       // Constants and arena in SRAM.
  kSharedSram,     // Constants outside; the arena in SRAM.
  kDedicatedSram,  // Constants and arena outside; SRAM is the NPU's own fast scratch.
};

// An NPU in its system: resolved values only, with no trace of the section names that they came from.
struct Target {
  const Accelerator* accelerator = nullptr;
  double core_clock_hz = 0;
  MemoryMode mode = MemoryMode::kSharedSram;
  Memory sram;
  Memory external;  // Holds the constants. With kSramOnly it repeats the figures of `sram`.
};

}  // namespace carina
