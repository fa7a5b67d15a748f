#pragma once

#include "core/graph/ir/graph.h"
#include "core/hardware/timing/prices.h"

namespace carina {

// Removes the copies of channel shuffles, in whatever reshapes, transposes, slices and joins they are spelt.
//
// A shuffled map stays as it was stored. Joins and the layers that treat each channel alone take it in that order, and
// the next convolution takes the order into its weights. Only where something else reads it are the channels really
// moved, on the MAC array. No arithmetic changes. Returns the number of values that are no longer made as they were.
int FoldChannelOrders(Graph& graph, const Prices& prices);

}  // namespace carina
