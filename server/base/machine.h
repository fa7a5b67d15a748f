#pragma once

#include <cstdint>
#include <filesystem>

namespace carina::server {

struct Machine {
  int cores = 1;
  int64_t memory_bytes = 0;
};

// What this process may use: the hardware, cut down by CPU affinity and by the control groups that it is in,
// whether a container's, a systemd unit's or a parent's.
Machine MeasureMachine(const std::filesystem::path& cgroup_root = "/sys/fs/cgroup",
                       const std::filesystem::path& membership = "/proc/self/cgroup");

}  // namespace carina::server
