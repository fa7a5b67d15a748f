#pragma once

#include <filesystem>

#include "server/store/sqlite.h"

namespace carina::server {

// Renames a damaged job history, with its write-ahead log, to end in ".damaged" or ".damaged.2" and so on. Returns the
// new path. Throws InputError.
std::filesystem::path SetAside(const std::filesystem::path& path);

// Copies what can still be read of a damaged history into a new, empty one at `fresh_path`, and returns the number of
// records. The damaged file stays as it is.
int64_t Salvage(const std::filesystem::path& damaged, const Database& fresh, const std::filesystem::path& fresh_path);

}  // namespace carina::server
