#include "core/emit/artifact/write.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/emit/artifact/artifacts.h"
#include "core/emit/artifact/payload.h"

namespace carina {

DeclaredTensor CompiledTensor(const Module::Function& source, const CompiledSubgraph& compiled, int tensor) {
  DeclaredTensor result = source.tensors.at(tensor);
  const bool is_nchw = std::ranges::count(compiled.nchw_tensors, tensor) != 0;
  const auto folded = compiled.folded_tensors.find(tensor);
  if (is_nchw && result.is_constant()) {
    const auto reads_it = [&](const auto& step) {
      const auto* kept = std::get_if<KeptOperator>(&step);
      return kept != nullptr && std::ranges::count(source.operators[kept->index].inputs, tensor) != 0;
    };
    if (folded == compiled.folded_tensors.end() || result.is_sparse() || BitsOf(result.type) < 8 ||
        std::ranges::any_of(compiled.steps, reads_it)) {
      throw InputError(
          "the constant output '{}' cannot be NCHW, since it is packed, too large, or read by the CPU as NHWC",
          result.name);
    }
  }
  if (folded != compiled.folded_tensors.end() && (is_nchw || !result.is_constant())) result.data = folded->second;
  if (is_nchw) {
    for (std::vector<int64_t>* shape : {&result.shape, &result.shape_signature}) {
      if (shape->size() == 4) std::rotate(shape->begin() + 1, shape->begin() + 3, shape->end());
    }
    if (int& axis = result.quantization.axis; result.quantization.scales.size() > 1 && axis > 0) axis = axis % 3 + 1;
  }
  return result;
}

Bytes WriteArtifact(const Module& source, const CompiledModel& model, ArtifactFormat format) {
  // Without a CPU, the other functions are part of the entry's stream.
  CARINA_CHECK(model.subgraphs.size() == (source.has_cpu ? source.functions.size() : 1),
               "not every function has been compiled");
  return format == ArtifactFormat::kRaw ? WriteRawArtifact(source, model) : WriteTfliteArtifact(source, model);
}

std::optional<Bytes> PassThroughCompiled(ByteView file, const Module& source, const Accelerator& accelerator,
                                         ArtifactFormat format) {
  bool is_compiled = false;
  for (const Module::Function& function : source.functions) {
    for (const Module::Operator& op : function.operators) {
      if (!op.is_compiled()) continue;
      is_compiled = true;
      const bool has_payload = !op.inputs.empty() && op.inputs[0] != tflite::kOmitted;
      const Accelerator* built_for = has_payload ? AcceleratorOfPayload(function.tensors[op.inputs[0]].data) : nullptr;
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
  return Bytes(file.begin(), file.end());
}

}  // namespace carina
