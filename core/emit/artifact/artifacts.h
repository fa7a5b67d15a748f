#pragma once

// The formats behind WriteArtifact().

#include "core/emit/artifact/compiled_model.h"
#include "core/frontend/module/module.h"

namespace carina {

Bytes WriteTfliteArtifact(const Module& source, const CompiledModel& model);
Bytes WriteRawArtifact(const Module& source, const CompiledModel& model);

// A tensor as the application sees it.
DeclaredTensor CompiledTensor(const Module::Function& source, const CompiledSubgraph& compiled, int tensor);

}  // namespace carina
