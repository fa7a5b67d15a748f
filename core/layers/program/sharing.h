#pragma once

#include "core/layers/program/program.h"

namespace carina::npu {

// Makes layers with equal weights hold the very same bytes, so that later passes can tell them by their address.
void ShareEqualWeights(Program& program);

}  // namespace carina::npu
