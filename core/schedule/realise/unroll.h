#pragma once

#include <span>
#include <vector>

#include "core/schedule/realise/placement.h"

namespace carina {

// The kernels and transfers of some groups, in order, with every constant still read from region 0. They have no costs
// yet, and tables have no places. Of the schedule, this needs the storage and the constants.
std::vector<Command> Unroll(const npu::Program& program, const Schedule& schedule, std::span<const LayerPlan> plans,
                            std::span<const Group> groups, const Accelerator& accelerator);

}  // namespace carina
