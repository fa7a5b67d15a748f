#pragma once

// Tensors as users keep them: raw little-endian bytes, or .npy.

#include "core/base/bytes.h"
#include "core/base/declared_tensor.h"

namespace carina::verify {

// The dense bytes of a file of either kind. Throws InputError unless it has the tensor's size, and for .npy its type
// and shape; axes of size 1 do not count. With `any_sign`, any integers of the same width will do.
Bytes ReadTensorFile(ByteView file, const DeclaredTensor& tensor, bool any_sign = false);

Bytes ToNpy(ByteView bytes, const DeclaredTensor& tensor);

}  // namespace carina::verify
