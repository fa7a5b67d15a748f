#pragma once

#include <chrono>
#include <cstdint>

namespace carina::test {

// Sets several unruly tenants on one server for some time, and prints its figures. Throws if the server passes its
// memory, an answer differs from the local one, or a job is missing from the history.
void Soak(std::chrono::seconds time, int64_t model_bytes);

}  // namespace carina::test
