#pragma once

// The memory that a finished file takes on a device. Reports, headers and limits all get their figures here.

#include <cstdint>

#include "core/formats/tflite/model.h"
#include "core/hardware/target/target.h"

namespace carina {

// The size of the array in which TFLite Micro loads and runs the model, on a 32-bit target with the reference kernels:
// tensors, the kernels' buffers, variables, and the runtime's own structures. It is a little more than the least that
// works. Operators for which TFLite Micro has no kernel add only their tensors.
int64_t RuntimeArenaBytes(const tflite::Model& model);

// The entries of the table of resource variables, which the firmware makes in that arena. 0 if it needs no table.
int ResourceVariableCount(const tflite::Model& model);

// The three things that a memory mode puts into memories.
struct Footprint {
  int64_t arena_bytes = 0;
  int64_t fast_scratch_bytes = 0;
  int64_t model_bytes = 0;

  // Everything that lies in SRAM.
  int64_t SramBytes(MemoryMode mode) const {
    if (mode == MemoryMode::kDedicatedSram) return fast_scratch_bytes;
    return arena_bytes + (mode == MemoryMode::kSramOnly ? model_bytes : 0);
  }
};

// Under TFLite Micro. `model` was read from a file of `file_bytes`.
Footprint FootprintOf(const tflite::Model& model, int64_t file_bytes);

}  // namespace carina
