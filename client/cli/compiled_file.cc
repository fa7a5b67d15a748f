#include "client/cli/compiled_file.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/driver/replay/artifact_report.h"
#include "core/driver/replay/footprint.h"
#include "core/formats/firmware/kernels.h"
#include "proto/convert/report.h"
#include "proto/convert/targets.h"
#include "proto/convert/text.h"

namespace carina::client {
namespace {

// Without one, an NPU operator's fourth input repeats its third, the scratch. A fast scratch may be empty.
bool DeclaresFastScratch(const verify::Artifact& artifact) {
  if (artifact.format == ArtifactFormat::kRaw) return verify::NeedsOf(artifact).fast_scratch_bytes > 0;
  return std::ranges::any_of(artifact.model.subgraphs, [](const tflite::Subgraph& subgraph) {
    return std::ranges::any_of(subgraph.operators, [](const tflite::Operator& op) {
      return op.runs_on_npu() && op.inputs[3] != op.inputs[2];
    });
  });
}

}  // namespace

bool IsCompiled(const verify::Artifact& artifact) {
  return artifact.accelerator != nullptr ||
         std::ranges::count(artifact.model.metadata, tflite::kMemoryPlan, &tflite::Metadata::name) > 0;
}

v1::CompileOptions OptionsForFile(const verify::Artifact& artifact, v1::CompileOptions options) {
  if (artifact.accelerator == nullptr || !options.board().empty()) return options;
  if (options.accelerator().empty()) options.set_accelerator(std::string(artifact.accelerator->name));
  if (options.memory_mode().empty() && options.config_files().empty() && !DeclaresFastScratch(artifact))
    options.set_memory_mode("Shared_Sram");
  return options;
}

v1::Report ReportOfFile(const verify::Artifact& artifact, int64_t file_bytes, const v1::Target& target) {
  v1::Report report =
      ToProto(ReportOfArtifact(artifact, file_bytes, FromProto(target), CpuOf(target)), target.core_clock_hz());
  *report.mutable_target() = target;
  return report;
}

std::vector<std::string> ObstaclesOfFile(const verify::Artifact& artifact, int64_t file_bytes,
                                         const v1::Target& target) {
  if (!IsCompiled(artifact)) return {"it is not compiled"};
  const Target system = FromProto(target);
  const auto budget = target.has_sram_budget_bytes() ? std::optional(target.sram_budget_bytes()) : std::nullopt;
  std::vector<std::string> obstacles = verify::ObstaclesOn(artifact, system, budget);
  const auto check = [&](std::string_view memory, int64_t bytes, int64_t size) {
    if (bytes > size)
      obstacles.push_back(fmt::format("it needs {} bytes of {}, and the board has {}", bytes, memory, size));
  };
  if (system.mode != MemoryMode::kDedicatedSram && target.has_sram_size_bytes())
    check("SRAM", FootprintOf(artifact, file_bytes).SramBytes(system.mode), target.sram_size_bytes());
  if (target.has_flash_size_bytes()) check("flash", file_bytes, target.flash_size_bytes());
  if (!verify::NeedsOf(artifact).separate_io_regions) {
    for (const std::string& kernel : KernelsOf(artifact.model).missing)
      obstacles.push_back("TFLite Micro has no kernel for " + kernel);
  }
  for (std::string& obstacle : obstacles) obstacle = ValidUtf8(obstacle);
  return obstacles;
}

}  // namespace carina::client
