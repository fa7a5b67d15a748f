#pragma once

#include <string>

#include "core/formats/firmware/operands.h"

namespace carina {

// What TFLite Micro's kernel for this operator cannot take, as in "float32 data and int8 weights". Empty if it runs.
std::string RefusedFormOf(const Operands& node);

}  // namespace carina
