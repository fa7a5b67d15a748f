#pragma once

#include <unordered_map>
#include <vector>

#include "core/base/executor.h"
#include "core/schedule/schedule.h"

namespace carina {

// The contents of region 0. Equal pieces are stored once.
class ConstantPool {
 public:
  // At a multiple of 16, and padded to one.
  Span Add(ByteView bytes);
  int64_t size_bytes() const { return std::ssize(bytes_); }
  Bytes Take() { return std::move(bytes_); }
  void Reserve(int64_t more_bytes) { bytes_.reserve(bytes_.size() + more_bytes); }

 private:
  Bytes bytes_;
  std::unordered_multimap<size_t, Range> by_hash_;
};

// The streams of one depth slice. Those of a kind are adjacent, so that one DMA moves them.
struct SliceConstants {
  Range channels;
  boost::container::static_vector<Span, 4> weights;
  boost::container::static_vector<Span, 2> scales;
};

struct LayerConstants {
  std::vector<SliceConstants> slices;  // At least one.
  std::vector<Span> tables;            // For each stage; empty spans where there is none.
};

struct PlacedConstants {
  std::vector<LayerConstants> layers;   // By step.
  std::vector<int64_t> buffer_offsets;  // By buffer, for the constant ones.
};

// Encodes all weights, scales and tables, in parallel, and pools them in the order of their use.
PlacedConstants PlaceConstants(const npu::Program& program, const Schedule& schedule, const Accelerator& accelerator,
                               ConstantPool& pool, Executor& executor);

// The same places as far as they can be told without encoding. Good for timing a schedule, and for nothing else.
PlacedConstants EstimateConstants(const npu::Program& program, const Schedule& schedule,
                                  const Accelerator& accelerator);

}  // namespace carina
