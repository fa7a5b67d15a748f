#pragma once

// The rules that one operation or transfer keeps by itself. Each function throws sim::Fault.

#include <cstdint>

#include "core/check/sim/operation.h"
#include "core/hardware/target/accelerator.h"

namespace carina::rules {

// The rules kernel, precision and alignment.
void CheckOperation(const sim::Operation& op, const Accelerator& accelerator);

// The rules dma and alignment.
void CheckTransfer(const sim::Transfer& transfer, const Accelerator& accelerator);

// The rules block, shram and buffers. A later member of a chain takes its block from the first, and is not checked.
void CheckBlock(const sim::Operation& op, const Accelerator& accelerator);

// The input channels that one job of a CONV or REDUCE_SUM reads.
int64_t SliceDepth(const sim::Operation& op, const Accelerator& accelerator);

}  // namespace carina::rules
