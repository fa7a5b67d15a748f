#pragma once

#include <vector>

#include "core/emit/codegen/loads.h"
#include "core/schedule/tiler.h"

namespace carina {

// Consecutive steps on the NPU, as one command stream.
struct Run {
  Range steps;
  std::vector<Command> commands;
  Stream stream;
  // Where weights lie in SRAM, and for which steps.
  struct WeightBuffer {
    Range bytes, steps;
  };
  std::vector<WeightBuffer> weight_buffers;
};

// Throws InputError if a stream would be longer than the driver takes.
std::vector<Run> GenerateRuns(const npu::Program& program, const Schedule& schedule, const PlacedConstants& constants,
                              const Tiler& tiler, const Machine& machine);

}  // namespace carina
