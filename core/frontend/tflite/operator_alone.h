#pragma once

#include <span>

#include "core/formats/tflite/model.h"
#include "core/graph/ir/graph.h"

namespace carina {

// The graph of one operator whose operands are known, which is how the compiler computes what an operator gives. It has
// no inputs, and its outputs are the operator's. `operands` has the contents of each input, or an empty tensor for one
// that the file holds. Floats that are only moved pass as int32. If the operator has no importer, the graph has a Host.
Graph ImportAlone(std::span<const DeclaredTensor> tensors, const tflite::Operator& op,
                  std::span<const Tensor> operands);

}  // namespace carina
