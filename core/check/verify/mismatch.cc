#include "core/base/error.h"
#include "core/check/verify/compare.h"
#include "core/check/verify/culprit.h"
#include "core/check/verify/runtime.h"
#include "core/check/verify/verifier.h"
#include "core/check/verify/weight_audit.h"

namespace carina::verify {

std::optional<std::string> FindMismatch(const Source& source, const Artifact& artifact,
                                        std::span<const Inference> inferences, EdgeLayouts layouts) {
  const EdgeMatch match(source, artifact, layouts);
  WeightAudit audit(source.Import(0).graph);
  const Artifact initialised = WithInitialState(source, artifact);
  Runtime runtime(initialised);
  if (runtime.simulator() != nullptr) {
    runtime.simulator()->Observe([&](const sim::Operation& op, std::span<const int16_t> weights,
                                     std::span<const int64_t>) { audit.Check(op.weight_shape, weights); });
  }
  std::vector<SkippedCall> skipped;
  runtime.set_stand_in([&](int subgraph, int op, std::span<const Tensor> operands) {
    return RepeatCall(source, skipped, initialised.source->function(subgraph), op, operands);
  });
  for (const Inference& inference : inferences) {
    const std::vector<Bytes> compiled_inputs = match.CompiledInputs(inference.inputs);
    skipped = inference.skipped;
    std::optional<std::string> difference;
    try {
      difference = FirstDifference(source.module().entry(), inference.outputs,
                                   match.SourceOutputs(runtime.Invoke(compiled_inputs)));
    } catch (const OperandsDiffer& error) {
      return error.what();
    }
    if (!difference) continue;
    std::optional<int> culprit = audit.damaged();
    if (!culprit && inference.skipped.empty())
      culprit = FindCulprit(source, inference.inputs, runtime, compiled_inputs);
    if (!culprit) return difference;
    return fmt::format("{}. The difference seems to start at {}", *difference, OperatorText(source, 0, *culprit));
  }
  if (audit.damaged())
    return fmt::format("the outputs agree on these inputs, but a few weights of {} have changed",
                       OperatorText(source, 0, *audit.damaged()));
  return std::nullopt;
}

}  // namespace carina::verify
