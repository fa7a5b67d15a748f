#pragma once

// From a schedule to what the file writers take. Nothing is decided here.

#include <span>
#include <vector>

#include "core/emit/artifact/compiled_model.h"
#include "core/schedule/result/schedule.h"

namespace carina {

// The command stream of each of the schedule's runs.
std::vector<Stream> EmitStreams(const Schedule& schedule, const Machine& machine);

// For a subgraph whose part of the arena begins at `arena_offset`.
CompiledSubgraph Package(const npu::Program& program, const Schedule& schedule, std::span<const Stream> streams,
                         int64_t arena_offset);

}  // namespace carina
