#pragma once

// A source without a CPU has nothing to call its subgraphs, so they become one command stream with branches.

#include <span>

#include "core/driver/back.h"
#include "core/emit/artifact/compiled_model.h"

namespace carina {

// Throws an InputError that names a loop, if the source needs linking and the options rule that out.
void RequireLinkable(const Source& source, const CompileOptions& options);

// Replaces the model's subgraphs by one with a single run, and makes the report describe that. The report counts the
// cycles of each subgraph once.
void LinkSubgraphs(const Source& source, std::span<const LoweredSubgraph> lowered, std::span<const BuiltSubgraph> built,
                   const CompileOptions& options, CompiledModel& model, Report& report);

}  // namespace carina
