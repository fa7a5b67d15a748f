#pragma once

#include <vector>

#include "core/options.h"
#include "core/report.h"

namespace carina {

// What bounds the model's speed and SRAM, and what would help. Each remedy is one that the user can take and has not
// taken. `report` is complete but for its advice.
std::vector<Advice> Advise(const Report& report, const CompileOptions& options);

}  // namespace carina
