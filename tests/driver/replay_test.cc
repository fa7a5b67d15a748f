#include <gmock/gmock.h>

#include "core/base/error.h"
#include "core/compile.h"
#include "core/config/config.h"
#include "core/driver/replay/artifact_cycles.h"
#include "core/formats/tflite/example.h"

namespace carina {
namespace {

TEST(ArtifactCycles, DependOnTheMemoriesAndNeedTheRightAccelerator) {
  const Target fast = ResolveTarget({.accelerator = "u55-128"}).target;
  const Target slow = ResolveTarget({.accelerator = "u55-128", .system_config = "RTSS_HP_SRAM_OSPI"}).target;
  Executor executor(1);
  const CompileResult result = Compile(ExampleNetwork(), {.target = fast}, executor);
  const verify::Artifact artifact = verify::LoadArtifact(result.artifact);

  EXPECT_EQ(ArtifactCycles(artifact, fast), result.report.cycles);
  EXPECT_GT(ArtifactCycles(artifact, slow), result.report.cycles);
  EXPECT_THROW(ArtifactCycles(artifact, ResolveTarget({.accelerator = "u55-256"}).target), InputError);
}

}  // namespace
}  // namespace carina
