#pragma once

#include <vector>

#include "core/formats/tosa/model.h"
#include "core/frontend/common/imported.h"

namespace carina {

struct TosaImporter;

// All of them, by type.
const std::vector<TosaImporter>& TosaImporters();

// The graph of a block. A loop whose number of trips depends on the data becomes a Host operation, as does the control
// flow around it. TOSA has no CPU, so any other operator without an NPU form is an InputError.
Imported ImportTosa(const tosa::Model& model, int block, const ImportOptions& options);

}  // namespace carina
