#pragma once

// The uses of the hardware that follow from its arithmetic, but that Arm's own command streams do not show.
// docs/architecture.md lists them under "Beyond the proven streams".

#include <cstdint>
#include <set>
#include <span>

#include "core/hardware/target/accelerator.h"

namespace carina {

enum class UnprovenUse : uint8_t {
  kOverlappingPixels,
  kZeroStride,
  kRollingNhwc,
  kOperandFactors,
  kWrittenWeights,
};

// Those in one command stream. Throws sim::Fault if it is malformed.
std::set<UnprovenUse> UnprovenUsesOf(std::span<const uint32_t> words, const Accelerator& accelerator);

}  // namespace carina
