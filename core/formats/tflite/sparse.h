#pragma once

#include "core/formats/tflite/model.h"

namespace carina::tflite {

// The data of a sparse constant with its zeros filled in. Its elements must be whole bytes. Throws InputError if the
// description of its levels does not suit its shape and data.
Bytes Densify(const Tensor& tensor);

}  // namespace carina::tflite
