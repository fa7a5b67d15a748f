#pragma once

// Tensors as users keep them: raw little-endian bytes, or .npy.

#include "core/base/bytes.h"
#include "core/formats/tflite/model.h"

namespace carina::verify {

// The dense bytes of a file of either kind. Throws InputError unless it has the tensor's size, and for .npy its type
// and shape; axes of size 1 do not count. With `any_sign`, any integers of the same width will do.
Bytes ReadTensorFile(ByteView file, const tflite::Tensor& tensor, bool any_sign = false);

Bytes ToNpy(ByteView bytes, const tflite::Tensor& tensor);

}  // namespace carina::verify
