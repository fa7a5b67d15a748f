#pragma once

#include <filesystem>
#include <memory>

#include "server/store/store.h"

namespace carina::server {

// Keeps at least each tenant's newest `max_jobs`, and at most a sixteenth more. A damaged file is renamed to end in
// ".damaged" and a new one begun. If the file cannot be opened at all, the log lives in memory. Throws
// InputError for a file of a later format, which it leaves as it is.
std::unique_ptr<JobLog> OpenSqliteLog(const std::filesystem::path& path, int max_jobs);

}  // namespace carina::server
