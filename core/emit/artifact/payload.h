#pragma once

// The envelope in which the NPU's driver receives a command stream.

#include <cstdint>
#include <span>

#include "core/emit/artifact/compiled_model.h"

namespace carina {

// Throws InputError if the stream exceeds the driver's limit of 16 MiB.
Bytes WritePayload(const CompiledModel& model, const CompiledSubgraph& subgraph, std::span<const uint32_t> words);

// The accelerator that a payload was compiled for. Null if it is damaged, or names none that we know.
const Accelerator* AcceleratorOfPayload(ByteView payload);

}  // namespace carina
