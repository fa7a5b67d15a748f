#include "server/base/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <vector>

#include "core/base/math.h"

namespace carina::server {
namespace {

namespace fs = std::filesystem;

// The number at `index`, or 0 if the file is absent or says "max".
int64_t NumberIn(const fs::path& path, int index = 0) {
  std::ifstream file(path);
  int64_t number = 0;
  for (int i = 0; i <= index; ++i) file >> number;
  return file.fail() ? 0 : number;
}

// The folders of this process's control groups, and of all their parents. Each line of `membership` is
// NUMBER:CONTROLLERS:PATH. Version 1 has a tree for each set of controllers, and version 2 one for all.
std::vector<fs::path> GroupFolders(const fs::path& root, const fs::path& membership) {
  std::vector<fs::path> folders = {root};
  std::ifstream lines(membership);
  for (std::string number, controllers, path;
       std::getline(std::getline(std::getline(lines, number, ':'), controllers, ':'), path);) {
    folders.push_back(root / controllers);
    for (const fs::path& part : fs::path(path).relative_path()) folders.push_back(folders.back() / part);
  }
  return folders;
}

}  // namespace

Machine MeasureMachine(const fs::path& cgroup_root, const fs::path& membership) {
  cpu_set_t allowed;
  Machine machine{.cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1,
                  .memory_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGE_SIZE)};
  const auto limit_cores = [&](int64_t quota, int64_t period) {
    if (quota > 0 && period > 0)
      machine.cores = static_cast<int>(std::min<int64_t>(machine.cores, CeilDiv(quota, period)));
  };
  for (const fs::path& group : GroupFolders(cgroup_root, membership)) {
    limit_cores(NumberIn(group / "cpu.max"), NumberIn(group / "cpu.max", 1));
    limit_cores(NumberIn(group / "cpu.cfs_quota_us"), NumberIn(group / "cpu.cfs_period_us"));
    for (const char* file : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
      const int64_t bytes = NumberIn(group / file);
      if (bytes > 0) machine.memory_bytes = std::min(machine.memory_bytes, bytes);
    }
  }
  return machine;
}

}  // namespace carina::server
