#pragma once

// ONNX has two ways to write a quantised operator. In the *QDQ* form it is a float operator between DequantizeLinear
// and QuantizeLinear nodes. A *QOperator*, such as QLinearConv, takes the scales and zero points as inputs of its own.

#include <string_view>
#include <vector>

#include "core/formats/onnx/model.h"

namespace carina::onnx {

bool IsQOperator(const Node& node);

// Sorted.
std::vector<std::string_view> QOperatorTypes();

// The nodes of the QDQ form that compute the same. They have its number. Any other node is returned as it is.
std::vector<Node> InQdqForm(const Node& node);

}  // namespace carina::onnx
