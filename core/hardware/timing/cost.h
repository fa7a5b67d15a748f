#pragma once

// What one command costs on its own. The same functions price candidates, the final stream and the report.

#include <array>

#include "core/hardware/command/command.h"
#include "core/hardware/timing/machine.h"

namespace carina {

struct PortBytes {
  double feature_maps_read = 0, feature_maps_written = 0, weights_read = 0;
};

struct Cost {
  double body = 0;               // For which it holds its engine, when nothing else runs.
  std::array<double, 2> load{};  // For which it keeps each port busy.
  double fill = 0;               // From the first request until the body can start.
  double drain = 0;              // From the end of the body until the last byte is in memory.
  double tail = 0;               // The part of the drain in which the output unit still works.
  // Each unit alone. The body is a soft maximum of them.
  double mac = 0, output = 0, memory = 0;
  double weights = 0;  // The part of `memory` that weights and scales alone would take.
  double block_period = 0, job_period = 0;
  bool uses_macs = false;
  std::array<PortBytes, 2> bytes{};

  double alone() const { return fill + body + drain; }
};

// Of a kernel, addresses do not matter: only regions, layouts, strides and lengths.
Cost CostOf(const Kernel& kernel, const Machine& machine);
Cost CostOf(const Dma& dma, const Machine& machine);

}  // namespace carina
