#include <algorithm>

#include "core/base/error.h"
#include "core/compile.h"
#include "core/self_test/self_test.h"

namespace carina {
namespace {

// Less than the inner maps of the probes that must be cut into stripes, and more than a few rows of them.
constexpr int64_t kLittleSramBytes = int64_t{16} * 1024;

// A probe runs without the passes that other probes are for, so that a failure has one likely cause.
CompileOptions OptionsOfProbe(const Probe& probe, const std::vector<Probe>& all, CompileOptions options) {
  options.format = ArtifactFormat::kStandalone;
  for (const Probe& other : all) {
    if (!other.pass.empty() && other.pass != probe.pass) options.disabled_passes.push_back(other.pass);
  }
  if (probe.in_little_sram) {
    options.sram_budget_bytes = std::min(kLittleSramBytes, options.sram_budget_bytes.value_or(kLittleSramBytes));
  }
  return options;
}

// Nothing if the probe does not fit the target's NPU or its memories.
std::optional<CompileResult> TryProbe(const Probe& probe, const CompileOptions& options, Executor& executor) {
  CompileResult result = Compile(probe.model, options, executor);
  if (result.status == CompileStatus::kOverBudget || !result.report.cpu_operators.empty()) return std::nullopt;
  CARINA_CHECK(result.status == CompileStatus::kOk, "the probe {} does not compile: {}", probe.name, result.message);
  return result;
}

bool ShowsItsPurpose(const Probe& probe, const Bytes& artifact, CompileOptions options, Executor& executor) {
  if (probe.use) {
    const verify::Artifact loaded = verify::LoadArtifact(artifact);
    return UnprovenUsesOf(loaded.subgraphs[0].npu_operators.at(0).payload.words, *loaded.accelerator)
        .contains(*probe.use);
  }
  if (probe.pass.empty()) return true;
  options.disabled_passes.push_back(probe.pass);
  return Compile(probe.model, options, executor).artifact != artifact;
}

// The simulator must agree, or a failure on the board would say nothing about the board.
verify::Inference InferenceOf(const Probe& probe, const Bytes& artifact) {
  const Source source(probe.model);
  const std::vector<verify::Inference> inferences = verify::RunSourceOnSeededInputs(source, 1, 1);
  const std::optional<std::string> mismatch = verify::FindMismatch(source, verify::LoadArtifact(artifact), inferences);
  CARINA_CHECK(!mismatch, "the probe {} fails in the simulator: {}", probe.name, mismatch.value_or(""));
  return inferences[0];
}

}  // namespace

std::vector<CompiledProbe> CompileProbes(const CompileOptions& options, Executor& executor) {
  const std::vector<Probe> probes = Probes();
  std::vector<CompiledProbe> compiled;
  for (const Probe& probe : probes) {
    const CompileOptions own = OptionsOfProbe(probe, probes, options);
    const std::optional<CompileResult> result = TryProbe(probe, own, executor);
    if (!result || !ShowsItsPurpose(probe, result->artifact, own, executor)) continue;
    compiled.push_back({probe, own, result->artifact, result->report.cycles, InferenceOf(probe, result->artifact)});
  }
  if (compiled.empty()) throw InputError("no probe fits the target's memories");
  return compiled;
}

std::string AvoidanceOf(const Probe& probe) {
  return probe.pass.empty() ? "--cpu-operator " + probe.operator_type : "--disable-pass " + probe.pass;
}

}  // namespace carina
