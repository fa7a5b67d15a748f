#pragma once

// A TFLite operator must know the scale of its result, which in ONNX only a later QuantizeLinear tells. So before the
// translation, a walk from the outputs back finds what becomes of each tensor.

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "core/frontend/onnx/encodings.h"

namespace carina::onnx {

struct Fate {
  // The grid on which all its readers put it, at once or after operators that only pick among its elements.
  Goal goal;
  const Node* quantiser = nullptr;  // One that does.
  // For integers: a DequantizeLinear that reads them, at once or after such operators.
  const Node* dequantiser = nullptr;
  // Whether an output that keeps ONNX's order of axes is computed from it, with no QuantizeLinear between.
  bool ends_model = false;
};

// Of the tensors that something reads. `outputs` has those of the model. `grid_of` takes a QuantizeLinear, and gives
// nothing if its grid is not known yet.
std::map<std::string, Fate> FatesOf(std::span<const Node> nodes, std::map<std::string, Fate> outputs,
                                    const std::function<Goal(const Node&)>& grid_of);

}  // namespace carina::onnx
