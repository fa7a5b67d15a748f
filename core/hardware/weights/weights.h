#pragma once

// Weights, scales and biases in the form that the NPU's decoders read. Everything here is a pure function.

#include <compare>
#include <cstdint>
#include <span>
#include <vector>

#include "core/base/bytes.h"
#include "core/base/hwc.h"
#include "core/hardware/target/accelerator.h"

namespace carina {

// Dense OHWI bytes that someone else owns. A depthwise filter has one input channel.
struct Filter {
  const uint8_t* data = nullptr;
  bool is_signed = true;
  int zero_point = 0;
  int64_t outputs = 0, height = 0, width = 0, inputs = 0;

  auto operator<=>(const Filter&) const = default;
};

enum class Traversal : uint8_t { kDepthFirst, kPartKernelFirst, kDepthwise };

// How an operation consumes its weights: all that their order and coding depend on.
struct WeightLayout {
  Traversal traversal = Traversal::kDepthFirst;
  int block_depth = 0;
  int micro_block_depth = 0;
  int ifm_element_bytes = 1;
  int stride_y = 1, stride_x = 1;
  int dilation_y = 1, dilation_x = 1;
  bool sparse = false;  // U85: 2:4 sparsity is declared.
  bool fast = false;    // U85: the fast format.

  auto operator<=>(const WeightLayout&) const = default;
};

// The streams of one operation on the given output channels: Accelerator::weight_decoders of them, or one in the fast
// format. Each is a multiple of 16 bytes; that of a core without channels is empty.
std::vector<Bytes> EncodeWeights(const Accelerator& accelerator, const Filter& filter, Range channels,
                                 const WeightLayout& layout);

// What a search needs to know of a filter, found in one pass over it.
struct FilterStatistics {
  double bits_per_weight = 0;  // In the standard format.
  bool is_sparse = false;      // WeightLayout::sparse may be set.
  // Of an entry in the fast format without sparsity: 2, 4 or 8. No known stream for a U85-1024 or U85-2048 has 8-bit
  // entries, which sparse weights always need.
  int fast_bits = 0;

  // What EstimateWeightBytes prices padding with.
  double dense_bits = 0, zero_bits = 0;  // Of a weight and of a zero, without zero runs.
  double non_zero_bits = 0;              // Of a weight between zero runs.
  double zero_share = 0;
  double header_bits = 0;
};
FilterStatistics AnalyseFilter(const Filter& filter);

// The size of EncodeWeights' streams together for `channel_count` channels, padding zeros included, without encoding.
// Constant time: block searches call it for every candidate.
int64_t EstimateWeightBytes(const Accelerator& accelerator, const Filter& filter, const FilterStatistics& statistics,
                            int64_t channel_count, const WeightLayout& layout);

// An output channel's result is (accumulator + bias) * multiplier >> shift.
struct ScaleRecord {
  int64_t bias = 0;
  int64_t multiplier = 1;
  int shift = 0;
};

// One stream for each core, each a multiple of 16 bytes. Throws InternalError if a value does not fit its field.
std::vector<Bytes> EncodeScales(const Accelerator& accelerator, std::span<const ScaleRecord> records,
                                bool wide_accumulators, int micro_block_depth);

}  // namespace carina
