#include "core/check/verify/edge_match.h"

#include <algorithm>
#include <set>

#include "core/base/error.h"

namespace carina::verify {
namespace {

EdgeMatch::Side MatchEdge(const Source& source, const Artifact& artifact, std::span<const int> Interface::* side,
                          std::string_view kind, EdgeLayout layout) {
  const Interface ours = source.module().entry(), theirs = artifact.model.subgraphs[0];
  if ((ours.*side).size() != (theirs.*side).size()) {
    throw InputError("the model has {} {}s and the compiled file {}, so it is not compiled from this model",
                     (ours.*side).size(), kind, (theirs.*side).size());
  }
  EdgeMatch::Side edge;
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
    const bool is_nchw = std::ranges::count(source.module().nchw_edges, tensor.name) > 0;
    const EdgeLayout moved = is_nchw ? EdgeLayout::kNhwc : EdgeLayout::kNchw;
    const bool may_be_moved =
        s.size() == 4 && WithRank(is_nchw ? Shape{s[0], s[2], s[3], s[1]} : Shape{s[0], s[3], s[1], s[2]}, rank) ==
                             WithRank(other.shape, rank);
    const bool is_moved = may_be_moved && (layout == moved || WithRank(s, rank) != WithRank(other.shape, rank));
    edge.layouts.push_back(is_moved ? moved : EdgeLayout::kAsInModel);
  }
  return edge;
}

// Moves the tensors that the artifact holds in another layout into that, or out of it.
std::vector<Bytes> Convert(const EdgeMatch::Side& edge, std::vector<Bytes> tensors, bool to_artifact) {
  for (size_t k = 0; k < tensors.size(); ++k) {
    if (edge.layouts[k] == EdgeLayout::kAsInModel) continue;
    const Shape& shape = edge.types[k].shape;
    const bool is_nhwc_in_source = edge.layouts[k] == EdgeLayout::kNchw, to_nchw = is_nhwc_in_source == to_artifact;
    const int64_t depth = shape[is_nhwc_in_source ? 3 : 1], pixels = shape[1] * shape[2] * shape[3] / depth;
    const int64_t size = SizeOf(edge.types[k].element);
    const Bytes from = tensors[k];
    for (int64_t nhwc = 0; nhwc < edge.types[k].elements(); ++nhwc) {
      const int64_t pixel = nhwc / depth, nchw = (pixel / pixels * depth + nhwc % depth) * pixels + pixel % pixels;
      std::memcpy(&tensors[k][size * (to_nchw ? nchw : nhwc)], &from[size * (to_nchw ? nhwc : nchw)], size);
    }
  }
  return tensors;
}

// The option that gives the source's tensors the types of the compiled ones.
EdgeType EdgeTypeBetween(const Interface& source, const Interface& compiled, std::span<const int> Interface::* side) {
  if ((source.*side).size() != (compiled.*side).size()) return EdgeType::kAsInModel;
  std::set<ElementType> types;
  bool differs = false;
  for (size_t k = 0; k < (source.*side).size(); ++k) {
    const DeclaredTensor &ours = source.tensors[(source.*side)[k]], &theirs = compiled.tensors[(compiled.*side)[k]];
    if (ours.type != ElementType::kFloat32 && (!ours.is_quantized() || BitsOf(ours.type) > 16)) continue;
    types.insert(theirs.type);
    differs = differs || ours.type != theirs.type;
  }
  if (!differs) return EdgeType::kAsInModel;
  if (types == std::set{ElementType::kInt8}) return EdgeType::kInt8;
  if (types == std::set{ElementType::kUint8}) return EdgeType::kUint8;
  if (types == std::set{ElementType::kInt16}) return EdgeType::kInt16;
  return types == std::set{ElementType::kFloat32} ? EdgeType::kFloat32 : EdgeType::kQuantised;
}

std::vector<std::string> OutputNamesOf(const Interface& edges) {
  std::vector<std::string> names;
  for (const int output : edges.outputs) names.push_back(edges.tensors[output].name);
  return names;
}

// Without `outputs`, it ends where the compiled file does, if the model has tensors of those names. Those then become
// `outputs`. What lies beyond them need not be compilable.
Source OpenUpTo(ByteView model, const Artifact& artifact, std::vector<std::string>& outputs) {
  const auto open = [&](const std::vector<std::string>& names) { return Source(model, {.edges = {.outputs = names}}); };
  if (!outputs.empty() || artifact.format != ArtifactFormat::kTflite) return open(outputs);
  const std::vector<std::string> compiled = OutputNamesOf(artifact.model.subgraphs[0]);
  for (const std::vector<std::string>& names : {std::vector<std::string>(), compiled}) {
    try {
      Source source = open(names);
      if (OutputNamesOf(source.module().entry()) != compiled) continue;
      outputs = names;
      return source;
    } catch (const InputError&) {
      continue;  // If it is the model's own fault, it comes again below.
    }
  }
  return open({});
}

}  // namespace

Source OpenAsCompiled(ByteView model, const Artifact& artifact, Edges given) {
  const Source source = OpenUpTo(model, artifact, given.outputs);
  if (std::ranges::any_of(source.module().entry().operators, &Module::Operator::is_compiled))
    throw InputError("it is already compiled; name the source model first, then the compiled file");
  if (artifact.format == ArtifactFormat::kTflite) {
    const Interface compiled = artifact.model.subgraphs[0];
    if (given.input_type == EdgeType::kAsInModel)
      given.input_type = EdgeTypeBetween(source.module().entry(), compiled, &Interface::inputs);
    if (given.output_type == EdgeType::kAsInModel)
      given.output_type = EdgeTypeBetween(source.module().entry(), compiled, &Interface::outputs);
  }
  if (given == Edges{.outputs = given.outputs} && !source.module().is_translated) return source;
  OpenOptions options{.edges = given};
  const tflite::Subgraph& entry = artifact.model.subgraphs[0];
  for (const tflite::Operator& op : entry.operators) {
    // An operator of floats has nothing to round twice.
    const auto is_integer = [&](int tensor) {
      return tensor < 0 || entry.tensors[tensor].type != ElementType::kFloat32;
    };
    if (!op.outputs.empty() && std::ranges::all_of(op.inputs, is_integer))
      options.on_cpu.emplace(op.type, entry.tensors[op.outputs[0]].name);
  }
  return Source(model, options);
}

EdgeMatch::EdgeMatch(const Source& source, const Artifact& artifact, EdgeLayouts layouts)
    : inputs_(MatchEdge(source, artifact, &Interface::inputs, "input", layouts.input)),
      outputs_(MatchEdge(source, artifact, &Interface::outputs, "output", layouts.output)) {}

std::vector<Bytes> EdgeMatch::CompiledInputs(std::vector<Bytes> inputs) const {
  return Convert(inputs_, std::move(inputs), true);
}

std::vector<Bytes> EdgeMatch::SourceOutputs(std::vector<Bytes> outputs) const {
  return Convert(outputs_, std::move(outputs), false);
}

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

}  // namespace carina::verify
