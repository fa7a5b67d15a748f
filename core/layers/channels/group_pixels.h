#pragma once

#include "core/graph/ir/graph.h"
#include "core/hardware/timing/prices.h"

namespace carina {

// Lets a convolution of few channels take several pixels of a row as one deep pixel, and perhaps make several at once.
// Both maps are only reshaped. The array takes 8 channels a step, so a stem that reads pairs of RGB pixels has a third
// less to do. The sums are the same, with more weights of zero. Returns the number of convolutions that it changed.
int GroupPixels(Graph& graph, const Prices& prices);

}  // namespace carina
