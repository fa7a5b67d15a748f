#pragma once

// The decisions about a program, kept beside it: order of stripes, blocks, layouts, memories and offsets.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/hardware/command/command.h"
#include "core/hardware/operation/part.h"
#include "core/layers/program/program.h"

namespace carina {

// Where and how a buffer is stored.
struct Storage {
  Region region = Region::kArena;
  bool bricks = false;
  int64_t ring_rows = 0;  // If not 0, only so many rows are kept, row r at r modulo this.
  int64_t offset = 0;
  Range live;  // The steps for which its bytes are taken; empty if it takes none.

  bool operator==(const Storage&) const = default;
};

int64_t RowPitch(const npu::Buffer& buffer, bool bricks);
// Rounded up to 16.
int64_t StoredBytes(const npu::Buffer& buffer, const Storage& storage);

// The addresses of a map of a buffer.
FeatureMap Locate(const npu::Map& map, const npu::Buffer& buffer, const Storage& storage);

// The kernel for a box of a layer, with its feature maps, but as yet without tiling, weights or tables.
// `storage_of` gives the Storage of a BufferId.
template <typename StorageOf>
Kernel KernelFor(const npu::Program& program, const npu::Layer& layer, const npu::Box& box, StorageOf storage_of) {
  const auto locate = [&](const npu::Map& map, const npu::Box& part) {
    return Locate(npu::PartOf(map, part), program[map.buffer], storage_of(map.buffer));
  };
  Kernel kernel{.layer = &layer, .box = box, .output = locate(layer.output, OutputBox(layer, box))};
  layer.ForEachRead([&](const npu::Stage& stage, const npu::Input& input) {
    kernel.inputs.push_back(locate(input.map, InputBox(layer, stage, input, box)));
  });
  return kernel;
}

struct LayerPlan {
  int64_t slice_depth = 0;       // The output channels of one kernel.
  bool buffers_weights = false;  // They are brought into SRAM first, if room is found.
  Tiling tiling;                 // For the usual stripe. All stripes share its order of weights.
  int64_t slice_bytes = 0;       // Estimated, of one slice's weights and scales.

  bool operator==(const LayerPlan&) const = default;
};

struct Stripe {
  int64_t step = 0;
  Range rows;

  bool operator==(const Stripe&) const = default;
};

// Consecutive steps that take turns, or one step alone.
struct Group {
  Range steps;
  std::vector<Stripe> stripes;  // In order. A step on the CPU has none.

  bool operator==(const Group&) const = default;
};

struct Schedule {
  std::vector<Storage> storage;  // By buffer.
  std::vector<LayerPlan> plans;  // By step.
  std::vector<Group> groups;
  int64_t arena_bytes = 0, fast_bytes = 0;  // Of the feature maps.
  Region sram = Region::kArena;
  int64_t sram_limit = 0;        // Weights may be put wherever SRAM is free below this,
  bool loads_constants = false;  // and so may constant inputs.

  bool operator==(const Schedule&) const = default;
};

std::string ToString(const Schedule& schedule);

// Throws InternalError unless every row is written before it is read and still there when it is. Shares no code with
// the search.
void Verify(const Schedule& schedule, const npu::Program& program);

}  // namespace carina
