#pragma once

// What the build puts into the program.

#include <map>
#include <string>
#include <string_view>

namespace carina::server {

// A digest of the compiler's sources.
const char* Fingerprint();

// The dashboard's files, by their paths on the server.
std::map<std::string, std::string_view, std::less<>> DashboardPages();

}  // namespace carina::server
