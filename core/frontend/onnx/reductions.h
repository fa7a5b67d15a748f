#pragma once

#include <string>
#include <vector>

#include "core/frontend/onnx/encodings.h"

namespace carina::onnx {

// Applies MEAN, SUM, REDUCE_MAX, REDUCE_MIN or REDUCE_PROD. The axes stay, with size 1.
Value Reduced(Builder& b, const std::string& type, const Value& value, const std::vector<int>& axes,
              const Goal& goal = {});

}  // namespace carina::onnx
