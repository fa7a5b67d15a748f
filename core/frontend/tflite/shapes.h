#pragma once

// A converter that is given an open batch size stores placeholders for many shapes, and TFLite works the true ones out
// when it loads the model. TFLite Micro does not, and the NPU cannot, so the compiler does.

#include <map>
#include <string>
#include <vector>

#include "core/base/tensor.h"
#include "core/formats/tflite/model.h"

namespace carina {

// What InferShapes() has learnt of one subgraph, beside its shapes.
struct ShapeFindings {
  std::map<int, Tensor> values;  // Of the small tensors that follow from constants and shapes alone.
  std::vector<std::string> warnings;
};

// Gives each tensor of a validated model, whose operators have labels, the shape that follows from the stored shapes of
// the model's inputs. Afterwards a tensor has an open shape only if its size is not known before the model runs. Throws
// InputError if an operator's result has no stored shape to fall back on and its operands do not suit it, or if it is
// too large.
std::vector<ShapeFindings> InferShapes(tflite::Model& model);

}  // namespace carina
