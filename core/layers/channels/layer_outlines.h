#pragma once

// Layers that only stand in for an operation of the graph, to be priced.

#include "core/hardware/operation/layer.h"

namespace carina {

// `depth` of the channels of a map of rank 4, whose batches count as more rows.
inline npu::Map OutlineOfMap(const TensorType& map, int64_t depth) {
  const int64_t pixel_bytes = map.depth() * SizeOf(map.element);
  return {{},         map.element, {map.shape[0] * map.shape[1], map.shape[2], depth}, 0, map.shape[2] * pixel_bytes,
          pixel_bytes};
}

inline npu::Layer OutlineOfLayer(npu::Function function, const npu::Map& input, const npu::Map& output,
                                 const Window& window = {}, const Requant& requant = {}) {
  return {.stages = {{function, {{input}}, {.table = requant.table}, output.type}},
          .shape = output.shape,
          .output = output,
          .window = window,
          .wide_accumulators = npu::HasWeights(function) && SizeOf(input.type) == 2};
}

// A weight takes about a byte, and a zero between weights about two bits.
constexpr int64_t EncodedBytes(int64_t weights, int64_t zeros) { return weights + zeros / 4; }

}  // namespace carina
