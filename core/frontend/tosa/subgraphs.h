#pragma once

#include <vector>

#include "core/formats/tflite/model.h"
#include "core/formats/tosa/model.h"

namespace carina {

// The subgraphs of a TOSA model: its entry block, and a copy of each block that an operator calls but cannot inline.
// Such an operator is listed as a TFLite WHILE or IF, and alone calls its subgraphs, which come after its own. In a
// subgraph that has one, the other operators are listed by type only. Adds the copies to `model`, so that block k is
// subgraph k. Throws InputError if a model with a loop cannot be imported.
std::vector<tflite::Subgraph> SplitIntoSubgraphs(tosa::Model& model);

}  // namespace carina
