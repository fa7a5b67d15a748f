#pragma once

#include "core/schedule/memory/allocator.h"

namespace carina::memory {

// Places each buffer at its birth, in the smallest gap that holds it, as a heap would. It makes no use of allowed
// overlaps, but takes n log n time however many buffers are live at once.
Allocation AllocateInOneSweep(const AllocationProblem& problem);

}  // namespace carina::memory
