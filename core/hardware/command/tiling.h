#pragma once

// Which blocks fit the NPU's internal buffers, and how the hardware walks through them.

#include <cstdint>
#include <vector>

#include "core/hardware/command/command.h"
#include "core/hardware/target/accelerator.h"

namespace carina {

// The input channels that one job of a convolution or a depth sum takes.
int64_t SliceDepth(const Kernel& kernel, const Accelerator& accelerator);

// The number of blocks along each axis.
Hwc GridOf(const Kernel& kernel);

// Whether a stage looks its result up in table memory, and in how many bytes.
int64_t TableBytes(const npu::Stage& stage, const Accelerator& accelerator);

// The micro-blocks that the kernel may use with its tiling's traversal.
std::vector<Hwc> MicroBlocksFor(const Kernel& kernel, const Accelerator& accelerator);

// A block is a multiple of `step` and at most `max` on each axis. Its depth may also be `whole_depth`, which covers
// the kernel's.
struct BlockLimits {
  Hwc step, max;
  int64_t whole_depth = 0;
};
BlockLimits BlockLimitsOf(const Kernel& kernel, const Accelerator& accelerator);

// Whether the block fits the buffers. If it does not, no larger one does.
bool Fits(const Kernel& kernel, const Accelerator& accelerator);

// U55, U65: the division of SHRAM, as bank numbers.
struct ShramLayout {
  int64_t input_end = 0, second_input_start = 0, accumulator_start = 0;
  bool fits = false;
};
ShramLayout ShramLayoutOf(const Kernel& kernel, const Accelerator& accelerator);

// U85: the bytes of the input buffer that one job takes.
int64_t JobInputBytes(const Kernel& kernel, const Accelerator& accelerator);

// All that the coding of the kernel's weights depends on.
WeightLayout WeightLayoutOf(const Kernel& kernel);
Filter FilterOf(const npu::Weights& weights);

}  // namespace carina
