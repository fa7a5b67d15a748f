#pragma once

#include <cstdint>

namespace carina::server {

// The life of a worker process: compiles what arrives on standard input, which is a Channel, until the server is gone.
// Returns the exit status. With `memory_bytes` of 0, its memory has no limit.
int RunWorker(int threads, int64_t memory_bytes);

// The exit status of a worker that had too little memory even to say so.
inline constexpr int kOutOfMemoryStatus = 12;

}  // namespace carina::server
