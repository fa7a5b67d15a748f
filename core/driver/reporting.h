#pragma once

#include "core/driver/back.h"

namespace carina {

// Adds a subgraph's layers, transfers and buffers to the report, and its figures to the totals. Its cycles follow
// those already there.
void AddToReport(const Source& source, int subgraph, const npu::Program& program, const BuiltSubgraph& built,
                 const Target& target, Report& report);

}  // namespace carina
