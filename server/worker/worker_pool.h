#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "server/base/metrics.h"
#include "server/jobs/runner.h"
#include "server/store/spool.h"

namespace carina::server {

struct PoolSettings {
  std::string program;
  std::vector<std::string> arguments;  // With the program's name. They must lead to RunWorker().
  int workers = 1;
  std::chrono::milliseconds job_time_limit{600'000};
  Spool::Place spool;  // For the results.
  // Its worker starts when it is first needed, and a job that passes its limits is no fault.
  bool is_spare = false;
};

// Runs each job in one of some long-lived processes, so that a crash, a hang or runaway memory costs that job alone.
// Cancelling a job kills its worker, which stops the work wherever it is. A lost worker is replaced at once.
class WorkerPool : public Runner {
 public:
  WorkerPool(PoolSettings settings, Metrics& metrics);
  ~WorkerPool() override;

  std::shared_ptr<const StoredResult> Run(const Work& work, const std::stop_token& stop,
                                          const ProgressSink& on_progress) override;

 private:
  class Process;

  std::unique_ptr<Process> TakeIdle();
  void PutIdle(std::unique_ptr<Process> process);
  void CountRestart(const std::string& reason);

  const PoolSettings settings_;
  Metrics& metrics_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Process>> idle_;
};

}  // namespace carina::server
