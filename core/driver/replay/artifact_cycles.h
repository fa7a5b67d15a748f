#pragma once

#include <cstdint>

#include "core/check/verify/artifact.h"
#include "core/hardware/target/target.h"

namespace carina {

// The NPU's cycles for a compiled file of any compiler, from its command streams alone, by the model that the compiler
// itself uses. Each command counts once, so branches are not followed and a loop makes one trip.
//
// Throws InputError if the file is for another accelerator than the target's, and sim::Fault if a stream is malformed.
int64_t ArtifactCycles(const verify::Artifact& artifact, const Target& target);

}  // namespace carina
