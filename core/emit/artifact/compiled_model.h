#pragma once

// The compiler's result before it is given a file format. Tensors and operators are indices into the module's function.

#include <cstdint>
#include <map>
#include <variant>
#include <vector>

#include "core/base/bytes.h"
#include "core/formats/formats.h"
#include "core/hardware/target/accelerator.h"

namespace carina {

// One command stream. It reaches its tensors through the scratch region, at their arena offsets less the scratch's.
struct NpuRun {
  std::vector<uint32_t> words;
  std::vector<int> inputs, outputs;  // The variables that it uses are among the inputs.
};

// An operator that stays as it came.
struct KeptOperator {
  int index = 0;
};

struct CompiledSubgraph {
  std::vector<std::variant<NpuRun, KeptOperator>> steps;
  // Any other tensor that is still in use is left to the runtime's planner. With separate I/O regions, the offsets of a
  // run's inputs and outputs are within those regions.
  std::map<int, int64_t> arena_offsets;
  // In a raw file with separate I/O regions, an input that is also an output has a second place, among the outputs.
  std::map<int, int64_t> returned_input_offsets;
  // Tensors that kept operators or the application read, and whose values were computed at compile time.
  std::map<int, Bytes> folded_tensors;
  // Rank-4 inputs and outputs that the application holds as NCHW: the file shows their shapes in that order.
  std::vector<int> nchw_tensors;
  int64_t scratch_offset = 0, scratch_bytes = 0;
  int64_t fast_scratch_bytes = 0;  // 0 without dedicated SRAM.
};

struct CompiledModel {
  const Accelerator* accelerator = nullptr;
  PayloadFormat payload_format = PayloadFormat::kCop1;
  bool separate_io_regions = false;
  bool dedicated_sram = false;
  Bytes constants;  // Region 0 of every run.
  std::vector<CompiledSubgraph> subgraphs;
};

}  // namespace carina
