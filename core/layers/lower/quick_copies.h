#pragma once

#include "core/hardware/target/accelerator.h"
#include "core/layers/program/program.h"

namespace carina {

// Runs copies that at most offset and clamp as 1x1 max pools, where those are quicker than the usual 1x1 average: they
// bypass the output unit's multiplier. Returns how many it changed.
int CopyByMaxPools(npu::Program& program, const Accelerator& accelerator);

}  // namespace carina
