#pragma once

#include <string>
#include <vector>

#include "core/frontend/common/front_end.h"

namespace carina {

// By format, then by type.
std::vector<SupportedOperator> SupportedOperators();

// The same in Markdown, with a heading and a table for each format.
std::string OperatorTables();

}  // namespace carina
