#pragma once

#include <optional>

#include "core/hardware/target/target.h"
#include "core/layers/program/program.h"

namespace carina {

// With dedicated SRAM, the tensors that the CPU sees lie in slow memory, which a DMA crosses in long bursts and a layer
// in short ones. Where the cost model says that it pays, this has the layers use a copy in SRAM, filled or emptied by a
// transfer. Returns the number of copies.
int StageThroughSram(npu::Program& program, const Target& target, std::optional<int64_t> budget_bytes);

}  // namespace carina
