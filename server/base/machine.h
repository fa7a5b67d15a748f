#pragma once

#include <cstdint>
#include <filesystem>

namespace carina::server {

struct Machine {
  int cores = 1;
  int64_t memory_bytes = 0;
};

// What this process may use: the hardware, cut down by CPU affinity and by its container's control group.
Machine MeasureMachine(const std::filesystem::path& cgroup_root = "/sys/fs/cgroup");

}  // namespace carina::server
