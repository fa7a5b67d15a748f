#include <set>

#include "core/base/error.h"
#include "core/check/verify/compare.h"
#include "core/check/verify/culprit.h"
#include "core/check/verify/runtime.h"
#include "core/check/verify/verifier.h"
#include "core/check/verify/weight_audit.h"

namespace carina::verify {
namespace {

// The source's inputs or outputs beside the artifact's.
struct Edge {
  std::vector<TensorType> types;  // The source's.
  std::vector<bool> is_nchw;      // In the artifact.
};

Edge MatchEdge(const Source& source, const Artifact& artifact, std::span<const int> Interface::* side,
               std::string_view kind, EdgeLayout layout) {
  const Interface ours = source.module().entry(), theirs = artifact.model.subgraphs[0];
  if ((ours.*side).size() != (theirs.*side).size()) {
    throw InputError("the model has {} {}s and the compiled file {}, so it is not compiled from this model",
                     (ours.*side).size(), kind, (theirs.*side).size());
  }
  Edge edge;
  for (size_t k = 0; k < (ours.*side).size(); ++k) {
    const DeclaredTensor &tensor = ours.tensors[(ours.*side)[k]], &compiled = theirs.tensors[(theirs.*side)[k]];
    const TensorType type = edge.types.emplace_back(GraphTypeOf(tensor)), other = GraphTypeOf(compiled);
    if (type.size_bytes() != other.size_bytes()) {
      throw InputError("{} {} is {} in the model and {} in the compiled file, which is not compiled from this model",
                       kind, k, ToString(type), ToString(other));
    }
    // TOSA has no scales, and the raw format's are not read.
    if (source.has_cpu() && artifact.source &&
        (tensor.type != compiled.type || tensor.scale() != compiled.scale() ||
         tensor.zero_point() != compiled.zero_point())) {
      throw InputError("{} {} has another type, scale or zero point in the compiled file than in the model", kind, k);
    }
    const Shape& s = type.shape;
    const size_t rank = std::max(s.size(), other.shape.size());
    const bool is_moved = s.size() == 4 && WithRank({s[0], s[3], s[1], s[2]}, rank) == WithRank(other.shape, rank);
    edge.is_nchw.push_back(is_moved &&
                           (layout == EdgeLayout::kNchw || WithRank(s, rank) != WithRank(other.shape, rank)));
  }
  return edge;
}

// Moves the tensors that the artifact holds as NCHW into that layout, or out of it.
std::vector<Bytes> Convert(const Edge& edge, std::vector<Bytes> tensors, bool to_nchw) {
  for (size_t k = 0; k < tensors.size(); ++k) {
    if (!edge.is_nchw[k]) continue;
    const Shape& shape = edge.types[k].shape;
    const int64_t pixels = shape[1] * shape[2], depth = shape[3], size = SizeOf(edge.types[k].element);
    const Bytes from = tensors[k];
    for (int64_t nhwc = 0; nhwc < edge.types[k].elements(); ++nhwc) {
      const int64_t pixel = nhwc / depth, nchw = (pixel / pixels * depth + nhwc % depth) * pixels + pixel % pixels;
      std::memcpy(&tensors[k][size * (to_nchw ? nchw : nhwc)], &from[size * (to_nchw ? nhwc : nchw)], size);
    }
  }
  return tensors;
}

// A raw file does not say plainly what its variables start with, so they take the zero points of the source's.
Artifact WithInitialState(const Source& source, Artifact artifact) {
  if (artifact.format != ArtifactFormat::kRaw) return artifact;
  for (DeclaredTensor& variable : artifact.model.subgraphs[0].tensors) {
    std::set<int64_t> zero_points;
    for (const DeclaredTensor& tensor : source.module().entry().tensors) {
      if (!variable.is_variable || !tensor.is_variable || tensor.type != variable.type) continue;
      if (tensor.elements() == variable.elements()) zero_points.insert(tensor.zero_point());
    }
    if (zero_points.size() > 1)
      throw InputError("the raw format does not tell the model's variables apart; verify a .tflite file");
    if (!zero_points.empty()) variable.quantization = {{1}, {*zero_points.begin()}};
  }
  return artifact;
}

}  // namespace

std::optional<std::string> FindMismatch(const Source& source, const Artifact& artifact,
                                        std::span<const Inference> inferences, EdgeLayouts layouts) {
  const Edge inputs = MatchEdge(source, artifact, &Interface::inputs, "input", layouts.input);
  const Edge outputs = MatchEdge(source, artifact, &Interface::outputs, "output", layouts.output);
  const auto name_of = [&](int op) {
    const OperatorNote note = source.Describe(0, op);
    return fmt::format("operator {} {} '{}'", note.index, note.type, note.name);
  };
  WeightAudit audit(source.Import(0).graph);
  const Artifact initialised = WithInitialState(source, artifact);
  Runtime runtime(initialised);
  if (runtime.simulator() != nullptr) {
    runtime.simulator()->Observe([&](const sim::Operation& op, std::span<const int16_t> weights,
                                     std::span<const int64_t>) { audit.Check(op.weight_shape, weights); });
  }
  for (const Inference& inference : inferences) {
    const std::vector<Bytes> compiled_inputs = Convert(inputs, inference.inputs, true);
    const auto difference = FirstDifference(source.module().entry(), inference.outputs,
                                            Convert(outputs, runtime.Invoke(compiled_inputs), false));
    if (!difference) continue;
    const std::optional<int> culprit =
        audit.damaged() ? audit.damaged() : FindCulprit(source, inference.inputs, runtime, compiled_inputs);
    if (!culprit) return difference;
    return fmt::format("{}. The difference seems to start at {}", *difference, name_of(*culprit));
  }
  if (audit.damaged())
    return fmt::format("the outputs agree on these inputs, but a few weights of {} have changed",
                       name_of(*audit.damaged()));
  return std::nullopt;
}

}  // namespace carina::verify
