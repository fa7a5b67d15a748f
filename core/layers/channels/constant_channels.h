#pragma once

// Finds the channels that hold the same value at every pixel, whatever the model's inputs.

#include <optional>
#include <vector>

#include "core/graph/ir/graph.h"

namespace carina {

// For each channel of a value, its constant if it has one. Empty if none has.
using ChannelConstants = std::vector<std::optional<int64_t>>;

// By value.
std::vector<ChannelConstants> FindConstantChannels(const Graph& graph);

// Whether an input channel that is `constant` adds the same to each of a convolution's sums, and a bias can hold that.
bool AddsConstant(const Graph& graph, const Conv& conv, const TensorType& result, std::optional<int64_t> constant);

// What it then adds to the sums of one output. `channel` counts within that output's group.
int64_t ShareOfConstant(const Graph& graph, const Conv& conv, int64_t output, int64_t channel, int64_t constant);

}  // namespace carina
