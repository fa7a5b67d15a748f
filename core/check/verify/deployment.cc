#include "core/check/verify/deployment.h"

#include <algorithm>
#include <set>

#include "core/check/sim/fault.h"

namespace carina::verify {
namespace {

std::optional<sim::Fault> FaultOf(const Artifact& artifact) {
  try {
    CheckArtifact(artifact);
    return std::nullopt;
  } catch (const sim::Fault& fault) {
    return fault;
  }
}

// Some compilers declare a fast scratch that their streams never touch.
bool UsesFastScratch(Artifact legal) {
  for (PlannedSubgraph& subgraph : legal.subgraphs) {
    for (auto& [index, npu] : subgraph.npu_operators) npu.region_bytes[isa::kFastRegion] = 0;
  }
  return FaultOf(legal).has_value();
}

// The size of each operator's fourth input, which repeats the scratch if there is no fast one.
int64_t DeclaredFastBytes(const Artifact& artifact) {
  if (artifact.format == ArtifactFormat::kRaw) return NeedsOf(artifact).fast_scratch_bytes;
  int64_t bytes = 0;
  for (const tflite::Subgraph& subgraph : artifact.model.subgraphs) {
    for (const tflite::Operator& op : subgraph.operators) {
      if (op.runs_on_npu()) bytes = std::max(bytes, subgraph.tensors[op.inputs[3]].elements());
    }
  }
  return bytes;
}

}  // namespace

Needs NeedsOf(const Artifact& artifact) {
  Needs needs;
  std::set<const uint8_t*> counted;
  for (const PlannedSubgraph& subgraph : artifact.subgraphs) {
    for (const auto& [index, npu] : subgraph.npu_operators) {
      ++needs.npu_runs;
      needs.fast_scratch_bytes = std::max(needs.fast_scratch_bytes, npu.region_bytes[isa::kFastRegion]);
      needs.flash_bytes += npu.payload.size_bytes;
      if (counted.insert(npu.constants.data()).second) needs.flash_bytes += std::ssize(npu.constants);
      needs.payload_format = npu.payload.format;
      needs.separate_io_regions = npu.payload.separate_io_regions;
    }
  }
  return needs;
}

std::vector<std::string> ObstaclesOn(const Artifact& artifact, const Target& target,
                                     std::optional<int64_t> fast_bytes) {
  std::vector<std::string> obstacles;
  if (artifact.accelerator != nullptr && artifact.accelerator != target.accelerator) {
    obstacles.push_back(fmt::format("it is compiled for an {}, and the board has an {}", artifact.accelerator->name,
                                    target.accelerator->name));
  }
  const std::optional<sim::Fault> fault = FaultOf(artifact);
  if (fault) obstacles.push_back(fmt::format("it breaks the rule '{}': {}", NameOf(fault->rule()), fault->what()));
  if (artifact.format == ArtifactFormat::kTflite && NeedsOf(artifact).payload_format == PayloadFormat::kCop2) {
    obstacles.emplace_back("its payload is COP2, which TFLite Micro's driver refuses");
  }

  const int64_t limit = fast_bytes.value_or(INT64_MAX);
  if (target.mode == MemoryMode::kDedicatedSram) {
    if (const int64_t bytes = DeclaredFastBytes(artifact); bytes > limit) {
      obstacles.push_back(
          fmt::format("it asks the driver for {} bytes of fast memory, and the board has {}", bytes, limit));
    }
    return obstacles;
  }
  if (!fault && UsesFastScratch(artifact)) obstacles.emplace_back("it needs dedicated SRAM, which the board lacks");
  return obstacles;
}

}  // namespace carina::verify
