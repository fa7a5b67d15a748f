#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "server/store/store.h"

namespace carina::server {

// Keeps at least each tenant's newest `max_jobs`, and at most a sixteenth more.
//
// Whenever the file turns out to be damaged, it is set aside, and a new one begins with what can be read of it. When
// the disk is full, `make_room` is asked for some bytes. A file that cannot be opened is tried again at each use.
// Throws InputError for a file of a later format, which it leaves as it is.
std::unique_ptr<JobLog> OpenSqliteLog(const std::filesystem::path& path, int max_jobs,
                                      std::function<void(int64_t bytes)> make_room = {});

}  // namespace carina::server
