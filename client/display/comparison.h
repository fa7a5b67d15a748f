#pragma once

#include <string>

#include "carina/v1/verdicts.pb.h"

namespace carina::client {

// As two tables: the headline figures, and the layers whose cycles changed most.
std::string ComparisonText(const v1::Comparison& comparison, bool markdown);

}  // namespace carina::client
