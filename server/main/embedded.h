#pragma once

// What the build puts into the program.

namespace carina::server {

// A digest of the compiler's sources.
const char* Fingerprint();

}  // namespace carina::server
