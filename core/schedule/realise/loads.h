#pragma once

// Constants that are brought on chip ahead of their use. Times here are indices into the unrolled commands of one run.

#include <span>
#include <vector>

#include "core/schedule/realise/free_sram.h"

namespace carina {

struct Prefetch {
  Dma dma;
  int64_t release = 0;  // The commands before this one may still use the destination.
  Range use;
};

// Gives each table a place in table memory, in the order of use, evicting the least recently used.
std::vector<Prefetch> LoadTables(std::vector<Command>& commands, std::span<const LayerConstants> constants,
                                 const Accelerator& accelerator);

// What LoadIntoSram needs to know of the run's place in the whole.
struct RunContext {
  std::span<const Group> groups;
  std::span<const Rectangle> maps;  // That are in SRAM during the run, as MapsInSram() gives them.
  std::span<const ResidentRoom* const> residents;
};

// Gives the weights that the plans fetch, and constant inputs that gain by it, the place in SRAM that comes free
// soonest, and points the kernels there. A kernel reads from region 0 what would arrive too late, or has no place.
// The loads are in the order of use.
std::vector<Prefetch> LoadIntoSram(std::vector<Command>& commands, const Workshop& workshop, const Placement& placement,
                                   const RunContext& run);

// Merges the loads into the commands, each as early as it can go without holding up a kernel, and joins adjacent ones
// where none then arrives late. The commands must have their costs.
void Interleave(std::vector<Command>& commands, const std::vector<Prefetch>& table_loads,
                const std::vector<Prefetch>& sram_loads, const Machine& machine);

// The typical number of words that set up a DMA. The real one is known only when the order of the commands is.
inline constexpr int64_t kDmaWords = 8;

// A load is cut into pieces to fill early what is free early, or to let a more urgent one pass. But a piece smaller
// than this would cost more in commands and latency than it gains.
int64_t LeastPieceBytes(const Machine& machine);

}  // namespace carina
