#pragma once

#include <vector>

namespace carina {

// The source operators whose work an operation does, by index. The first is the one that it is reported under. Of a
// very long chain that became one operation, only the beginning is listed.
using Origin = std::vector<int>;

}  // namespace carina
