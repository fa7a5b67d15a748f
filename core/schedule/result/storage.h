#pragma once

#include <cstdint>

#include "core/hardware/command/command.h"
#include "core/hardware/operation/part.h"
#include "core/layers/program/program.h"

namespace carina {

// Where and how a buffer is stored.
struct Storage {
  Region region = Region::kArena;
  bool bricks = false;
  int64_t ring_rows = 0;  // If not 0, it is a ring: only so many rows are kept, row r at r modulo this.
  int64_t offset = 0;
  Range live;  // The steps for which its bytes are taken; empty for a constant, and for what takes none.

  bool operator==(const Storage&) const = default;
};

int64_t RowPitch(const npu::Buffer& buffer, bool bricks);
// Rounded up to 16.
int64_t StoredBytes(const npu::Buffer& buffer, const Storage& storage);

// The addresses of a map of a buffer.
FeatureMap Locate(const npu::Map& map, const npu::Buffer& buffer, const Storage& storage);

// The kernel for a box of a layer, with its maps and written weights, but as yet without tiling or constants.
// `storage_of` gives the Storage of a BufferId.
template <typename StorageOf>
Kernel KernelFor(const npu::Program& program, const npu::Layer& layer, const npu::Box& box, StorageOf storage_of) {
  const auto locate = [&](const npu::Map& map, const npu::Box& part) {
    return Locate(npu::PartOf(map, part), program[map.buffer], storage_of(map.buffer));
  };
  Kernel kernel{.layer = &layer, .box = box, .output = locate(layer.output, OutputBox(layer, box))};
  layer.ForEachMapRead([&](const npu::Stage& stage, const npu::Input& input) {
    kernel.inputs.push_back(locate(input.map, InputBox(layer, stage, input, box)));
  });
  for (const npu::Input& stream : layer.written_weights) {
    const FeatureMap bytes = locate(stream.map, npu::WholeOf(stream.map.shape));
    kernel.weights.push_back({bytes.region, {bytes.base, bytes.base + bytes.shape.depth}});
  }
  return kernel;
}

constexpr size_t Index(npu::BufferId id) { return static_cast<size_t>(id); }

}  // namespace carina
