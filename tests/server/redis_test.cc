#include <gtest/gtest.h>

#include "os/files.h"
#include "server/redis/redis_store.h"
#include "server/store/cache.h"
#include "tests/programs/servers.h"

namespace carina::server {
namespace {

using namespace std::chrono_literals;

class RedisTest : public ::testing::Test {
 protected:
  std::unique_ptr<RedisStore> Open(const std::string& url, std::chrono::milliseconds lease_time = 60s,
                                   const std::string& ca = "") {
    RedisSettings settings = ParseRedisUrl(url);
    settings.ca = ca;
    settings.retry_interval = 10ms;
    return std::make_unique<RedisStore>(settings, 10, lease_time, metrics);
  }

  Metrics metrics;
  Blob blob = BlobOf("blob");
};

TEST_F(RedisTest, ALeaseHasOneHolderUntilItIsReleased) {
  const test::RedisProcess redis;
  const auto one = Open("redis://" + redis.address());
  const auto other = Open("redis://" + redis.address());

  EXPECT_TRUE(one->Acquire("job"));
  other->Release("job");
  EXPECT_FALSE(other->Acquire("job"));
  one->Release("job");
  EXPECT_TRUE(other->Acquire("job"));
}

TEST_F(RedisTest, ALiveHolderRenewsItsLeaseAndADeadOnesExpires) {
  const test::RedisProcess redis;
  auto holder = Open("redis://" + redis.address(), 1500ms);
  RedisClient watcher(ParseRedisUrl("redis://" + redis.address()), metrics);
  const auto expiry = [&] { return std::stoll(watcher.Run({"PEXPIRETIME", "carina:v1:lease:job"})[0]); };
  ASSERT_TRUE(holder->Acquire("job"));

  const int64_t first = expiry();
  test::AwaitTrue("a renewal", [&] { return expiry() > first; });
  holder = nullptr;
  const auto heir = Open("redis://" + redis.address());
  EXPECT_FALSE(heir->Acquire("job"));
  test::AwaitTrue("the lease to expire", [&] { return heir->Acquire("job"); });
}

TEST_F(RedisTest, AnOutageIsAMissAndTheStoreRejoins) {
  test::RedisProcess redis;
  const auto store = Open("redis://" + redis.address());
  ASSERT_TRUE(store->Put("key", blob));
  redis.Stop();

  EXPECT_EQ(store->Get("key"), nullptr);
  EXPECT_FALSE(store->Put("key", blob));
  EXPECT_TRUE(store->Acquire("job"));
  redis.Restart();
  test::AwaitTrue("the store to rejoin", [&] { return store->Put("key", blob); });
}

TEST_F(RedisTest, NeedsTheRightPasswordAndAuthority) {
  const test::TempFolder keys;
  const test::TempFolder strangers;
  test::MakeCertificates(keys, {"redis"});
  test::MakeCertificates(strangers, {});
  const test::RedisProcess redis(
      "--port 0 --tls-port {port} --tls-auth-clients no --requirepass p@ss --tls-cert-file " + keys / "redis.pem" +
      " --tls-key-file " + keys / "redis.key");
  const std::string url = "rediss://:p%40ss@" + redis.address() + "/2";
  const std::string ca = ReadFile(keys / "ca.pem");

  EXPECT_TRUE(Open(url, 60s, ca)->Put("key", blob));
  EXPECT_FALSE(Open(url, 60s, ReadFile(strangers / "ca.pem"))->Put("key", blob));
  EXPECT_FALSE(Open("rediss://:wrong@" + redis.address(), 60s, ca)->Put("key", blob));
  // The certificate is for the address, not for this name of it.
  const std::string by_name = "rediss://:p%40ss@localhost" + redis.address().substr(redis.address().find(':'));
  EXPECT_FALSE(Open(by_name, 60s, ca)->Put("key", blob));
}

TEST_F(RedisTest, AHitInTheLocalCacheRestoresWhatRedisHasLost) {
  const test::RedisProcess redis;
  const auto store = Open("redis://" + redis.address());
  Cache cache(1 << 20, {store.get()}, metrics);
  cache.Put("key", blob);
  RedisClient(ParseRedisUrl("redis://" + redis.address()), metrics).Run({"FLUSHALL"});
  ASSERT_EQ(store->Get("key"), nullptr);

  cache.Get("key");
  EXPECT_NE(store->Get("key"), nullptr);
}

}  // namespace
}  // namespace carina::server
