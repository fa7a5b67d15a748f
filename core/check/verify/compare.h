#pragma once

#include <optional>
#include <span>
#include <string>

#include "core/base/bytes.h"
#include "core/base/declared_tensor.h"

namespace carina::verify {

// As in "differs in 3 of 10 elements, ...". Empty if they agree.
std::string Difference(const TensorType& type, ByteView expected, ByteView actual, double float_tolerance = 0);

// Compares dense tensors of the types of a subgraph's outputs, and describes the first that differs, as in "output 0
// 'y' differs in 3 of 10 elements, by up to 2; the first, at [0,4], is 7 instead of 5". Integers must be equal. Floats
// may differ by `float_tolerance` times the tensor's largest.
std::optional<std::string> FirstDifference(const Interface& subgraph, std::span<const Bytes> expected,
                                           std::span<const Bytes> actual, double float_tolerance = 0);

}  // namespace carina::verify
