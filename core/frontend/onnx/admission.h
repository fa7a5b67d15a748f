#pragma once

#include "core/formats/onnx/model.h"

namespace carina::onnx {

// Throws an InputError that says how to export or quantise the model, unless it has a known opset and is quantised
// statically.
void Admit(const Model& model);

}  // namespace carina::onnx
