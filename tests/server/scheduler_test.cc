#include "server/jobs/scheduler.h"

#include <gmock/gmock.h>

#include <condition_variable>
#include <thread>

#include "server/jobs/caching_runner.h"
#include "server/store/cache.h"
#include "tests/programs/process.h"

namespace carina::server {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using enum Urgency;

// Holds every job until it is opened. The artifact is the key, and the key "bad" fails.
class GatedRunner : public Runner {
 public:
  std::shared_ptr<const StoredResult> Run(const Work& work, const std::stop_token& stop,
                                          const ProgressSink& on_progress) override {
    on_progress({});
    std::unique_lock lock(mutex_);
    started_.push_back(work.key);
    if (!changed_.wait(lock, stop, [this] { return open_; })) throw Cancelled();
    if (work.key == "bad") throw InputError("a bad model");
    Result result;
    result.set_artifact(work.key);
    return StoredResult::Of(result);
  }

  void Open() {
    const std::lock_guard lock(mutex_);
    open_ = true;
    changed_.notify_all();
  }

  std::vector<std::string> started() {
    const std::lock_guard lock(mutex_);
    return started_;
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool open_ = false;
  std::vector<std::string> started_;
};

Work WorkOf(const std::string& key) { return {.key = key, .model = BlobOf("model")}; }

Result Await(Scheduler::Ticket& ticket) {
  std::shared_ptr<const StoredResult> result;
  test::AwaitTrue("a result", [&] { return (result = ticket.Wait(100ms).result) != nullptr; });
  Result whole = result->head();
  whole.set_artifact(std::string(result->artifact()));
  return whole;
}

class SchedulerTest : public ::testing::Test {
 protected:
  auto Submit(const std::string& key, const std::string& tenant = "a", Urgency urgency = kInteractive) {
    return scheduler.Submit(tenant, urgency, WorkOf(key));
  }

  auto Occupy() {
    auto ticket = Submit("first");
    test::AwaitTrue("the start", [&] { return !runner.started().empty(); });
    return ticket;
  }

  Metrics metrics;
  GatedRunner runner;
  Scheduler scheduler{runner, {.workers = 1, .max_jobs = 3}, metrics};
};

TEST_F(SchedulerTest, ALateTicketSharesTheRunAndSeesItsEarlierProgress) {
  auto first = Occupy();
  const auto late = Submit("first");
  first = nullptr;

  EXPECT_EQ(late->Wait(0ms).progress.size(), 1);
  runner.Open();
  EXPECT_EQ(Await(*late).artifact(), "first");
  EXPECT_THAT(runner.started(), ElementsAre("first"));
}

TEST_F(SchedulerTest, WorkStopsWhenItsLastTicketIsGone) {
  auto running = Occupy();
  Submit("abandoned");
  running = nullptr;
  const auto again = Submit("first");

  test::AwaitTrue("the second start", [&] { return runner.started().size() == 2; });
  runner.Open();
  EXPECT_EQ(Await(*again).code(), 0);
  EXPECT_THAT(runner.started(), ElementsAre("first", "first"));
}

TEST_F(SchedulerTest, TenantsTakeTurnsAndInteractiveWorkGoesFirst) {
  const std::array tickets = {
      Occupy(),          Submit("batch", "b", kBatch), Submit("promoted", "c", kBatch), Submit("a1"), Submit("a2"),
      Submit("b1", "b"), Submit("promoted", "c")};
  runner.Open();
  for (const auto& ticket : tickets) Await(*ticket);

  EXPECT_THAT(runner.started(), ElementsAre("first", "a1", "b1", "promoted", "a2", "batch"));
}

TEST_F(SchedulerTest, AFullQueueRefusesItsOwnTenantOnlyAndSaysWhenToRetry) {
  const std::array tickets = {Occupy(), Submit("1"), Submit("2"), Submit("3")};

  EXPECT_THAT([&] { Submit("4"); },
              ::testing::Throws<StatusError>(::testing::Property(&StatusError::retry_after, ::testing::Gt(0ms))));
  EXPECT_EQ(Submit("4", "b")->jobs_ahead(), 3);
  EXPECT_NO_THROW(Submit("3"));
}

// It is quick, but for the key "long", which passes its limit.
class SpareRunner : public Runner {
 public:
  std::shared_ptr<const StoredResult> Run(const Work& work, const std::stop_token& /*stop*/,
                                          const ProgressSink& /*on_progress*/) override {
    ++runs;
    if (work.key == "long") throw StatusError(Code::kDeadlineExceeded, "too long");
    Result result;
    result.set_artifact("spare");
    return StoredResult::Of(result);
  }

  std::atomic<int> runs = 0;
};

TEST(Spare, RunsTheShortJobsOfATenantThatHasNoWorker) {
  Metrics metrics;
  GatedRunner runner;
  SpareRunner spare;
  Scheduler scheduler(runner, {.workers = 1}, metrics, &spare);
  const auto running = scheduler.Submit("a", kInteractive, WorkOf("running"));
  test::AwaitTrue("the start", [&] { return !runner.started().empty(); });
  const auto own = scheduler.Submit("a", kInteractive, WorkOf("own"));
  const auto slow = scheduler.Submit("b", kInteractive, WorkOf("long"));

  EXPECT_EQ(Await(*scheduler.Submit("b", kInteractive, WorkOf("short"))).artifact(), "spare");
  EXPECT_EQ(spare.runs, 2);
  runner.Open();
  EXPECT_EQ(Await(*slow).artifact(), "long");
  EXPECT_EQ(Await(*own).artifact(), "own");
}

TEST(FairQueue, BatchWorkIsNotStarved) {
  FairQueue<int> queue;
  queue.Push("patient", kBatch, -1);
  for (int i = 0; i < 100; ++i) queue.Push("greedy", kInteractive, i);
  int turns = 1;
  while (queue.Pop() != -1) ++turns;
  EXPECT_EQ(turns, FairQueue<int>::kBatchShare);
}

TEST(CachingRunner, RacingCallersCompileEachKeyOnceAndFailuresAreNotCached) {
  Metrics metrics;
  GatedRunner compiler;
  compiler.Open();
  Cache cache(1 << 20, {}, metrics);
  CachingRunner runner(compiler, cache, nullptr, metrics);
  Scheduler scheduler(runner, {.workers = 4}, metrics);
  std::vector<std::jthread> callers(8);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      for (int i = 0; i < 50; ++i) {
        EXPECT_EQ(Await(*scheduler.Submit("a", kBatch, WorkOf(std::to_string(i)))).artifact(), std::to_string(i));
      }
    });
  }
  callers.clear();
  EXPECT_EQ(metrics.compilations.Value(), 50);

  for (int i = 0; i < 2; ++i) EXPECT_EQ(Await(*scheduler.Submit("a", kBatch, WorkOf("bad"))).message(), "a bad model");
  EXPECT_EQ(metrics.compilations.Value(), 52);
}

}  // namespace
}  // namespace carina::server
