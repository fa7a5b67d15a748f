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

namespace {

// Of a job's progress, which every caller that joins it gets a copy of.
constexpr size_t kMaxProgressBytes = 128 << 10;
// A worker is likely to come free within this time, unless the jobs are long.
constexpr std::chrono::milliseconds kWaitBeforeSpare(250);

std::shared_ptr<const StoredResult> RunOrFail(Runner& runner, const Work& work, const std::stop_token& stop,
                                              const ProgressSink& on_progress) {
  try {
    return runner.Run(work, stop, on_progress);
  } catch (const std::exception&) {
    return StoredResult::Of(CurrentFailure());
  }
}

}  // namespace

struct Scheduler::Flight {
  Work work;
  std::string tenant;
  Urgency urgency;
  Clock::time_point queued_at = Clock::now();
  int tickets = 0;
  bool is_beyond_spare = false;
  size_t progress_bytes = 0;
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
            .has_more_progress = all.has_more_progress,
            .result = all.result};
  saw_start_ = all.started;
  saw_progress_ = all.progress.size();
  return news;
}

Scheduler::Scheduler(Runner& runner, QueueLimits limits, Metrics& metrics, Runner* spare)
    : runner_(runner),
      limits_(limits),
      metrics_(metrics),
      pool_(std::make_unique<boost::asio::thread_pool>(limits.workers)),
      spare_(spare) {
  if (spare != nullptr) spare_thread_ = std::jthread([this](const std::stop_token& stop) { RunOnSpare(stop); });
}

Scheduler::~Scheduler() {
  spare_thread_ = {};
  pool_->join();
}

std::unique_ptr<Scheduler::Ticket> Scheduler::Submit(const std::string& tenant, Urgency urgency, Work work) {
  const std::lock_guard lock(mutex_);
  int jobs_ahead = static_cast<int>(queue_.size());
  std::shared_ptr<Flight> flight;
  if (const auto found = flights_.find(work.key); found != flights_.end()) {
    flight = found->second;
    metrics_.merged_requests.Increment();
    jobs_ahead = flight->news.started ? 0 : std::max(jobs_ahead - 1, 0);
    if (urgency < flight->urgency && queue_.Remove(flight)) {
      flight->urgency = urgency;
      queue_.Push(tenant, urgency, flight);
    }
  } else {
    CheckRoom(tenant, urgency, work);
    flight = std::make_shared<Flight>();
    flight->work = std::move(work);
    flight->tenant = tenant;
    flight->urgency = urgency;
    flights_[flight->work.key] = flight;
    queue_.Push(tenant, urgency, flight);
    metrics_.queue_depth.Set(static_cast<double>(queue_.size()));
    boost::asio::post(*pool_, [this] { RunNext(); });
    queued_.notify_one();
  }
  ++flight->tickets;
  return std::make_unique<Ticket>(*this, flight, jobs_ahead);
}

void Scheduler::CheckRoom(const std::string& tenant, Urgency urgency, const Work& work) {
  const auto* waiting = queue_.Waiting(tenant, urgency);
  if (waiting == nullptr) return;
  int64_t bytes = work.model->size();
  std::set<Blob> counted = {work.model};  // The jobs of a sweep share theirs.
  for (const auto& flight : *waiting)
    bytes += counted.insert(flight->work.model).second ? flight->work.model->size() : 0;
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
  ++running_[flight->tenant];
  flight->news.started = true;
  flight->changed.notify_all();
  lock.unlock();

  const Clock::time_point start = Clock::now();
  auto result = RunOrFail(runner_, flight->work, flight->stop.get_token(), [&](const v1::Progress& progress) {
    const std::lock_guard guard(mutex_);
    AddProgress(*flight, progress);
  });

  lock.lock();
  typical_seconds_ += (SecondsSince(start) - typical_seconds_) / 8;
  metrics_.running_jobs.Decrement();
  --running_[flight->tenant];
  Finish(flight, std::move(result));
}

// To its callers, a job on the spare is still waiting. They hear of it only if it ends there.
void Scheduler::RunOnSpare(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (queued_.wait(lock, stop, [this] { return queue_.size() > 0; }) && !stop.stop_requested()) {
    const std::shared_ptr<Flight> flight = NextForSpare();
    if (flight == nullptr) {
      queued_.wait_for(lock, stop, kWaitBeforeSpare / 4, [] { return false; });
      continue;
    }
    queue_.Remove(flight);
    spare_used_[flight->tenant] = Clock::now();
    const double waited_seconds = SecondsSince(flight->queued_at);
    lock.unlock();
    auto result = RunOrFail(*spare_, flight->work, flight->stop.get_token(), [](const v1::Progress&) {});
    lock.lock();
    // With little memory, even a crash may say nothing about the job.
    const bool is_verdict = result->code() == Code::kOk || result->code() == Code::kInvalidArgument ||
                            result->code() == Code::kFailedPrecondition;
    if (is_verdict || flight->tickets == 0) {
      metrics_.queue_wait_seconds.Observe(waited_seconds);
      flight->news.started = flight->news.has_more_progress = true;
      Finish(flight, std::move(result));
    } else {
      flight->is_beyond_spare = true;
      queue_.Push(flight->tenant, flight->urgency, flight, /*is_first=*/true);
      boost::asio::post(*pool_, [this] { RunNext(); });
    }
    metrics_.queue_depth.Set(static_cast<double>(queue_.size()));
  }
}

// Tenants take turns here too.
std::shared_ptr<Scheduler::Flight> Scheduler::NextForSpare() {
  int most_workers = 0;
  for (const auto& [tenant, workers] : running_) most_workers = std::max(most_workers, workers);
  const Clock::time_point now = Clock::now();
  const auto candidates = queue_.FirstOfEach([&](const std::shared_ptr<Flight>& flight) {
    return !flight->is_beyond_spare && now - flight->queued_at >= kWaitBeforeSpare &&
           running_[flight->tenant] < most_workers;
  });
  const auto next =
      std::ranges::min_element(candidates, {}, [&](const auto& flight) { return spare_used_[flight->tenant]; });
  return next == candidates.end() ? nullptr : *next;
}

void Scheduler::AddProgress(Flight& flight, const v1::Progress& progress) {
  flight.progress_bytes += progress.SpaceUsedLong();
  flight.news.has_more_progress = flight.progress_bytes > kMaxProgressBytes;
  if (flight.news.has_more_progress) return;
  flight.news.progress.push_back(progress);
  flight.changed.notify_all();
}

void Scheduler::Finish(const std::shared_ptr<Flight>& flight, std::shared_ptr<const StoredResult> result) {
  Retire(flight);
  flight->work.model = nullptr;
  flight->news.result = std::move(result);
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
