#pragma once

// A compiled model of any compiler, as its runtime sees it.

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/check/sim/operation.h"
#include "core/check/verify/payload.h"
#include "core/frontend/source.h"

namespace carina::verify {

// Where a command stream finds a tensor of its subgraph.
struct PlacedTensor {
  int tensor = 0;
  sim::Extent extent;
};

struct NpuOperator {
  Payload payload;
  ByteView constants;
  int64_t scratch_offset = 0;  // In the arena.
  // 0 for a region that is no memory of its own.
  std::array<int64_t, isa::kRegionCount> region_bytes{};
  std::vector<PlacedTensor> inputs, outputs;  // Variables are among the inputs.
};

struct PlannedSubgraph {
  // By tensor. Nothing for one that the runtime places itself, or that lies in a separate region.
  std::vector<std::optional<int64_t>> arena_offsets;
  std::map<int, NpuOperator> npu_operators;  // By operator index.
};

struct Artifact {
  ArtifactFormat format = ArtifactFormat::kTflite;
  // Of a raw file: one NPU operator, with tensors of signed integers and no quantisation.
  tflite::Model model;
  std::optional<Source> source;  // For the CPU operators of a .tflite file.
  // Of a raw file: its arrays, into which NpuOperator::constants points.
  std::shared_ptr<const std::map<std::string, Bytes>> raw_arrays;
  std::vector<PlannedSubgraph> subgraphs;
  const Accelerator* accelerator = nullptr;  // Null if nothing runs on the NPU.
  int64_t arena_bytes = 0;                   // Of the planned tensors.
};

// Reads a .tflite or .npz file, whose bytes must be aligned to 8 and outlive the result. Throws InputError if it is
// neither, and sim::Fault if the runtime or the driver would refuse it.
Artifact LoadArtifact(ByteView file);
Artifact LoadRawArtifact(ByteView file);

// Throws sim::Fault unless every command stream keeps the hardware's rules, and the memory plan keeps tensors that are
// live together apart.
void CheckArtifact(const Artifact& artifact);

// As in "operator 3 (ethos-u)", after the subgraph if that is not the first.
std::string PlaceOfOperator(const Artifact& artifact, int subgraph, int op);

}  // namespace carina::verify
