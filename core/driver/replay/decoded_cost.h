#pragma once

// Prices what the simulator's decoder reads from a stream, by restating it as the commands that the cycle model takes.

#include <span>

#include "core/check/sim/operation.h"
#include "core/hardware/timing/cost.h"

namespace carina {

// Of one operation, or of all the members of a U85's chain.
Cost CostOfChain(std::span<const sim::Operation> members, const Machine& machine);

Cost CostOfTransfer(const sim::Transfer& transfer, const Machine& machine);

}  // namespace carina
