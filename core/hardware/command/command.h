#pragma once

// The lowest level: kernels and DMAs with addresses. Waits and register words are derived from these.

#include <boost/container/static_vector.hpp>
#include <cstdint>
#include <optional>
#include <variant>

#include "core/hardware/operation/layer.h"
#include "core/hardware/weights/weights.h"

namespace carina {

// The first five are the stream's region numbers.
enum class Region : uint8_t { kConstants, kArena, kFast, kInputs, kOutputs, kTables };

struct Span {
  Region region = Region::kConstants;
  Range bytes;

  bool Overlaps(const Span& other) const { return region == other.region && bytes.Overlaps(other.bytes); }
};

// A feature map as the registers give it.
struct FeatureMap {
  Region region = Region::kArena;
  DataType type = DataType::kInt8;
  bool bricks = false;  // NHCWB16 rather than NHWC.
  Hwc shape;
  int64_t base = 0, stride_y = 0, stride_x = 0, stride_c = 0;
  // In a rolling buffer, the rows from `wrap_row` on start again at `wrapped_base`.
  int64_t wrap_row = INT64_MAX, wrapped_base = 0;

  bool wraps() const { return wrap_row < shape.height; }
  int64_t RowAddress(int64_t y) const {
    return y < wrap_row ? base + y * stride_y : wrapped_base + (y - wrap_row) * stride_y;
  }
};

// How the hardware cuts a kernel up, and in what form it reads the weights.
struct Tiling {
  Hwc block, micro_block;
  bool part_kernel_first = false;
  bool sparse = false, fast_weights = false;

  auto operator<=>(const Tiling&) const = default;
};

// One hardware operation, or one chain: a stripe or depth slice of a layer, which must outlive it.
struct Kernel {
  const npu::Layer* layer = nullptr;
  npu::Box box;  // The part of the layer's result.
  // The layer's inputs that are in memory, in its order, cut to what the box needs.
  boost::container::static_vector<FeatureMap, 3> inputs;
  FeatureMap output;
  Tiling tiling;
  boost::container::static_vector<Span, 4> weights;  // A stream for each decoder; some may be empty.
  boost::container::static_vector<Span, 2> scales;   // A stream for each core.
  boost::container::static_vector<Range, 4> tables;  // For each stage, its bytes of table memory, if any.

  npu::Function function() const { return layer->function(); }
  Hwc shape() const { return npu::SizeOf(box); }
  int64_t ifm_element_bytes() const { return SizeOf(layer->ifm().type); }
  // The channels that a job reads from.
  int64_t ifm_depth() const { return npu::ReducesDepth(function()) ? layer->ifm().shape.depth : box[2].size(); }

  // Calls visit(stage, input, feature map) for each input in memory.
  template <typename Visit>
  void ForEachInput(Visit visit) const {
    size_t next = 0;
    layer->ForEachMapRead(
        [&](const npu::Stage& stage, const npu::Input& input) { visit(stage, input, inputs[next++]); });
  }
};

struct Dma {
  // With an index, `count` runs of `run_bytes` move, and one side's run k is `indices[k]` strides into its span.
  struct Index {
    Span indices;
    bool on_source = true;
    int64_t count = 0, run_bytes = 0, source_stride = 0, destination_stride = 0, max = 0;
  };
  Span source, destination;
  std::optional<Index> index;
};

struct Wait {
  enum class Queue : uint8_t { kKernel, kDma };
  Queue queue;
  int remaining = 0;
};

inline constexpr int kKernelQueue = 2;

}  // namespace carina
