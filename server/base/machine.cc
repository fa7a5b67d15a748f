#include "server/base/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "core/base/math.h"

namespace carina::server {
namespace {

// The number at `index`, or 0 if the file is absent or says "max".
int64_t NumberIn(const std::filesystem::path& path, int index = 0) {
  std::ifstream file(path);
  int64_t number = 0;
  for (int i = 0; i <= index; ++i) file >> number;
  return file.fail() ? 0 : number;
}

}  // namespace

Machine MeasureMachine(const std::filesystem::path& cgroup_root) {
  cpu_set_t allowed;
  Machine machine{.cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1,
                  .memory_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGE_SIZE)};
  const auto limit_cores = [&](int64_t quota, int64_t period) {
    if (quota > 0 && period > 0)
      machine.cores = static_cast<int>(std::min<int64_t>(machine.cores, CeilDiv(quota, period)));
  };
  // Control groups come in two versions.
  limit_cores(NumberIn(cgroup_root / "cpu.max"), NumberIn(cgroup_root / "cpu.max", 1));
  limit_cores(NumberIn(cgroup_root / "cpu/cpu.cfs_quota_us"), NumberIn(cgroup_root / "cpu/cpu.cfs_period_us"));
  for (const char* file : {"memory.max", "memory/memory.limit_in_bytes"}) {
    const int64_t bytes = NumberIn(cgroup_root / file);
    if (bytes > 0) machine.memory_bytes = std::min(machine.memory_bytes, bytes);
  }
  return machine;
}

}  // namespace carina::server
