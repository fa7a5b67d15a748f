#include "server/worker/worker_pool.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>

#include "core/config/quantity.h"
#include "os/files.h"
#include "server/base/log.h"
#include "server/worker/channel.h"
#include "server/worker/worker.h"

namespace carina::server {
namespace {

// Why a worker gave no result.
struct Loss {
  std::string reason;  // The label of the metric.
  StatusError error;
};

Loss LossByExit(int wait_status, const std::string& last_pass) {
  if (WIFEXITED(wait_status) && WEXITSTATUS(wait_status) == kOutOfMemoryStatus) {
    return {"memory", {Code::kResourceExhausted, "the job ran out of memory"}};
  }
  const int signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
  if (signal == SIGKILL || signal == SIGTERM) return {"killed", {Code::kUnavailable, "the job's worker was killed"}};
  const std::string how = signal != 0 ? strsignal(signal) : fmt::format("exit status {}", WEXITSTATUS(wait_status));
  return {"crashed",
          {Code::kInternal, "the compiler crashed ({}) {}", how,
           last_pass.empty() ? "in its first pass" : "in the pass after " + last_pass}};
}

// Null if the worker is lost.
std::shared_ptr<const StoredResult> Converse(const Channel& channel, const Work& work, const Spool::Place& place,
                                             const ProgressSink& on_progress) {
  if (!channel.Send(work.task.SerializeAsString()) || !channel.Send(*work.model)) return nullptr;
  for (v1::Progress progress;; on_progress(progress)) {
    const std::optional<std::string> message = channel.Receive();
    if (!message || !progress.ParseFromString(*message)) return nullptr;
    if (message->empty()) break;
  }
  Spool result(place);
  return channel.Receive(result) ? StoredResult::Open(std::move(result).Finish()) : nullptr;
}

}  // namespace

class WorkerPool::Process {
 public:
  explicit Process(const PoolSettings& settings) {
    int ends[2] = {-1, -1};
    int error = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? 0 : errno;
    socket_ = Descriptor(ends[0]);
    const Descriptor far_end(ends[1]);
    if (error == 0) error = Spawn(settings, far_end.get());
    if (error != 0) throw StatusError(Code::kUnavailable, "cannot start a worker: {}", std::strerror(error));
  }
  ~Process() { End(); }

  int socket() const { return socket_.get(); }
  void Kill() const { kill(id_, SIGKILL); }

  bool HasEnded() const {
    siginfo_t info = {};
    return waitid(P_PID, id_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
  }

  // Returns its wait status, which is that of its own end if it was already on its way out.
  int End() {
    int status = 0;
    if (id_ == 0) return status;
    Kill();
    waitpid(std::exchange(id_, 0), &status, 0);
    return status;
  }

 private:
  // The worker gets no secret from the environment, no descriptor but its own, and no Ctrl-C meant for the server.
  int Spawn(const PoolSettings& settings, int far_end) {
    std::vector<char*> arguments;
    for (const std::string& argument : settings.arguments) arguments.push_back(const_cast<char*>(argument.c_str()));
    arguments.push_back(nullptr);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, far_end, STDIN_FILENO);
#if __GLIBC_PREREQ(2, 34)
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
#else  // As in conda's environment. This misses one that another thread opens meanwhile without O_CLOEXEC.
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
      const int descriptor = std::stoi(entry.path().filename());
      if (descriptor > STDERR_FILENO) posix_spawn_file_actions_addclose(&actions, descriptor);
    }
#endif
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
    char* environment[] = {nullptr};
    const int error = posix_spawn(&id_, settings.program.c_str(), &actions, &attributes, arguments.data(), environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
  }

  Descriptor socket_;
  pid_t id_ = 0;
};

WorkerPool::WorkerPool(PoolSettings settings, Metrics& metrics) : settings_(std::move(settings)), metrics_(metrics) {
  if (settings_.is_spare) return;
  for (int i = 0; i < settings_.workers; ++i) idle_.push_back(std::make_unique<Process>(settings_));
  metrics_.workers.Set(settings_.workers);
}

WorkerPool::~WorkerPool() = default;

std::shared_ptr<const StoredResult> WorkerPool::Run(const Work& work, const std::stop_token& stop,
                                                    const ProgressSink& on_progress) {
  std::unique_ptr<Process> process = TakeIdle();
  const Clock::time_point deadline = Clock::now() + settings_.job_time_limit;
  std::string last_pass;
  std::shared_ptr<const StoredResult> result;
  {
    const std::stop_callback on_stop(stop, [&] { process->Kill(); });
    result = Converse(Channel(process->socket(), deadline), work, settings_.spool, [&](const v1::Progress& progress) {
      for (const v1::Pass& pass : progress.passes()) last_pass = pass.name();
      on_progress(progress);
    });
  }
  if (result && result->code() != Code::kResourceExhausted && !stop.stop_requested()) {
    PutIdle(std::move(process));
    return result;
  }

  Loss loss = LossByExit(process->End(), last_pass);
  if (stop.stop_requested()) {
    loss = {"cancelled", {Code::kCancelled, "cancelled"}};
  } else if (result) {
    loss = {"memory", {Code::kResourceExhausted, "{}", result->head().message()}};
  } else if (Clock::now() >= deadline) {
    const std::string limit = FormatSeconds(std::chrono::duration<double>(settings_.job_time_limit).count());
    loss = {"timeout", {Code::kDeadlineExceeded, "the job passed this server's time limit of {}", limit}};
  }
  if (settings_.is_spare) throw std::move(loss.error);
  CountRestart(loss.reason);
  PutIdle(std::make_unique<Process>(settings_));
  throw std::move(loss.error);
}

std::unique_ptr<WorkerPool::Process> WorkerPool::TakeIdle() {
  std::unique_ptr<Process> process;
  if (const std::lock_guard lock(mutex_); !idle_.empty()) {
    process = std::move(idle_.back());
    idle_.pop_back();
  }
  if (process != nullptr && !process->HasEnded()) return process;
  if (process != nullptr) CountRestart("killed");
  return std::make_unique<Process>(settings_);
}

void WorkerPool::PutIdle(std::unique_ptr<Process> process) {
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(process));
}

void WorkerPool::CountRestart(const std::string& reason) {
  metrics_.worker_restarts.Add({{"reason", reason}}).Increment();
  Log(reason == "cancelled" ? Level::kInfo : Level::kWarning, "worker replaced", {{"reason", reason}});
}

}  // namespace carina::server
