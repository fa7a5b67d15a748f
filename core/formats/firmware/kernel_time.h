#pragma once

// How long TFLite Micro's kernels take on a board's core. docs/cpu-time.md gives the method and its errors.

#include <optional>
#include <vector>

#include "core/formats/tflite/model.h"
#include "core/hardware/target/cpu.h"

namespace carina {

struct CpuTime {
  // For each subgraph, the seconds of each of its CPU operators in turn. Nothing where there is no basis for a figure.
  std::vector<std::vector<std::optional<double>>> operators;
  // Of one inference, which is the entry's operators. How often another subgraph runs is not known, so an operator
  // that calls one is untimed.
  double seconds = 0;
  int untimed_operators = 0;
};

CpuTime CpuTimeOf(const tflite::Model& model, const Cpu& cpu);

}  // namespace carina
