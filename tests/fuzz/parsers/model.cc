// TFLite, ONNX and TOSA files, through compilation. Whatever compiles must keep the rules and, if small, be exact.

#include <algorithm>

#include "core/base/error.h"
#include "core/check/sim/fault.h"
#include "core/check/verify/verifier.h"
#include "core/compile.h"
#include "core/config/config.h"
#include "core/formats/onnx/file.h"
#include "tests/fuzz/parsers/entry.h"

namespace carina {
namespace {

CompileOptions OptionsFor(const char* accelerator, Optimise optimise) {
  const ResolvedTarget resolved = ResolveTarget({.accelerator = accelerator});
  return {.target = resolved.target, .optimise = optimise, .sram_budget_bytes = resolved.sram_budget_bytes};
}

// Large models are valid, and only slow to simulate. So is a loop that runs until the reference gives up on it.
bool IsSmall(const Source& source, const Report& report) {
  int64_t bytes = report.arena_bytes + report.sram_bytes;
  for (const Module::Function& graph : source.module().functions) {
    for (const DeclaredTensor& tensor : graph.tensors) bytes += tensor.size_bytes();
    if (std::ranges::any_of(graph.operators, [](const Module::Operator& op) { return op.loop.has_value(); }))
      return false;
  }
  return bytes < 50'000 && report.macs < 500'000 && report.cycles < 100'000;
}

void RequireExact(const Source& source, const verify::Artifact& artifact) {
  std::vector<verify::Inference> inferences;
  try {
    inferences = verify::RunSourceOnSeededInputs(source, 1, 1);
  } catch (const InputError&) {
    return;  // The interpreter lacks an operator, or the model refuses every input.
  }
  const std::optional<std::string> mismatch = verify::FindMismatch(source, artifact, inferences);
  CARINA_CHECK(!mismatch, "{}", *mismatch);
}

void TryModel(const Bytes& file) {
  static const CompileOptions kOptions[] = {
      OptionsFor("ethos-u55-64", Optimise::kSize), OptionsFor("ethos-u65-512", Optimise::kPerformance),
      OptionsFor("ethos-u85-256", Optimise::kPerformance), OptionsFor("ethos-u55-128", Optimise::kPerformance),
      OptionsFor("ethos-u85-2048", Optimise::kPerformance)};
  Executor executor;
  const CompileResult result = Compile(file, kOptions[file.size() / 4 % std::size(kOptions)], executor);
  CARINA_CHECK(result.status != CompileStatus::kInternalError, "{}", result.message);
  // A file that was compiled before passes through as it is.
  if (result.status != CompileStatus::kOk || result.artifact == file) return;
  try {
    const verify::Artifact artifact = verify::LoadArtifact(result.artifact);
    verify::CheckArtifact(artifact);
    const Source source = onnx::IsOnnx(file) ? verify::OpenAsCompiled(file, artifact, {}) : Source(file);
    if (IsSmall(source, result.report)) RequireExact(source, artifact);
  } catch (const sim::Fault& fault) {
    if (fault.rule() != sim::Rule::kLimit) throw;
  }
}

}  // namespace
}  // namespace carina

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  carina::TryModel({data, data + size});
  return 0;
}
