#pragma once

#include "core/npu/program.h"

namespace carina::npu {

Map PartOf(const Map& map, const Box& box);

// A layer that computes just a box of another's result. With upscaling, the box must begin at even positions.
Layer PartOf(const Layer& layer, const Box& box);

}  // namespace carina::npu
