#pragma once

#include <filesystem>

#include "core/schedule/memory/allocator.h"

namespace carina::test {

// The buffers of a made-up network: feature maps that change size from stage to stage, with residual, branching and
// long skip connections, and weights that arrive early. With `overlaps`, a layer's output may overlap an input that
// has no later reader, from below and from above in turn.
AllocationProblem NetworkProblem(unsigned seed, int layers, bool overlaps);

// Rows of "id,lower,upper,size" under a header. Sizes are multiplied by 16.
AllocationProblem ReadProblem(const std::filesystem::path& path);

}  // namespace carina::test
