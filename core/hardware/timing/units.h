#pragma once

// The cycles that the NPU's two computing units need for a kernel, each on its own.

#include "core/hardware/command/command.h"

namespace carina {

// With the array's waits for the weight decoder. 0 for a kernel that bypasses it.
double MacCycles(const Kernel& kernel, const Accelerator& accelerator);

// Of all the stages of a chain.
double OutputCycles(const Kernel& kernel, const Accelerator& accelerator);

}  // namespace carina
