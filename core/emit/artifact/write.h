#pragma once

#include <optional>

#include "core/base/bytes.h"
#include "core/emit/artifact/compiled_model.h"
#include "core/frontend/module/module.h"

namespace carina {

// The file of a compiled model; the same arguments give the same bytes. Throws InputError if the model
// does not fit the format: the raw one holds one NPU run and nothing else.
Bytes WriteArtifact(const Module& source, const CompiledModel& model, ArtifactFormat format);

// Nothing unless the source has `ethos-u` operators. Their addresses agree only with the plan that they came with, so
// the artifact is then the file as it is. Throws InputError if it is for another accelerator, or the format is raw.
std::optional<Bytes> PassThroughCompiled(ByteView file, const Module& source, const Accelerator& accelerator,
                                         ArtifactFormat format);

}  // namespace carina
