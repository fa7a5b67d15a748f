#pragma once

#include <string>
#include <vector>

#include "core/formats/tflite/model.h"

namespace carina {

// What a model needs of TFLite Micro's MicroMutableOpResolver. Each list is sorted, and has no repeats.
struct Kernels {
  std::vector<std::string> calls;  // As in "AddEthosU".
  // What TFLite Micro has no kernel for: an operator, as in "GELU", or a form of one, as in "CONV_2D with uint8 data".
  std::vector<std::string> missing;
  int unknown_operators = 0;  // Those of `missing` that have no call at all.
};

Kernels KernelsOf(const tflite::Model& model);

}  // namespace carina
