#pragma once

// Tensors as users keep them: raw little-endian bytes, or .npy.

#include <optional>
#include <vector>

#include "core/base/bytes.h"
#include "core/base/declared_tensor.h"

namespace carina::verify {

// The dense bytes of a file of either kind. Throws InputError unless it has the tensor's size, and for .npy its type
// and shape; axes of size 1 do not count. With `any_sign`, any integers of the same width will do.
Bytes ReadTensorFile(ByteView file, const DeclaredTensor& tensor, bool any_sign = false);

// The same for a file that may hold several *frames*, one for each inference. An .npy file has them along a first axis
// of its own, or in place of a batch of 1. The size of a raw file could mislead, so it has one unless `count` is given.
std::vector<Bytes> ReadFrames(ByteView file, const DeclaredTensor& tensor, bool any_sign = false,
                              std::optional<int64_t> count = std::nullopt);

// The elements of an .npy file of integers of any type and shape.
std::vector<int64_t> ReadIntegers(ByteView file);

Bytes ToNpy(ByteView bytes, const DeclaredTensor& tensor);

}  // namespace carina::verify
