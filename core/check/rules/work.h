#pragma once

// The entries of the NPU's two queues, and the bytes that they touch.

#include <cstdint>
#include <vector>

#include "core/check/rules/footprint.h"
#include "core/check/sim/operation.h"
#include "core/hardware/target/accelerator.h"

namespace carina::rules {

struct Access {
  uint32_t word = 0;  // Where it was issued.
  Footprint reads, writes;

  // The first bytes that one writes and the other touches.
  std::optional<sim::Extent> Conflict(const Access& other) const;
};

// One operation, or the members of a chain so far.
struct Task : Access {
  std::vector<sim::Operation> members;
  Footprint coefficients;  // Its weights and scales, which are among its reads.
};

// What an operation touches by itself. Throws sim::Fault if elements of its OFM share an address.
Task TaskOf(const sim::Operation& op, uint32_t word, const Accelerator& accelerator);

// An indexed side may touch any row. Throws sim::Fault if the transfer overwrites its own source.
Access AccessOf(const sim::Transfer& transfer, uint32_t word, const Accelerator& accelerator);

// Throws sim::Fault if a finished task's OFM lies on what it reads, other than element for element.
void CheckSelfOverlap(const Task& task);

// Throws sim::Fault if `next` would start while `previous`, which is in flight, has yet to write what it touches.
void CheckBlockdep(const Task& previous, const Task& next, const Accelerator& accelerator);

}  // namespace carina::rules
