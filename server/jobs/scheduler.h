#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "server/base/metrics.h"
#include "server/jobs/fair_queue.h"
#include "server/jobs/runner.h"

namespace boost::asio {
class thread_pool;
}

namespace carina::server {

struct QueueLimits {
  int workers = 1;
  // What each tenant may have waiting at each urgency, so that one's backlog never shuts out another.
  int max_jobs = 256;
  int64_t max_model_bytes = int64_t{1} << 30;  // Of those jobs together.
};

// Queues work and runs it on an Asio pool. Identical work merges, and stops when its last ticket is gone. Thread-safe.
//
// A running job is never stopped for another. So that long jobs on every worker cannot shut a tenant out, a *spare*
// runner tries the waiting jobs of tenants that have fewer workers than some other. It has tight limits, and a job that
// passes them goes back into the queue.
class Scheduler {
  struct Flight;

 public:
  // What has happened since a ticket last looked.
  struct News {
    bool started = false;
    std::vector<v1::Progress> progress;
    bool has_more_progress = false;              // There was too much to keep. The result has the rest.
    std::shared_ptr<const StoredResult> result;  // Null until the end.
  };

  // One caller's interest in some work. The work never waits for its tickets, so a slow reader holds up nobody.
  class Ticket {
   public:
    Ticket(Scheduler& scheduler, std::shared_ptr<Flight> flight, int jobs_ahead)
        : scheduler_(scheduler), flight_(std::move(flight)), jobs_ahead_(jobs_ahead) {}
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;
    ~Ticket();

    // Returns as soon as there is news, or after `patience`.
    News Wait(std::chrono::milliseconds patience);

    int jobs_ahead() const { return jobs_ahead_; }

   private:
    Scheduler& scheduler_;
    std::shared_ptr<Flight> flight_;
    int jobs_ahead_;
    bool saw_start_ = false;
    size_t saw_progress_ = 0;
  };

  // All tickets must be gone before the scheduler is.
  Scheduler(Runner& runner, QueueLimits limits, Metrics& metrics, Runner* spare = nullptr);
  ~Scheduler();

  // Throws StatusError, with a time to wait, if the tenant's queue is full.
  std::unique_ptr<Ticket> Submit(const std::string& tenant, Urgency urgency, Work work);

  const QueueLimits& limits() const { return limits_; }

 private:
  void CheckRoom(const std::string& tenant, Urgency urgency, const Work& work);
  void RunNext();
  void RunOnSpare(const std::stop_token& stop);
  std::shared_ptr<Flight> NextForSpare();
  static void AddProgress(Flight& flight, const v1::Progress& progress);
  void Finish(const std::shared_ptr<Flight>& flight, std::shared_ptr<const StoredResult> result);
  void Leave(const std::shared_ptr<Flight>& flight);
  void Retire(const std::shared_ptr<Flight>& flight);

  Runner& runner_;
  const QueueLimits limits_;
  Metrics& metrics_;
  std::mutex mutex_;  // Guards the flights too.
  FairQueue<std::shared_ptr<Flight>> queue_;
  std::map<std::string, std::shared_ptr<Flight>> flights_;  // By key, while others may join.
  double typical_seconds_ = 0.1;
  std::map<std::string, int> running_;                   // By tenant.
  std::map<std::string, Clock::time_point> spare_used_;  // By tenant.
  std::condition_variable_any queued_;
  std::unique_ptr<boost::asio::thread_pool> pool_;
  Runner* const spare_;
  std::jthread spare_thread_;
};

}  // namespace carina::server
