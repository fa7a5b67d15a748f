#pragma once

// The formats behind WriteArtifact().

#include "core/emit/artifact/compiled_model.h"
#include "core/formats/tflite/model.h"

namespace carina {

Bytes WriteTfliteArtifact(const tflite::Model& source, const CompiledModel& model);
Bytes WriteRawArtifact(const tflite::Model& source, const CompiledModel& model);

// A tensor as the application sees it.
tflite::Tensor CompiledTensor(const tflite::Subgraph& source, const CompiledSubgraph& compiled, int tensor);

}  // namespace carina
