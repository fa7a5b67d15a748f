#pragma once

// A C program with which a user finds out whether a board computes what the simulator does.

#include <string>
#include <vector>

#include "core/base/executor.h"
#include "core/check/verify/verifier.h"
#include "core/options.h"
#include "core/self_test/probes.h"

namespace carina {

struct CompiledProbe {
  Probe probe;
  CompileOptions options;       // With which it was compiled.
  Bytes artifact;               // In the standalone format.
  int64_t cycles = 0;           // By the cycle model.
  verify::Inference inference;  // Its outputs are the source model's, not the simulator's.
};

// The probes that mean something on the target of `options`: those that run wholly on its NPU, and that make the use
// which they are for. Throws InputError if the target has too little SRAM for any.
std::vector<CompiledProbe> CompileProbes(const CompileOptions& options, Executor& executor);

// The option of `carina compile` with which a model does without what the probe tests.
std::string AvoidanceOf(const Probe& probe);

struct SourceFile {
  std::string name, text;
};

// C99 that runs the probes through Arm's driver. The two names are those of the target's sections.
std::vector<SourceFile> SelfTestFiles(const std::vector<CompiledProbe>& probes, const std::string& system_config,
                                      const std::string& memory_mode);

}  // namespace carina
