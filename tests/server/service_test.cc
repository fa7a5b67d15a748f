#include "server/jobs/service.h"

#include <gtest/gtest.h>

#include <latch>
#include <thread>

#include "server/store/cache.h"
#include "server/store/sqlite_log.h"
#include "tests/programs/process.h"

namespace carina::server {
namespace {

class CountingRunner : public Runner {
 public:
  std::shared_ptr<const StoredResult> Run(const Work& /*work*/, const std::stop_token& /*stop*/,
                                          const ProgressSink& /*on_progress*/) override {
    ++runs;
    gate.wait();
    return StoredResult::Of({});
  }

  std::atomic<int> runs = 0;
  std::latch gate{1};
};

class ServiceTest : public ::testing::Test {
 protected:
  // An upload that sends 100 bytes, and then calls `meanwhile` before it ends.
  void Upload(const std::string& tenant, const std::function<void()>& meanwhile) {
    service.UploadModel(tenant, [&](v1::UploadModelRequest& piece) {
      if (!piece.chunk().empty()) return meanwhile(), false;
      piece.set_chunk(std::string(100, 'x'));
      return true;
    });
  }

  Metrics metrics;
  Cache cache{1 << 20, {}, metrics};
  std::unique_ptr<JobLog> log = OpenSqliteLog(":memory:", 100);
  History history{*log, metrics};
  CountingRunner runner;
  Scheduler scheduler{runner, {.workers = 1, .max_jobs = 2, .max_model_bytes = 1}, metrics};
  Access access{{}};
  Budget memory{"memory", 64 << 20, metrics};
  Service service{{access, cache, scheduler, history, metrics, memory}, {.max_model_bytes = 100}};
};

TEST_F(ServiceTest, OneTenantsStalledUploadsLeaveRoomForAnothers) {
  Upload("a", [&] {
    Upload("a", [&] {
      EXPECT_THROW(Upload("a", [] {}), StatusError);
      EXPECT_NO_THROW(Upload("b", [] {}));
    });
  });
}

TEST_F(ServiceTest, AnUploadThatCouldNotEndIsRefusedBeforeItsFirstByte) {
  Upload("a", [&] {
    Upload("a", [&] {
      int pieces = 0;
      const auto announce = [&](v1::UploadModelRequest& piece) { return piece.set_total_bytes(100), ++pieces < 3; };
      EXPECT_THROW(service.UploadModel("a", announce), StatusError);
      EXPECT_EQ(pieces, 1);
    });
  });
}

TEST_F(ServiceTest, AnEstimateWaitsForItsOwnJobsWhenTheQueueIsFull) {
  const auto model = BlobOf("model");
  const auto running = scheduler.Submit("b", Urgency::kInteractive, {.key = "running", .model = model});
  test::AwaitTrue("a start", [&] { return runner.runs == 1; });
  v1::EstimateRequest request;
  request.mutable_model()->set_content("model");
  for (const int budget : {1, 2, 3}) request.add_targets()->set_arena_cache_size(budget);
  // Another call of the same tenant holds one of its two places.
  v1::EstimateRequest other = request;
  other.mutable_targets()->DeleteSubrange(1, 2);
  other.mutable_targets(0)->set_arena_cache_size(4);
  const std::jthread other_call([&] { service.Estimate({"a", [] { return false; }}, other, [](auto&, auto&) {}); });
  test::AwaitTrue("a waiting job", [&] { return metrics.queue_depth.Value() == 1; });

  int answers = 0;
  std::once_flag opened;
  const auto open_when_waiting = [&] {
    std::call_once(opened, [&] { runner.gate.count_down(); });
    return false;
  };
  EXPECT_NO_THROW(service.Estimate({"a", open_when_waiting}, request, [&](auto&, auto&) { ++answers; }));
  open_when_waiting();
  EXPECT_EQ(answers, 3);
}

}  // namespace
}  // namespace carina::server
