#include "tests/compile/compiling.h"

#include <gtest/gtest.h>

#include "core/check/verify/verifier.h"
#include "core/config/config.h"

namespace carina {

CompileOptions OptionsFor(const std::string& accelerator, const std::string& memory_mode) {
  TargetRequest request{.accelerator = accelerator, .memory_mode = memory_mode};
  // A U55's default system has no DRAM for the arena.
  if (memory_mode == "Dedicated_Sram") request.system_config = "Ethos_U65_High_End";
  return {.target = ResolveTarget(request).target};
}

CompileResult Try(const Bytes& model, const CompileOptions& options, int threads) {
  Executor executor(threads);
  return Compile(model, options, executor);
}

CompileResult Sound(const Bytes& model, const CompileOptions& options) {
  CompileResult result = Try(model, options);
  EXPECT_EQ(result.message, "");
  const Source source(model, {.edges = options.edges});
  const verify::Artifact artifact = verify::LoadArtifact(result.artifact);
  verify::CheckArtifact(artifact);
  const int inferences =
      std::ranges::count(source.module().entry().operators, "VAR_HANDLE", &Module::Operator::type) > 0 ? 6 : 1;
  EXPECT_EQ(verify::FindMismatch(source, artifact, verify::RunSourceOnSeededInputs(source, 1, inferences)),
            std::nullopt);
  return result;
}

}  // namespace carina
