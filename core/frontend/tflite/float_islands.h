#pragma once

// A *float island* is what a converter leaves where it has no integer kernel: DEQUANTIZE, some float operators, and one
// that gives integers again. If the floats are a function of one 8- or 16-bit tensor, that function is worked out for
// every value, and the island becomes integer operations with the same results.

#include "core/frontend/tflite/node.h"

namespace carina {

// For a QUANTIZE of floats. Throws Unsupported if they are no island.
ValueId QuantizedIsland(Node& quantize);

// Imports a comparison, ARG_MAX or ARG_MIN of floats that are islands. Returns false for any other operator, and may
// then have added operations that nothing reads.
bool ImportOrderOfIslands(Node& node);

// An 8- or 16-bit tensor through a function, which is given as its results for each value from the lowest up.
ValueId ThroughFunction(Node& node, ValueId input, const Tensor& results);

// Each value of an 8- or 16-bit type, from the lowest up.
Tensor AllValuesOf(DataType type);

}  // namespace carina
