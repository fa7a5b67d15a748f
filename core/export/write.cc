#include "core/export/write.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/export/artifacts.h"
#include "core/export/payload.h"

namespace carina {

tflite::Tensor CompiledTensor(const tflite::Subgraph& source, const CompiledSubgraph& compiled, int tensor) {
  tflite::Tensor result = source.tensors.at(tensor);
  if (const auto folded = compiled.folded_tensors.find(tensor);
      folded != compiled.folded_tensors.end() && !result.is_constant()) {
    result.data = folded->second;
  }
  if (std::ranges::count(compiled.nchw_tensors, tensor) != 0) {
    for (std::vector<int64_t>* shape : {&result.shape, &result.shape_signature}) {
      if (shape->size() == 4) std::rotate(shape->begin() + 1, shape->begin() + 3, shape->end());
    }
    if (int& axis = result.quantization.axis; result.quantization.scales.size() > 1 && axis > 0) axis = axis % 3 + 1;
  }
  return result;
}

Bytes WriteArtifact(const Source& source, const CompiledModel& model, ArtifactFormat format) {
  tflite::Model shown = source.model();
  // Without a CPU, the other subgraphs are part of the entry's stream.
  if (!source.has_cpu()) shown.subgraphs.resize(1);
  CARINA_CHECK(model.subgraphs.size() == shown.subgraphs.size(), "not every subgraph has been compiled");
  return format == ArtifactFormat::kRaw ? WriteRawArtifact(shown, model) : WriteTfliteArtifact(shown, model);
}

std::optional<Bytes> PassThroughCompiled(const Source& source, const Accelerator& accelerator, ArtifactFormat format) {
  bool is_compiled = false;
  for (const tflite::Subgraph& subgraph : source.model().subgraphs) {
    for (const tflite::Operator& op : subgraph.operators) {
      if (!op.runs_on_npu()) continue;
      is_compiled = true;
      const bool has_payload = !op.inputs.empty() && op.inputs[0] != tflite::kOmitted;
      const Accelerator* built_for = has_payload ? AcceleratorOfPayload(subgraph.tensors[op.inputs[0]].data) : nullptr;
      if (built_for != &accelerator) {
        throw InputError(
            "the model is already compiled for {}, and cannot run on {}; compile the model that it came from",
            built_for != nullptr ? built_for->name : "an unknown accelerator", accelerator.name);
      }
    }
  }
  if (!is_compiled) return std::nullopt;
  if (format == ArtifactFormat::kRaw) {
    throw InputError("the model is already compiled, and cannot become an .npz; compile the model that it came from");
  }
  return Bytes(source.file().begin(), source.file().end());
}

}  // namespace carina
