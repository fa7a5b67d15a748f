#pragma once

#include <string_view>
#include <vector>

#include "core/formats/tflite/model.h"
#include "core/frontend/common/imported.h"
#include "core/frontend/tflite/shapes.h"

namespace carina {

struct TfliteImporter;

// All of them, by type.
const std::vector<TfliteImporter>& TfliteImporters();
// Null if there is none.
const TfliteImporter* FindTfliteImporter(std::string_view type);

// The subgraph must have been validated, and its shapes inferred. `number` is its index in the model.
Imported ImportTflite(const tflite::Subgraph& subgraph, int number, const ImportOptions& options,
                      const ShapeFindings& findings = {});

}  // namespace carina
