#pragma once

#include <vector>

#include "core/formats/tosa/model.h"
#include "core/frontend/module/module.h"

namespace carina {

// The functions of a TOSA model: its entry block, and a copy of each block that an operator calls but cannot inline.
// Such an operator alone calls its functions, which come after its own. Adds the copies to `model`, so that block k is
// function k. Throws InputError if a model with a loop cannot be imported.
std::vector<Module::Function> SplitIntoFunctions(tosa::Model& model);

}  // namespace carina
