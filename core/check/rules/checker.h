#pragma once

// Finds what would hang the NPU or corrupt results now and then, which a simulation of values cannot show.

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "core/check/rules/footprint.h"
#include "core/hardware/target/accelerator.h"

namespace carina::rules {

struct StreamContext {
  const Accelerator* accelerator = nullptr;
  // 0 for a region that is no memory of its own: hazards between two names for the same bytes would go unseen.
  std::array<int64_t, isa::kRegionCount> region_bytes{};
  std::vector<sim::Extent> lasting;  // The tensors that outlive the stream.
};

// Throws sim::Fault, which names the rule and the command, at the first command that breaks a rule. Otherwise returns
// the bytes that the stream may write, with the gaps of any write that is in thousands of pieces. Commands are taken in
// the order in which they stand, whatever the branches.
Footprint CheckStream(std::span<const uint32_t> words, const StreamContext& context);

}  // namespace carina::rules
