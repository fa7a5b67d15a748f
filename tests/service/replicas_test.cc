#include <gtest/gtest.h>

#include <csignal>
#include <thread>

#include "os/files.h"
#include "tests/service/calls.h"

namespace carina::test {
namespace {

constexpr int kReplicaJobs = 500, kDistinctJobs = 24;

class Replicas : public ::testing::Test {
 protected:
  // Each job is made of one of two models, one of them too large to go inline. `on_job` gets each job's number first.
  void RunJobs(const std::function<void(int)>& on_job) {
    const std::array models = {SampleModel(), SampleModel() + std::string(3 << 20, '\0')};
    const auto model_of = [&](int variant) -> const std::string& { return models[variant % 8 == 7 ? 1 : 0]; };
    std::vector<std::string> expected;
    for (int variant = 0; variant < kDistinctJobs; ++variant)
      expected.push_back(ExpectedArtifact(variant, model_of(variant)));
    const auto compiler = client::MakeRemoteCompiler(
        {fmt::format("{},{},{}", replicas[0].address(), replicas[1].address(), replicas[2].address())});
    std::atomic<int> next = 0;
    std::vector<std::jthread> callers(6);
    for (std::jthread& caller : callers) {
      caller = std::jthread([&] {
        for (int job = next++; job < kReplicaJobs; job = next++) {
          on_job(job);
          // New jobs keep coming, each first asked for by several callers at once.
          const int newest = job * kDistinctJobs / kReplicaJobs;
          const int variant = job % 3 == 0 ? job / 3 % (newest + 1) : newest;
          std::string artifact;
          EXPECT_NO_THROW(artifact = compiler->Compile({ViewOf(model_of(variant))}, Variant(variant)).artifact);
          EXPECT_TRUE(artifact == expected[variant]) << job;
        }
      });
    }
  }

  RedisProcess redis;
  std::string options = "--workers 1 --lease-time 3s --redis redis://" + redis.address();
  std::array<ServerProcess, 3> replicas = {ServerProcess(options), ServerProcess(options), ServerProcess(options)};
};

TEST_F(Replicas, WithoutFaultsEachJobIsCompiledOnce) {
  RunJobs([](int) {});

  double compilations = 0;
  for (const ServerProcess& replica : replicas) {
    compilations += replica.Metric("carina_compilations_total");
    EXPECT_GT(replica.Metric("carina_cache_hits_total"), 0);
  }
  EXPECT_EQ(compilations, kDistinctJobs);
}

TEST_F(Replicas, EveryJobGetsItsBytesWhileAReplicaIsKilledAndRedisRestarts) {
  std::mutex mutex;
  RunJobs([&](int job) {
    const std::lock_guard lock(mutex);
    if (job == 106) replicas[0].process().Signal(SIGKILL);
    if (job == 200) redis.Stop();
    if (job == 300) redis.Restart();
  });

  // The two that are left rejoin, and then share results and history again.
  int variant = kDistinctJobs;
  std::string job_id;
  AwaitTrue("a shared result", [&] {
    job_id = CompileWith({replicas[1].address()}, ++variant).job_id;
    return CompileWith({replicas[2].address()}, variant).report.cache_hit();
  });
  v1::GetJobRequest request;
  request.set_id(job_id);
  v1::GetJobResponse job;
  AwaitTrue("a shared job", [&] { return StubOf(replicas[2])->GetJob(ContextWith().get(), request, &job).ok(); });
  EXPECT_GT(job.report().cycles(), 0);
}

}  // namespace
}  // namespace carina::test
