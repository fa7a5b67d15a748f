#pragma once

#include <optional>
#include <span>

#include "core/check/verify/runtime.h"
#include "core/frontend/source.h"

namespace carina::verify {

// The operator of the source's first subgraph at which a wrong result seems to start. A command stream names no layers,
// so this is the first whose result an NPU operation reproduces mostly, but not wholly. It resets `runtime`.
std::optional<int> FindCulprit(const Source& source, std::span<const Bytes> source_inputs, Runtime& runtime,
                               std::span<const Bytes> compiled_inputs);

}  // namespace carina::verify
