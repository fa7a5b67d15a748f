#pragma once

// From commands to register writes. Each function sets what its command uses, and leaves the word that starts the
// command to the caller, who puts the waits before it.

#include <cstdint>

#include "core/hardware/assemble/word_writer.h"

namespace carina {

struct StartWord {
  isa::Code code;
  int64_t parameter = 0;
};

StartWord WriteU55Kernel(WordWriter& writer, const Kernel& kernel);

// One stage of a kernel. A chain takes a call and a start word for each, then ForgetChainRegisters.
StartWord WriteU85Stage(WordWriter& writer, const Kernel& kernel, size_t stage);
void ForgetChainRegisters(WordWriter& writer);

StartWord WriteDma(WordWriter& writer, const Dma& dma);

// What both families set alike.
void WriteShapeAndBlock(WordWriter& writer, const Kernel& kernel);
void WriteWindow(WordWriter& writer, const Kernel& kernel);
void WriteWeightsAndScales(WordWriter& writer, const Kernel& kernel);
void WriteClamp(WordWriter& writer, const npu::Stage& stage);
uint32_t PrecisionOf(DataType type, bool bricks, isa::Field width);
uint32_t BroadcastOf(const Hwc& input, const Hwc& result);
isa::ElementwiseMode ElementwiseModeOf(npu::Function function);
bool IsPadded(const Kernel& kernel);

}  // namespace carina
