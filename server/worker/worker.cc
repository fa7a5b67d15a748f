#include "server/worker/worker.h"

#include <malloc.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <thread>

#include "os/files.h"
#include "proto/convert/task.h"
#include "server/jobs/stored_result.h"
#include "server/worker/channel.h"

namespace carina::server {
namespace {

void Confine(int64_t memory_bytes) {
  prctl(PR_SET_NAME, "carina-worker");
  const rlimit no_core = {0, 0};  // A core dump would hold a tenant's weights.
  setrlimit(RLIMIT_CORE, &no_core);
  const rlimit memory = {static_cast<rlim_t>(memory_bytes), static_cast<rlim_t>(memory_bytes)};
  if (memory_bytes > 0) setrlimit(RLIMIT_DATA, &memory);
  std::ofstream("/proc/self/oom_score_adj") << 1000;  // If the kernel must kill something, let it not be the server.
}

// Even a worker that hangs must not outlive a server that was killed.
void ExitWithServer() {
  pollfd server{STDIN_FILENO, POLLRDHUP, 0};
  while (poll(&server, 1, -1) <= 0) {
  }
  _exit(0);
}

bool ServeOneJob(const Channel& channel, Executor& executor) {
  const std::optional<std::string> task_bytes = channel.Receive();
  std::optional<std::string> model = channel.Receive();
  Task task;
  if (!task_bytes || !model || !task.ParseFromString(*task_bytes)) return false;
  const auto on_progress = [&](const v1::Progress& progress) { channel.Send(progress.SerializeAsString()); };
  Result result = RunTask(ViewOf(*model), task, executor, {}, {.on_progress = on_progress});
  model.reset();
  const std::string encoded = EncodeResult(std::move(result));
  return channel.Send("") && channel.Send(encoded);
}

}  // namespace

int RunWorker(int threads, int64_t memory_bytes) {
  std::thread(ExitWithServer).detach();
  Executor executor(threads);
  Confine(memory_bytes);
  try {
    while (ServeOneJob(Channel(STDIN_FILENO), executor)) malloc_trim(0);
  } catch (const std::bad_alloc&) {
    return kOutOfMemoryStatus;
  }
  return 0;
}

}  // namespace carina::server
