#pragma once

#include "core/hardware/operation/layer.h"

namespace carina::npu {

Map PartOf(const Map& map, const Box& box);

// The most outputs along an axis that one operation can make, such that its inputs, too, fit the registers.
int64_t MaxOutputs(const Layer& layer, int axis);

// A layer that computes just a box of another's result. With upscaling, the box must begin at even positions.
Layer PartOf(const Layer& layer, const Box& box);

}  // namespace carina::npu
