#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "server/base/clock.h"

namespace carina::server {

// Calls `on_silence` from a thread of its own, once, if Feed() is not called for `patience`.
class Watchdog {
 public:
  Watchdog(std::chrono::milliseconds patience, std::function<void()> on_silence)
      : thread_([this, patience, on_silence = std::move(on_silence)](const std::stop_token& stop) {
          std::unique_lock lock(mutex_);
          while (!stop.stop_requested() && Clock::now() < fed_ + patience)
            never_.wait_until(lock, stop, fed_ + patience, [] { return false; });
          if (!stop.stop_requested()) on_silence();
        }) {}

  void Feed() {
    const std::lock_guard lock(mutex_);
    fed_ = Clock::now();
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any never_;
  Clock::time_point fed_ = Clock::now();
  std::jthread thread_;
};

}  // namespace carina::server
