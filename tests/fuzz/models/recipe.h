#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/base/bytes.h"

namespace carina::fuzz {

// All that a random model is made from. It stays valid when steps are taken out or the input shrinks.
struct Recipe {
  uint32_t seed = 0;
  std::vector<int64_t> input_shape;
  std::vector<uint32_t> steps;  // A seed for each.
};

Recipe DrawRecipe(uint32_t seed);

// A TFLite file.
Bytes MakeModel(const Recipe& recipe);

// A line for each operator, with its tensors and options.
std::string DescribeModel(ByteView model);

}  // namespace carina::fuzz
