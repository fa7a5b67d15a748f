#pragma once

// Constants that are brought on chip ahead of their use. Times here are indices into the unrolled commands.

#include <vector>

#include "core/emit/codegen/constants.h"
#include "core/hardware/assemble/stream.h"

namespace carina {

struct Prefetch {
  Dma dma;
  int64_t release = 0;  // The commands before this one may still use the destination.
  Range use;
};

// Gives each table a place in table memory, in the order of use, evicting the least recently used.
std::vector<Prefetch> LoadTables(std::vector<Command>& commands, const PlacedConstants& constants,
                                 const Accelerator& accelerator);

// Gives buffered weights, and constant inputs that gain by it, the place in SRAM that comes free soonest, and points
// the kernels there. What finds no room is read from where it is. The loads are in the order of use. `residents` are
// the buffers that are in SRAM at some time during the commands.
std::vector<Prefetch> LoadIntoSram(std::vector<Command>& commands, const npu::Program& program,
                                   const Schedule& schedule, std::span<const size_t> residents, const Machine& machine);

// Merges the loads into the commands, each as early as it can go without holding up a kernel, and joins adjacent ones
// where none then arrives late. The commands must have their costs.
void Interleave(std::vector<Command>& commands, std::vector<Prefetch> table_loads, std::vector<Prefetch> sram_loads,
                const Machine& machine);

}  // namespace carina
