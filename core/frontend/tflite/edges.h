#pragma once

#include <string>
#include <vector>

#include "core/base/edges.h"
#include "core/formats/tflite/model.h"

namespace carina {

// Ends the entry subgraph at the tensors that `edges` names, and gives its inputs and outputs the types that it asks
// for. Tensors keep their indices. Returns warnings, and throws InputError if the model does not allow a change.
std::vector<std::string> ChangeEdges(tflite::Model& model, const Edges& edges);

}  // namespace carina
