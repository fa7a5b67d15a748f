#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace boost::asio {
class thread_pool;  // NOLINT(readability-identifier-naming)
}

namespace carina {

// A Boost.Asio thread pool for loops whose steps are independent. Thread-safe: several jobs may share one.
class Executor {
 public:
  // `threads` counts the calling thread, so 1 starts none. 0 means one for each core.
  explicit Executor(int threads = 1);
  ~Executor();

  int threads() const { return threads_; }

  // Calls `step` with 0 to count - 1 and returns when all calls have. The caller takes steps too, so loops may nest.
  // If steps throw, the exception of the lowest index is rethrown, whatever the number of threads.
  void ForEach(size_t count, const std::function<void(size_t)>& step);

 private:
  int threads_;
  std::unique_ptr<boost::asio::thread_pool> pool_;
};

}  // namespace carina
