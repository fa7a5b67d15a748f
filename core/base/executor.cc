#include "core/base/executor.h"

// Boost 1.74's Asio uses std::exchange without including this.
#include <utility>
//
#include <algorithm>
#include <atomic>
#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace carina {
namespace {

// Shared with the pool's threads, which may get to it only after the loop has ended.
struct Loop {
  Loop(size_t count, const std::function<void(size_t)>& step)
      : step(step), failures(count), unfinished(count), count(count) {}

  void TakeSteps() {
    for (size_t index = next++; index < count; index = next++) {
      try {
        // Steps are handed out in order, so all those before a failed one have begun and the later ones can be skipped.
        if (index < first_failure) step(index);
      } catch (...) {
        failures[index] = std::current_exception();
        first_failure = std::min(first_failure.load(), index);
      }
      if (--unfinished == 0) {
        const std::lock_guard lock(mutex);
        finished.notify_all();
      }
    }
  }

  // Not a std::latch: on Windows, that of g++ 12 can miss the last step's signal and wait for ever.
  void AwaitSteps() {
    std::unique_lock lock(mutex);
    finished.wait(lock, [this] { return unfinished == 0; });
  }

  const std::function<void(size_t)>& step;
  std::vector<std::exception_ptr> failures;
  std::atomic<size_t> unfinished;
  std::mutex mutex;
  std::condition_variable finished;
  size_t count;
  std::atomic<size_t> next = 0;
  std::atomic<size_t> first_failure = SIZE_MAX;
};

}  // namespace

Executor::Executor(int threads)
    : threads_(threads > 0 ? threads : std::max(1, static_cast<int>(std::thread::hardware_concurrency()))) {
  if (threads_ > 1) pool_ = std::make_unique<boost::asio::thread_pool>(threads_ - 1);
}

Executor::~Executor() = default;

void Executor::ForEach(size_t count, const std::function<void(size_t)>& step) {
  const auto loop = std::make_shared<Loop>(count, step);
  for (size_t helper = 1; helper < std::min<size_t>(threads_, count); ++helper) {
    boost::asio::post(*pool_, [loop] { loop->TakeSteps(); });
  }
  loop->TakeSteps();
  loop->AwaitSteps();
  for (const std::exception_ptr& failure : std::exchange(loop->failures, {})) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace carina
