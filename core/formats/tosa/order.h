#pragma once

#include "core/formats/tosa/model.h"

namespace carina::tosa {

// Puts the operators into an order in which they can run, changing it as little as it can. Throws InputError if a
// tensor is defined twice or never, or if operators form a cycle.
void SortOperators(Block& block);

}  // namespace carina::tosa
