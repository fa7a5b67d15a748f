#pragma once

#include <string>
#include <vector>

#include "core/formats/tflite/model.h"

namespace carina {

// What a model needs of TFLite Micro's MicroMutableOpResolver. Each list is sorted, and has no repeats.
struct Kernels {
  std::vector<std::string> calls;    // As in "AddEthosU".
  std::vector<std::string> missing;  // Operators for which TFLite Micro has no kernel.
};

Kernels KernelsOf(const tflite::Model& model);

}  // namespace carina
