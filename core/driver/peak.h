#pragma once

#include <string>

#include "core/driver/names.h"
#include "core/schedule/result/schedule.h"

namespace carina {

// Says at which operator a schedule needs the most SRAM, and for which tensors. The program has at least one step.
std::string DescribePeak(const Names& names, const npu::Program& program, const Schedule& schedule);

}  // namespace carina
