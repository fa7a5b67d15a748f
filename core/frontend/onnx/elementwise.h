#pragma once

// The elementwise operators of TFLite, of which ONNX's are made.

#include <string_view>
#include <vector>

#include "core/frontend/onnx/encodings.h"

namespace carina::onnx {

// Applies an operator, as in "ADD", to operands that broadcast. It takes the first of these ways that it can:
//   - Constants fold.
//   - A function of one 8-bit tensor and of scalars only changes the table, and so is exact.
//   - Arithmetic and choices on grids stay on grids.
//   - Anything else is done in floats. The importer still finds those that are functions of one int16 tensor.
Value Apply(Builder& b, std::string_view type, std::vector<Value> operands, const Goal& goal = {});

}  // namespace carina::onnx
