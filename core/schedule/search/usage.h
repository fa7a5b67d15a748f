#pragma once

#include <optional>
#include <vector>

#include "core/hardware/target/target.h"
#include "core/schedule/result/storage.h"
#include "core/schedule/search/freedoms.h"

namespace carina {

// In which memory a buffer can lie while it is kept whole. "Far" is the memory behind the external port. It holds the
// constants and, with dedicated SRAM, the arena.
enum class Residence : uint8_t { kSram, kFar, kEither };

struct BufferUse {
  Range live;  // In steps; empty if it needs no memory.
  int64_t last_write = 0;
  int accesses = 0;  // By layers, reads and writes together.
  bool bricks = false;
  bool by_rows = true;  // Every row of every map on it lies within one of its own rows.
  Residence residence = Residence::kSram;
  int64_t bytes = 0;  // That it takes from the arena or the fast scratch when it is kept whole.

  // If it is in SRAM whenever it can be.
  int64_t sram_bytes() const { return residence == Residence::kFar ? 0 : bytes; }
};

// A set of a layer's maps in memory: bit 0 is its output, and its inputs follow in order.
using MapSet = uint32_t;

// The maps of a layer whose buffer passes a test.
template <typename Test>
MapSet MapsWhere(const npu::Layer& layer, Test test) {
  MapSet maps = test(layer.output.buffer) ? 1 : 0, bit = 1;
  layer.ForEachRead([&](const npu::Stage&, const npu::Input& input) {
    bit *= 2;
    if (test(input.map.buffer)) maps |= bit;
  });
  return maps;
}

// Calls visit(bit of a MapSet, region) for each of a kernel's maps.
template <typename AnyKernel, typename Visit>
void ForEachRegion(AnyKernel& kernel, Visit visit) {
  MapSet bit = 1;
  visit(bit, kernel.output.region);
  for (auto& input : kernel.inputs) visit(bit *= 2, input.region);
  for (size_t k = 0; k < kernel.layer->written_weights.size(); ++k) visit(bit *= 2, kernel.weights[k].region);
}

// What every schedule of a program has in common: lifetimes, layouts, and what may be cut into stripes.
class Usage {
 public:
  Usage(const npu::Program& program, MemoryMode mode, const Freedoms& freedoms);

  const npu::Program& program() const { return program_; }
  const Freedoms& freedoms() const { return freedoms_; }
  int64_t steps() const { return std::ssize(program_.steps); }
  const BufferUse& operator[](npu::BufferId id) const { return buffers_[Index(id)]; }
  Region sram() const { return sram_; }

  bool IsStripeable(int64_t step) const { return steps_[step].is_stripeable; }

  // Whether a step does just what the one before it does, on later rows of the same buffers. The items of a batch do.
  // The search takes such steps as one, so its work grows with the batch and no faster.
  bool Repeats(int64_t step) const { return step < steps() && steps_[step].repeats; }

  // The maps of a layer that are never in SRAM.
  MapSet FarMaps(int64_t step) const { return steps_[step].far_maps; }

  // An input that dies at a step, and on which the step's whole result can lie element for element.
  std::optional<npu::BufferId> InPlaceInput(int64_t step) const { return steps_[step].in_place_input; }

  // The SRAM of all the buffers that are live at some time during the steps, if they are whole and none is far by
  // choice.
  int64_t SramBytes(Range steps) const { return born_before_[steps.end] - dead_before_[steps.begin]; }

 private:
  struct StepUse {
    bool is_stripeable = false, repeats = false;
    MapSet far_maps = 0;
    std::optional<npu::BufferId> in_place_input;
  };

  void RecordAccesses(const npu::Layer& layer);
  void SettleBuffers();
  StepUse Describe(int64_t step, const npu::Layer& layer) const;
  std::optional<npu::BufferId> FindInPlaceInput(int64_t step, const npu::Layer& layer) const;
  void SumSram();

  const npu::Program& program_;
  Freedoms freedoms_;
  Region sram_;
  std::vector<BufferUse> buffers_;
  std::vector<StepUse> steps_;
  std::vector<int64_t> born_before_, dead_before_;  // By step, in bytes.
};

}  // namespace carina
