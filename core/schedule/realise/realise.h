#pragma once

// The second half of realising a path: from a placement to the commands.

#include "core/schedule/realise/placement.h"

namespace carina {

// Encodes the constants and adds them to the pool, unrolls the stripes and slices into kernels, and puts the loads of
// weights and tables among them. The same placement and pool give the same schedule.
Schedule Realise(const Workshop& workshop, const Placement& placement, ConstantPool& pool);

}  // namespace carina
