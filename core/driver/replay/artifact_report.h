#pragma once

#include <cstdint>

#include "core/check/verify/artifact.h"
#include "core/options.h"
#include "core/report.h"

namespace carina {

// The figures of a compiled file of any compiler, from its bytes alone, as the report of a compilation counts them:
// cycles, memory, CPU operators and their time. There are no layers. Throws as ArtifactCycles() does.
Report ReportOfArtifact(const verify::Artifact& artifact, int64_t file_bytes, const Target& target, const Cpu& cpu);

}  // namespace carina
