#pragma once

// A port is a buffer that holds a tensor for the CPU or the application. A run is a stretch of steps on the NPU with no
// CPU operator among them; it becomes one command stream.

#include "core/layers/program/program.h"

namespace carina {

// With dedicated SRAM the ports lie in the far memory, which a DMA crosses in long bursts and a layer in short ones.
// This gives each run a copy of each port that it uses, which a transfer fills or empties. It decides nothing: where
// the scheduler leaves such a copy in the far memory, it is the port itself and the transfer is dropped.
// Returns the number of copies.
int OfferStaging(npu::Program& program, int dma_alignment);

// Takes the ports out of the arena. Each run's inputs are packed from offset 0 of one region, and its outputs from
// offset 0 of another. A tensor can have only one offset, so one that several runs use gets a copy in the arena.
//
// With `has_cpu`, ports that no run uses are left to the runtime. Without it there is one run, whose regions hold all
// the inputs and outputs of the program; an input that is also an output is then copied across.
void SeparateIoRegions(npu::Program& program, bool has_cpu, int dma_alignment);

}  // namespace carina
