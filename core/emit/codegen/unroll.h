#pragma once

#include <span>
#include <vector>

#include "core/emit/codegen/constants.h"
#include "core/hardware/assemble/stream.h"

namespace carina {

// The kernels and transfers of some groups, in order, with every constant still read from region 0. They have no costs
// yet, and tables have no places.
std::vector<Command> Unroll(const npu::Program& program, const Schedule& schedule, const PlacedConstants& constants,
                            std::span<const Group> groups, const Accelerator& accelerator);

}  // namespace carina
