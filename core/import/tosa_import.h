#pragma once

#include <vector>

#include "core/import/source.h"
#include "core/tosa/model.h"

namespace carina {

struct TosaImporter;

// All of them, by type.
const std::vector<TosaImporter>& TosaImporters();

// The graph of the entry block. TOSA has no CPU, so an operator without an NPU form is an InputError.
Imported ImportTosa(const tosa::Model& model, const ImportOptions& options);

OperatorNote DescribeTosa(const tosa::Block& block, int op);

// A block's tensors, inputs and outputs, without data or operators.
tflite::Subgraph InterfaceOf(const tosa::Block& block);

}  // namespace carina
