#pragma once

#include <cstdint>
#include <vector>

#include "core/formats/firmware/operands.h"

namespace carina {

// TFLite Micro starts every buffer in its arena at a multiple of 16.
constexpr int64_t ArenaAligned(int64_t bytes) { return (bytes + 15) / 16 * 16; }

// What one operator's reference kernel takes from the arena on a 32-bit target.
struct KernelMemory {
  int64_t lasting_bytes = 0;          // Its parsed options and its own data.
  std::vector<int64_t> buffer_bytes;  // Its working buffers, which live while it runs, in the order of their requests.
};

// Nothing for an operator that TFLite Micro lacks.
KernelMemory KernelMemoryOf(const Operands& node);

}  // namespace carina
