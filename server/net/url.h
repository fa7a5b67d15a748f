#pragma once

#include <string>
#include <string_view>

namespace carina::server {

// Turns each %XX into its byte. Throws InputError.
std::string PercentDecoded(std::string_view text);

}  // namespace carina::server
