#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/base/edges.h"
#include "core/formats/formats.h"
#include "core/hardware/target/cpu.h"
#include "core/hardware/target/target.h"

namespace carina {

enum class Optimise : uint8_t {
  kPerformance,  // The fewest cycles, short of a doubling of the SRAM that would save less than 4% of them.
  kSize,         // The least SRAM, short of a last 1% that would cost more than 4% of the cycles.
};

// Everything but the model that decides the artifact and the report.
struct CompileOptions {
  Target target;
  Cpu cpu;  // For the report's estimate of the CPU operators' time.
  Optimise optimise = Optimise::kPerformance;
  // Bounds the arena, or with dedicated SRAM the fast scratch.
  std::optional<int64_t> sram_budget_bytes;
  // The sizes of the device's memories. The first bounds Report::total_sram_bytes, and the second the artifact.
  std::optional<int64_t> sram_size_bytes, flash_size_bytes;
  // If the budget or those sizes cannot be met: warn and take the smallest schedule, instead of failing.
  bool budget_is_advisory = false;
  Edges edges;
  EdgeLayout input_layout = EdgeLayout::kAsInModel, output_layout = EdgeLayout::kAsInModel;
  // Permits lowerings that can be off by 1.
  bool allow_inexact = false;
  // TFLite operator types to leave on the CPU, as in "CONV_2D".
  std::vector<std::string> cpu_operator_types;
  std::vector<std::string> disabled_passes;
  // The most blocks by which an operation may run into the one before it. 0 makes each wait for the last.
  std::optional<int> max_block_dependency;
  // Takes the zero points of signed weights as 0, whatever the model says. That changes the results.
  bool force_symmetric_weights = false;

  ArtifactFormat format = ArtifactFormat::kTflite;
  PayloadFormat payload_format = PayloadFormat::kCop1;
  bool separate_io_regions = false;  // Needs PayloadFormat::kCop2.
  int64_t tensor_alignment = 16;     // Of the tensors that the CPU sees: a power of two, 16 or more.

  int64_t max_operators = 100'000;  // A larger model is refused.
};

}  // namespace carina
