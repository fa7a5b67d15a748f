#include "server/jobs/scheduler.h"

// Boost 1.74's Asio uses std::exchange without including this.
#include <utility>
//
#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <cmath>
#include <condition_variable>
#include <set>

namespace carina::server {

struct Scheduler::Flight {
  Work work;
  Urgency urgency;
  Clock::time_point queued_at = Clock::now();
  int tickets = 0;
  std::stop_source stop;
  News news;  // All of it.
  std::condition_variable changed;
};

Scheduler::Ticket::~Ticket() { scheduler_.Leave(flight_); }

Scheduler::News Scheduler::Ticket::Wait(std::chrono::milliseconds patience) {
  std::unique_lock lock(scheduler_.mutex_);
  const News& all = flight_->news;
  flight_->changed.wait_for(lock, patience, [&] {
    return all.started != saw_start_ || all.progress.size() > saw_progress_ || all.result != nullptr;
  });
  News news{.started = all.started && !saw_start_,
            .progress = {all.progress.begin() + static_cast<std::ptrdiff_t>(saw_progress_), all.progress.end()},
            .result = all.result};
  saw_start_ = all.started;
  saw_progress_ = all.progress.size();
  return news;
}

Scheduler::Scheduler(Runner& runner, QueueLimits limits, Metrics& metrics)
    : runner_(runner),
      limits_(limits),
      metrics_(metrics),
      pool_(std::make_unique<boost::asio::thread_pool>(limits.workers)) {}

Scheduler::~Scheduler() { pool_->join(); }

std::unique_ptr<Scheduler::Ticket> Scheduler::Submit(const std::string& tenant, Urgency urgency, Work work) {
  const std::lock_guard lock(mutex_);
  int jobs_ahead = static_cast<int>(queue_.size());
  std::shared_ptr<Flight> flight;
  if (const auto found = flights_.find(work.key); found != flights_.end()) {
    flight = found->second;
    metrics_.merged_requests.Increment();
    jobs_ahead = flight->news.started ? 0 : jobs_ahead - 1;
    if (urgency < flight->urgency && queue_.Remove(flight)) {
      flight->urgency = urgency;
      queue_.Push(tenant, urgency, flight);
    }
  } else {
    CheckRoom(tenant, urgency, work);
    flight = std::make_shared<Flight>();
    flight->work = std::move(work);
    flight->urgency = urgency;
    flights_[flight->work.key] = flight;
    queue_.Push(tenant, urgency, flight);
    metrics_.queue_depth.Set(static_cast<double>(queue_.size()));
    boost::asio::post(*pool_, [this] { RunNext(); });
  }
  ++flight->tickets;
  return std::make_unique<Ticket>(*this, flight, jobs_ahead);
}

void Scheduler::CheckRoom(const std::string& tenant, Urgency urgency, const Work& work) {
  const auto* waiting = queue_.Waiting(tenant, urgency);
  if (waiting == nullptr) return;
  int64_t bytes = std::ssize(*work.model);
  std::set<Blob> counted = {work.model};  // The jobs of a sweep share theirs.
  for (const auto& flight : *waiting)
    bytes += counted.insert(flight->work.model).second ? std::ssize(*flight->work.model) : 0;
  if (std::ssize(*waiting) < limits_.max_jobs && (counted.size() == 1 || bytes <= limits_.max_model_bytes)) return;
  // Long enough for half of the backlog to clear.
  const double seconds = typical_seconds_ * static_cast<double>(waiting->size()) / 2 / limits_.workers;
  const std::chrono::milliseconds wait(std::lround(1000 * std::clamp(seconds, 0.05, 10.0)));
  throw StatusError(Code::kResourceExhausted, "the queue is full with {} of your jobs; try again in {} ms",
                    waiting->size(), wait.count())
      .RetryAfter(wait);
}

void Scheduler::RunNext() {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Flight> flight = queue_.Pop().value_or(nullptr);
  if (flight == nullptr) return;  // It was cancelled while it waited.
  metrics_.queue_depth.Set(static_cast<double>(queue_.size()));
  metrics_.queue_wait_seconds.Observe(SecondsSince(flight->queued_at));
  metrics_.running_jobs.Increment();
  flight->news.started = true;
  flight->changed.notify_all();
  lock.unlock();

  const Clock::time_point start = Clock::now();
  Result result;
  try {
    result = runner_.Run(flight->work, flight->stop.get_token(), [&](const v1::Progress& progress) {
      const std::lock_guard guard(mutex_);
      flight->news.progress.push_back(progress);
      flight->changed.notify_all();
    });
  } catch (const std::exception&) {
    result = CurrentFailure();
  }

  lock.lock();
  typical_seconds_ += (SecondsSince(start) - typical_seconds_) / 8;
  metrics_.running_jobs.Decrement();
  Retire(flight);
  flight->work.model = nullptr;
  flight->news.result = std::make_shared<const Result>(std::move(result));
  flight->changed.notify_all();
}

void Scheduler::Leave(const std::shared_ptr<Flight>& flight) {
  std::unique_lock lock(mutex_);
  if (--flight->tickets > 0 || flight->news.result != nullptr) return;
  Retire(flight);
  queue_.Remove(flight);
  metrics_.queue_depth.Set(static_cast<double>(queue_.size()));
  lock.unlock();
  flight->stop.request_stop();
}

void Scheduler::Retire(const std::shared_ptr<Flight>& flight) {
  // After a cancellation the key may belong to a newer flight.
  const auto found = flights_.find(flight->work.key);
  if (found != flights_.end() && found->second == flight) flights_.erase(found);
}

}  // namespace carina::server
