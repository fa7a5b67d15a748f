#pragma once

#include <span>
#include <vector>

#include "core/schedule/realise/placement.h"

namespace carina {

// Constants that some kernels want in SRAM, and that are placed as one. Kernels are indices into a run's commands.
struct Need {
  using Sources = boost::container::static_vector<Range, 2>;  // In region 0.
  Sources sources;
  boost::container::small_vector<int64_t, 1> users;
  std::optional<int64_t> room_offset;  // A place that has been set aside for it.

  Range use() const { return {users.front(), users.back() + 1}; }
  int64_t bytes() const { return sources[0].size() + (sources.size() > 1 ? sources[1].size() : 0); }
};

// The scales and the weights that a kernel still reads from region 0, in that order.
Need::Sources CoefficientsOf(const Kernel& kernel);

// Makes a kernel read the sources from consecutive bytes that begin at an offset in SRAM.
void Redirect(Kernel& kernel, const Need::Sources& sources, Region sram, int64_t offset);

// The needs of the commands of one group, in the order of their first use.
std::vector<Need> FindNeeds(std::span<const Command> commands, Range group, std::span<const LayerPlan> plans,
                            const Workshop& workshop);

}  // namespace carina
