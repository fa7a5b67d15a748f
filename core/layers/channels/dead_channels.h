#pragma once

#include "core/graph/ir/graph.h"

namespace carina {

// Removes channels that training has left without effect: those for which every convolution that reads them has weights
// of zero, and those that are the same at every pixel, whose share then goes into the biases. A channel goes from the
// convolutions that make it, and from all layers up to those that read it. Returns how many channels went.
int DropDeadChannels(Graph& graph);

}  // namespace carina
