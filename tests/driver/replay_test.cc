#include <gmock/gmock.h>

#include "core/base/error.h"
#include "core/check/sim/decode.h"
#include "core/compile.h"
#include "core/config/config.h"
#include "core/driver/replay/artifact_cycles.h"
#include "core/driver/replay/decoded_cost.h"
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

// The first operation of the example on a U85, which is a convolution.
sim::Operation FirstOperation(const Target& target) {
  Executor executor(1);
  const Bytes file = Compile(ExampleNetwork(), {.target = target, .disabled_passes = {"chain"}}, executor).artifact;
  const verify::Artifact artifact = verify::LoadArtifact(file);
  sim::Decoder decoder(*target.accelerator);
  for (const isa::Command& command : sim::DecodeCommands(artifact.subgraphs[0].npu_operators.at(0).payload.words)) {
    decoder.Accept(command);
    if (command.code == isa::Code::kConv) return decoder.Issue(command);
  }
  throw InternalError("the example has no convolution");
}

TEST(KeptAccumulators, CostNoOutputWhenKeptAndOnlyAReadWhenLoaded) {
  const Target target = ResolveTarget({.accelerator = "u85-256", .memory_mode = "Shared_Sram"}).target;
  const Machine machine(target);
  const sim::Operation plain = FirstOperation(target);
  const Cost cost = CostOfChain({&plain, 1}, machine);

  sim::Operation keeping = plain;
  keeping.has_output = false;
  const Cost kept = CostOfChain({&keeping, 1}, machine);
  EXPECT_EQ(kept.mac, cost.mac);
  EXPECT_EQ(kept.output + kept.drain + kept.bytes[kSramPort].feature_maps_written, 0);

  sim::Operation loading = plain;
  loading.accumulator_input = isa::u85::AccumulatorInput::kIfm2;
  loading.ifm2.map = plain.ofm;
  const Cost loaded = CostOfChain({&loading, 1}, machine);
  EXPECT_EQ(loaded.output, cost.output);
  EXPECT_DOUBLE_EQ(loaded.bytes[kSramPort].feature_maps_read,
                   cost.bytes[kSramPort].feature_maps_read + cost.bytes[kSramPort].feature_maps_written);
}

}  // namespace
}  // namespace carina
