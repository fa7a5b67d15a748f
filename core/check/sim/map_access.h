#pragma once

// Moves feature maps between memory and dense arrays in the order height, width, depth.

#include <cstdint>
#include <vector>

#include "core/check/sim/arithmetic.h"
#include "core/check/sim/memory.h"

namespace carina::sim {

// The elements less their zero point, as int32_t or int64_t.
template <typename T>
std::vector<T> LoadMap(const FeatureMap& map, const Region& region);

// Stores the low bits of each value. The lanes that fill the last brick lose their values.
void StoreMap(const FeatureMap& map, const Values& values, const Region& region);

// A map of the same type and shape without gaps, at address 0.
FeatureMap Dense(const FeatureMap& map);

// The operation's result in the order in which its OFM holds it.
Values Permute(const Operation& op, const Values& values);

}  // namespace carina::sim
