#pragma once

#include <string>
#include <string_view>

namespace carina {

// SHA-256 in lower-case hex.
std::string Digest(std::string_view content);

}  // namespace carina
