// The job history outlasts full stores, damage and upgrades.

#include <gmock/gmock.h>

#include <csignal>
#include <fstream>

#include "os/files.h"
#include "proto/convert/digest.h"
#include "proto/convert/text.h"
#include "tests/programs/heavy_models.h"
#include "tests/service/calls.h"
#include "tests/support/files.h"

namespace carina::test {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

std::vector<v1::Job> JobsOf(const ServerProcess& server, const std::string& token = "") {
  v1::ListJobsRequest request;
  request.set_page_size(500);
  v1::ListJobsResponse page;
  const grpc::Status status = StubOf(server)->ListJobs(ContextWith(token).get(), request, &page);
  EXPECT_TRUE(status.ok()) << status.error_message();
  return {page.jobs().begin(), page.jobs().end()};
}

void StopGently(ServerProcess& server) {
  server.process().Signal(SIGTERM);
  EXPECT_EQ(server.process().Wait(), 0);
}

TEST(History, IsNotEvictedByAnotherTenantsModels) {
  const TempFolder folder;
  WriteFile(folder / "tokens", "quiet q\nbusy b\n");
  const RedisProcess redis("--port {port} --maxmemory 12mb --maxmemory-policy allkeys-lru");
  const std::string options = fmt::format("--redis redis://{} --tokens {}", redis.address(), folder / "tokens");
  const ServerProcess server(options);
  CompileWith({server.address(), "q"});
  std::string last_job;
  for (uint32_t seed = 1; seed <= 12; ++seed)
    last_job = CompileWith({server.address(), "b"}, 0, LargeModel((seed == 6 ? 14 : 1) << 20, seed)).job_id;

  EXPECT_EQ(JobsOf(server, "q").size(), 1);
  EXPECT_THAT(RunShell("redis-cli -u redis://" + redis.address() + " info stats").out, HasSubstr("evicted_keys:0\r"));
  // The newest results are the ones that are still shared.
  const ServerProcess other(options);
  EXPECT_TRUE(CompileWith({other.address(), "b"}, 0, LargeModel(1 << 20, 12)).report.cache_hit());
}

TEST(History, TakesRoomFromTheCacheOnAFullDisk) {
  const TempFolder folder;
  if (RunShell("unshare -Urm mount -t tmpfs none .", folder.path()).status != 0)
    GTEST_SKIP() << "this system allows no small file system of our own";
  WriteFile(folder / "large.tflite", LargeModel(1 << 20));
  WriteFile(folder / "small.tflite", LargeModel(16));
  WriteFile(folder / "script", R"sh(set -e
    mkdir disk && mount -t tmpfs -o size=8m none disk
    serve() {
      rm -f out
      carina-server --listen 127.0.0.1:0 --http 127.0.0.1:0 --cache-dir disk >out &
      until grep -qs Dashboard out; do sleep 0.05; done
      export CARINA_SERVER=$(sed -n 's/gRPC on //p' out)
    }
    trap 'kill $!' EXIT
    serve
    carina compile large.tflite -o npu.tflite >/dev/null 2>&1
    cat /dev/zero >disk/others || true
    for job in $(seq 10); do carina compile small.tflite -o npu.tflite >/dev/null 2>&1; done
    kill $! && wait $!
    serve
    curl -sS --noproxy '*' "$(sed -n 's/Dashboard on //p' out)api/v1/jobs")sh");
  const Outcome outcome = RunShell("unshare -Urm bash script", folder.path());
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  v1::ListJobsResponse page;
  FromJson(outcome.out, page);
  EXPECT_EQ(page.jobs_size(), 11);
}

// The parameter is the page of the file that is overwritten.
class DamagedHistory : public ::testing::TestWithParam<int> {};

TEST_P(DamagedHistory, IsSetAsideAndWhatCanBeReadIsKept) {
  constexpr size_t kJobs = 150, kPageBytes = 4096;
  ServerProcess server;
  auto compiler = client::MakeRemoteCompiler({server.address()});
  for (size_t job = 0; job < kJobs; ++job) compiler->Compile({ViewOf(SampleModel())}, Variant());
  compiler = nullptr;
  StopGently(server);
  std::string file = ReadFile(server.folder() / "cache/jobs.sqlite");
  file.replace(GetParam() * kPageBytes, kPageBytes, kPageBytes, 'x');
  WriteFile(server.folder() / "cache/jobs.sqlite", file);
  server.Restart();

  // Only the records on a damaged page are lost, and the first and third pages have none.
  const size_t kept = JobsOf(server).size();
  EXPECT_GE(kept, GetParam() <= 2 ? kJobs : kJobs - 12);
  EXPECT_TRUE(ReadFile(server.folder() / "cache/jobs.sqlite.damaged") == file);
  CompileWith({server.address()});
  StopGently(server);
  server.Restart();
  EXPECT_EQ(JobsOf(server).size(), kept + 1);
}

INSTANTIATE_TEST_SUITE_P(Page, DamagedHistory, ::testing::Values(0, 2, 8));

// tests/service/stored/README.md says what the release was asked to compile.
void ExpectReleasedJobsOpenWhole(const ServerProcess& server, const std::string& answer) {
  const fs::path stored = SourceDir() / "tests/service/stored";
  v1::GetJobResponse then;
  FromJson(ReadFile(stored / answer), then);
  const std::vector<v1::Job> jobs = JobsOf(server);
  ASSERT_EQ(jobs.size(), 2);
  EXPECT_THAT(jobs[0].message(), HasSubstr("bytes"));
  EXPECT_EQ(jobs[1].labels().at("commit"), "abc");
  const std::string path = fmt::format("curl -sS --noproxy '*' {}/api/v1/jobs/{}", server.url(), jobs[1].id());
  v1::GetJobResponse now;
  FromJson(RunShell(path).out, now);
  EXPECT_EQ(now.report().DebugString(), then.report().DebugString());
  EXPECT_EQ(Digest(RunShell(path + "/artifact").out), jobs[1].artifact_digest());
  EXPECT_THAT(RunShell(path + "/header").out, HasSubstr("_ARENA_BYTES"));

  v1::CompileRequest by_digest;
  by_digest.mutable_model()->set_digest(jobs[1].model_digest());
  EXPECT_TRUE(Drain(*StubOf(server)->Compile(ContextWith().get(), by_digest)).ok());
  EXPECT_EQ(server.Metric("carina_cache_damaged_entries_total"), 0);
}

TEST(Upgrade, OpensTheCacheFolderOfTheFirstRelease) {
  ServerProcess server;
  StopGently(server);
  fs::remove_all(server.folder() / "cache");
  fs::copy(SourceDir() / "tests/service/stored/cache", server.folder() / "cache", fs::copy_options::recursive);
  server.Restart();
  ExpectReleasedJobsOpenWhole(server, "cache.json");
}

TEST(Upgrade, OpensTheRedisOfTheFirstRelease) {
  const TempFolder data;
  fs::copy(SourceDir() / "tests/service/stored/dump.rdb", data.path());
  const RedisProcess redis("--port {port} --dir " + data.path().string());
  ExpectReleasedJobsOpenWhole(ServerProcess("--redis redis://" + redis.address()), "redis.json");
}

}  // namespace
}  // namespace carina::test
