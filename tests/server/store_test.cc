// One contract for the local store and the shared one.

#include <gmock/gmock.h>

#include "server/redis/redis_store.h"
#include "server/store/disk_store.h"
#include "server/store/history.h"
#include "server/store/sqlite_log.h"
#include "tests/programs/servers.h"

namespace carina::server {
namespace {

using ::testing::ElementsAre;

constexpr int kJobsKept = 5;

class StoreContract : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "Redis") redis.emplace();
    Reopen();
  }

  void Reopen() {
    if (redis) {
      const auto store = std::make_shared<RedisStore>(ParseRedisUrl("redis://" + redis->address()), kJobsKept,
                                                      std::chrono::seconds(10), metrics);
      blobs = store;
      log = store;
    } else {
      blobs = std::make_shared<DiskStore>(folder / "blobs", 16 << 20, metrics);
      log = OpenSqliteLog(folder / "jobs.sqlite", kJobsKept);
    }
  }

  // Each job's id is its number, and it is labelled odd or even.
  void Record(const std::string& tenant, int count) {
    History history(*log, metrics);
    for (int i = 1; i <= count; ++i) {
      v1::Job job;
      job.set_id(std::to_string(i));
      job.set_model_name(i <= 2 ? "old" : "new");
      (*job.mutable_labels())["parity"] = i % 2 == 0 ? "even" : "odd";
      history.Append(tenant, job);
    }
  }

  // The ids of each page.
  std::vector<std::string> Pages(const std::string& tenant, v1::ListJobsRequest request = {}) {
    std::vector<std::string> pages;
    do {
      const v1::ListJobsResponse page = History(*log, metrics).List(tenant, request);
      pages.emplace_back();
      for (const v1::Job& job : page.jobs()) pages.back() += job.id();
      request.set_page_token(page.next_page_token());
    } while (!request.page_token().empty());
    return pages;
  }

  Metrics metrics;
  test::TempFolder folder;
  std::optional<test::RedisProcess> redis;
  std::shared_ptr<BlobStore> blobs;
  std::shared_ptr<JobLog> log;
};

TEST_P(StoreContract, KeepsAnyBytesAcrossARestart) {
  std::string large(3 << 20, '\0');
  for (size_t i = 0; i < large.size(); ++i) large[i] = static_cast<char>(i * 7);
  EXPECT_TRUE(blobs->Put("large", BlobOf(large)));
  EXPECT_TRUE(blobs->Put("empty", BlobOf(std::string())));
  Reopen();

  EXPECT_TRUE(blobs->Get("large")->text() == large);
  EXPECT_EQ(blobs->Get("empty")->text(), "");
  EXPECT_EQ(blobs->Get("absent"), nullptr);
}

TEST_P(StoreContract, ADamagedEntryIsAMiss) {
  blobs->Put("key", BlobOf("payload"));
  const std::string damage =
      redis ? "redis-cli -u redis://" + redis->address() + " append carina:v1:blob:key x" : "printf x >> blobs/ke/key";
  ASSERT_EQ(test::RunShell(damage, folder.path()).status, 0);

  EXPECT_EQ(blobs->Get("key"), nullptr);
  EXPECT_EQ(metrics.damaged_entries.Value(), 1);
}

TEST_P(StoreContract, HistoryIsPagedAndFiltered) {
  Record("a", 5);
  Reopen();
  v1::ListJobsRequest request;
  request.set_page_size(2);
  EXPECT_THAT(Pages("a", request), ElementsAre("54", "32", "1"));
  (*request.mutable_labels())["parity"] = "odd";
  EXPECT_THAT(Pages("a", request), ElementsAre("53", "1"));
  request.set_model("new");
  EXPECT_THAT(Pages("a", request), ElementsAre("53"));
}

TEST_P(StoreContract, HistoryIsBoundedAndSeparateForEachTenant) {
  Record("quiet", 1);
  Record("busy", 9);
  History history(*log, metrics);

  EXPECT_THAT(Pages("busy"), ElementsAre("98765"));
  EXPECT_THAT(Pages("quiet"), ElementsAre("1"));
  EXPECT_EQ(history.Find("busy", "7").id(), "7");
  EXPECT_THROW(history.Find("quiet", "7"), StatusError);
}

INSTANTIATE_TEST_SUITE_P(Stores, StoreContract, ::testing::Values("Disk", "Redis"),
                         [](const auto& each) { return each.param; });

}  // namespace
}  // namespace carina::server
