#pragma once

#include <optional>
#include <span>
#include <string>

#include "core/base/bytes.h"
#include "core/tflite/model.h"

namespace carina::verify {

struct Difference {
  int output = 0;
  // As in "output 0 'y' differs in 3 of 10 elements, by up to 2; the first, at [0,4], is 7 instead of 5".
  std::string message;
};

// Compares dense tensors of the types of a subgraph's outputs. Integers must be equal. Floats may differ by 1 in 10,000
// of the tensor's largest, as their sums have no fixed order.
std::optional<Difference> FirstDifference(const tflite::Subgraph& subgraph, std::span<const Bytes> expected,
                                          std::span<const Bytes> actual);

}  // namespace carina::verify
