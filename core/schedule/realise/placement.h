#pragma once

// The first half of realising a path: an offset for every map, and for every layer its stripes, slices and tiling.

#include <optional>
#include <vector>

#include "core/schedule/result/constants.h"
#include "core/schedule/result/schedule.h"
#include "core/schedule/search/path.h"

namespace carina {

// What all the schedules of one program are made with.
struct Workshop {
  const Usage& usage;
  const Tiler& tiler;
  const Machine& machine;
  ConstantEncoder& encoder;
  int64_t tensor_alignment;  // Of the tensors that the CPU sees.
};

struct LayerPlan {
  Tiler::Request request;  // The usual kernel: the rows of a stripe, the depth of a slice, and where its data lies.
  Tiling tiling;           // For that kernel. All the layer's kernels share its order of weights.
  // In a cascade that fetches the layer's weights, the offset of SRAM that is kept clear of maps for them.
  std::optional<int64_t> room_offset;
};

// Weights that stay in SRAM from the first of some steps to the last.
struct ResidentRoom {
  std::vector<int64_t> steps;
  bool holds_scales = false;  // They do if all the steps have the same ones.
  Range bytes;
};

struct Placement {
  std::vector<Storage> storage;  // By buffer.
  std::vector<Group> groups;
  std::vector<LayerPlan> plans;  // By step.
  std::vector<ResidentRoom> residents;
  int64_t arena_bytes = 0, fast_bytes = 0;
  int64_t sram_limit = 0;  // Constants may be brought to wherever SRAM is free below this.
};

// Places all but the slices of whole layers. The result's `sram_limit` is `sram_bytes`, or more if the allocator
// leaves gaps.
Placement PlaceMaps(const Workshop& workshop, const Path& path, int64_t sram_bytes);

// Plans the layers that run whole, in slices whose weights fit the gaps between the maps.
void PlanSlices(const Workshop& workshop, const Path& path, Placement& placement);

// A request for a layer's kernels, with the maps that the placement has put into the far memory.
Tiler::Request RequestFor(const Workshop& workshop, const Placement& placement, int64_t step, int64_t rows,
                          bool weights_in_sram);

}  // namespace carina
