#include "server/worker/worker_pool.h"

#include <gmock/gmock.h>

#include <thread>

namespace carina::server {
namespace {

using namespace std::chrono_literals;

// Gives a job to each of two workers that misbehave as the shell script says. Returns how both jobs failed.
Code FailureOf(const std::string& script, std::chrono::milliseconds time_limit = 60s, bool cancel = false) {
  Metrics metrics;
  WorkerPool pool({"/bin/sh", {"sh", "-c", script}, 2, time_limit}, metrics);
  std::array<Code, 2> codes = {};
  std::vector<std::jthread> jobs;
  for (Code& code : codes) {
    jobs.emplace_back([&](const std::stop_token& stop) {
      try {
        pool.Run({.model = BlobOf(std::string(1 << 20, 'x'))}, stop, [](const v1::Progress&) {});
      } catch (const StatusError& error) {
        code = error.code();
      }
    });
  }
  for (std::jthread& job : jobs) {
    if (cancel) job.request_stop();
    job.join();
  }
  EXPECT_EQ(codes[0], codes[1]);
  return codes[0];
}

TEST(WorkerPool, ACrashIsAFaultOfOurOwn) {
  EXPECT_EQ(FailureOf("head -c 1 >/dev/null; kill -SEGV $$"), Code::kInternal);
}

TEST(WorkerPool, AKillIsWorthARetry) {
  EXPECT_EQ(FailureOf("head -c 1 >/dev/null; kill -KILL $$"), Code::kUnavailable);
}

TEST(WorkerPool, AHangEndsAtTheTimeLimit) { EXPECT_EQ(FailureOf("exec sleep 60", 50ms), Code::kDeadlineExceeded); }

TEST(WorkerPool, CancellingEndsAHang) { EXPECT_EQ(FailureOf("exec sleep 60", 60s, true), Code::kCancelled); }

}  // namespace
}  // namespace carina::server
