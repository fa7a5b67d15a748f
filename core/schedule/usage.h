#pragma once

#include <optional>
#include <vector>

#include "core/hardware/target/target.h"
#include "core/schedule/schedule.h"

namespace carina {

struct BufferUse {
  Range live;        // In steps; empty if it needs no memory.
  Range written;     // From the first step that writes it to the last.
  int accesses = 0;  // By layers, reads and writes together.
  bool bricks = false;
  bool by_rows = true;  // Every row of every map on it lies within one of its own rows.
  bool in_sram = true;  // When it is kept whole. Rolling buffers always are.
  int64_t bytes = 0;    // When it is kept whole.

  int64_t sram_bytes() const { return in_sram ? bytes : 0; }
};

// What every schedule of a program has in common: lifetimes, layouts, and what may be cut into stripes.
class Usage {
 public:
  Usage(const npu::Program& program, const Target& target);

  const npu::Program& program() const { return program_; }
  int64_t steps() const { return std::ssize(program_.steps); }
  const BufferUse& operator[](npu::BufferId id) const { return buffers_[static_cast<size_t>(id)]; }
  Region sram() const { return sram_; }

  // Without an offset.
  Storage WholeStorage(npu::BufferId id) const;

  bool IsStripeable(int64_t step) const { return stripeable_[step]; }

  // An input that dies at a step, and on which the step's whole result can lie element for element.
  std::optional<npu::BufferId> InPlaceInput(int64_t step) const;

  // The SRAM that whole buffers take, of all that are live at some time during the steps.
  int64_t SramBytes(Range steps) const { return born_before_[steps.end] - dead_before_[steps.begin]; }

  // With dedicated SRAM: moves buffers out to the arena.
  void Spill(const std::vector<npu::BufferId>& ids);

 private:
  void Record(int64_t step, const npu::Layer& layer);
  void SumSram();

  const npu::Program& program_;
  Region sram_;
  std::vector<BufferUse> buffers_;
  std::vector<bool> stripeable_;
  std::vector<int64_t> born_before_, dead_before_;
};

}  // namespace carina
