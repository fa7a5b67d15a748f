#pragma once

#include "core/emit/artifact/compiled_model.h"
#include "core/frontend/source.h"
#include "core/options.h"
#include "core/report.h"

namespace carina {

// Adds the artifact's inputs and outputs to the report, and advice where other edges would take work off the CPU.
void AddEdges(const Source& source, const CompiledSubgraph& entry, const CompileOptions& options, Report& report);

}  // namespace carina
