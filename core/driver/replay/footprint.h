#pragma once

#include "core/check/verify/artifact.h"
#include "core/check/verify/deployment.h"
#include "core/formats/firmware/arena.h"

namespace carina {

// Of a compiled file of `file_bytes`. A raw one has no runtime, so it takes the plain buffers.
inline Footprint FootprintOf(const verify::Artifact& artifact, int64_t file_bytes) {
  if (artifact.format == ArtifactFormat::kTflite) return FootprintOf(artifact.model, file_bytes);
  const verify::Needs needs = verify::NeedsOf(artifact);
  return {artifact.arena_bytes, needs.fast_scratch_bytes, needs.flash_bytes};
}

}  // namespace carina
