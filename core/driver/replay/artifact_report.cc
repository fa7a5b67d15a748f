#include "core/driver/replay/artifact_report.h"

#include "core/check/verify/deployment.h"
#include "core/driver/replay/artifact_cycles.h"
#include "core/driver/replay/footprint.h"
#include "core/formats/firmware/kernel_time.h"

namespace carina {

Report ReportOfArtifact(const verify::Artifact& artifact, int64_t file_bytes, const Target& target, const Cpu& cpu) {
  const verify::Needs needs = verify::NeedsOf(artifact);
  const Footprint footprint = FootprintOf(artifact, file_bytes);
  const CpuTime time = CpuTimeOf(artifact.model, cpu);
  Report report{
      .cycles = ArtifactCycles(artifact, target),
      .sram_bytes = target.mode == MemoryMode::kDedicatedSram ? needs.fast_scratch_bytes : artifact.arena_bytes,
      .arena_bytes = artifact.arena_bytes,
      .flash_bytes = needs.flash_bytes,
      .runtime_arena_bytes = footprint.arena_bytes,
      .total_sram_bytes = footprint.SramBytes(target.mode),
      .artifact_bytes = file_bytes,
      .npu_runs = needs.npu_runs,
      .cpu_seconds = time.seconds,
      .untimed_operators = time.untimed_operators};
  for (int subgraph = 0; subgraph < std::ssize(artifact.model.subgraphs); ++subgraph) {
    const std::vector<tflite::Operator>& operators = artifact.model.subgraphs[subgraph].operators;
    auto seconds = time.operators[subgraph].begin();
    for (int index = 0; index < std::ssize(operators); ++index) {
      if (operators[index].runs_on_npu()) continue;
      report.cpu_operators.push_back({subgraph, index, operators[index].name()});
      report.cpu_operators.back().cpu_seconds = *seconds++;
    }
  }
  return report;
}

}  // namespace carina
