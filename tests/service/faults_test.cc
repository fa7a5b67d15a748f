#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>
#include <future>

#include "os/files.h"
#include "tests/service/calls.h"

namespace carina::test {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

std::vector<fs::path> CacheFiles(const ServerProcess& server, std::string_view suffix = "") {
  std::vector<fs::path> files;
  std::error_code absent;
  for (const auto& file : fs::recursive_directory_iterator(server.folder() / "cache/blobs/v1", absent)) {
    if (!file.is_directory(absent) && file.path().string().ends_with(suffix)) files.push_back(file);
  }
  return files;
}

std::string RestartsFor(const std::string& reason) { return "carina_worker_restarts_total{reason=\"" + reason + "\"}"; }

// A server whose one worker is frozen, so that a job stays in flight until the test lets it go.
class FrozenWorker : public ::testing::Test {
 protected:
  void SetUp() override { server.SignalWorkers(SIGSTOP); }

  std::future<client::Compilation> StartJob() {
    auto call = std::async(std::launch::async, [this] { return CompileWith({server.address()}); });
    server.AwaitMetric("carina_compilations_total", 1);
    return call;
  }

  ServerProcess server{"--workers 1 --drain-delay 300ms"};
};

TEST_F(FrozenWorker, AKilledWorkerIsReplacedAndTheClientGetsItsBytes) {
  auto call = StartJob();
  server.SignalWorkers(SIGKILL);

  EXPECT_TRUE(call.get().artifact == ExpectedArtifact());
  EXPECT_EQ(server.Metric(RestartsFor("killed")), 1);
}

TEST_F(FrozenWorker, ACrashFailsThatJobAndIsNotCached) {
  auto call = StartJob();
  server.SignalWorkers(SIGSEGV);
  server.SignalWorkers(SIGCONT);

  EXPECT_THAT([&] { call.get(); }, ::testing::ThrowsMessage<StatusError>(::testing::HasSubstr("crashed")));
  EXPECT_TRUE(CompileWith({server.address()}).artifact == ExpectedArtifact());
}

TEST_F(FrozenWorker, ADeadlineStopsTheWork) {
  const auto context = ContextWith();
  context->set_deadline(std::chrono::system_clock::now() + 1s);

  EXPECT_EQ(Drain(*StubOf(server)->Compile(context.get(), InlineRequest())).error_code(), grpc::DEADLINE_EXCEEDED);
  server.AwaitMetric(RestartsFor("cancelled"), 1);
}

TEST_F(FrozenWorker, CtrlCCancelsTheRemoteJob) {
  WriteFile(server.folder() / "m.tflite", SampleModel());
  Process client("exec env --default-signal carina compile m.tflite -o out.tflite --server " + server.address(),
                 server.folder().path());
  server.AwaitMetric("carina_compilations_total", 1);
  client.Signal(SIGINT);

  EXPECT_EQ(client.Wait(), 128 + SIGINT);
  server.AwaitMetric(RestartsFor("cancelled"), 1);
  EXPECT_FALSE(fs::exists(server.folder() / "out.tflite"));
}

TEST_F(FrozenWorker, TheClientResumesAfterTheServerIsKilled) {
  auto call = StartJob();
  const pid_t orphan = server.Workers().at(0);
  server.process().Signal(SIGKILL);
  kill(orphan, SIGCONT);
  server.Restart();

  EXPECT_TRUE(call.get().artifact == ExpectedArtifact());
}

TEST_F(FrozenWorker, SigtermTurnsUnreadyAndFinishesOpenJobs) {
  auto call = StartJob();
  server.process().Signal(SIGTERM);
  AwaitTrue("unready",
            [&] { return RunShell("curl -s --noproxy '*' " + server.url() + "/readyz").out == "stopping\n"; });
  server.SignalWorkers(SIGCONT);

  EXPECT_TRUE(call.get().artifact == ExpectedArtifact());
  EXPECT_EQ(server.process().Wait(), 0);
}

TEST_F(FrozenWorker, AReaderThatNeverReadsHoldsUpNobody) {
  const auto stub = StubOf(server);
  const auto context = ContextWith();
  const auto unread = stub->Compile(context.get(), InlineRequest());
  server.AwaitMetric("carina_compilations_total", 1);
  server.SignalWorkers(SIGCONT);

  for (const int variant : {0, 1})
    EXPECT_TRUE(CompileWith({server.address()}, variant).artifact == ExpectedArtifact(variant));
  context->TryCancel();
}

TEST(Faults, OneTenantsLongJobsDoNotHoldUpAnothersShortOne) {
  const TempFolder folder;
  WriteFile(folder / "tokens", "slow s\nquick q\n");
  const ServerProcess server("--workers 1 --short-job-time 1min --tokens " + folder / "tokens");
  server.SignalWorkers(SIGSTOP);
  auto slow = std::async(std::launch::async, [&] { return CompileWith({server.address(), "s"}); });
  server.AwaitMetric("carina_compilations_total", 1);

  EXPECT_TRUE(CompileWith({server.address(), "q"}).artifact == ExpectedArtifact());
  server.SignalWorkers(SIGCONT);
  EXPECT_TRUE(slow.get().artifact == ExpectedArtifact());
}

TEST(Faults, AHangEndsAtTheTimeLimit) {
  const ServerProcess server("--workers 1 --job-timeout 100ms");
  server.SignalWorkers(SIGSTOP);
  EXPECT_EQ(CodeOf([&] { CompileWith({server.address()}); }), Code::kDeadlineExceeded);
  EXPECT_EQ(server.Metric(RestartsFor("timeout")), 1);
}

TEST(Faults, AJobThatPassesTheMemoryLimitFailsAlone) {
  const ServerProcess server("--workers 1 --worker-threads 1 --worker-memory 40MiB");
  EXPECT_EQ(CodeOf([&] { CompileWith({server.address()}, 0, std::string(41 << 20, 'x')); }), Code::kResourceExhausted);
  EXPECT_EQ(server.Metric(RestartsFor("memory")), 1);
  EXPECT_TRUE(CompileWith({server.address()}).artifact == ExpectedArtifact());
}

TEST(Faults, DamagedEntriesAreCompiledAgain) {
  ServerProcess server;
  CompileWith({server.address()});
  for (const fs::path& file : CacheFiles(server)) {
    std::string bytes = ReadFile(file);
    bytes[bytes.size() / 2] ^= 1;
    WriteFile(file, bytes);
  }
  server.Restart();

  EXPECT_TRUE(CompileWith({server.address()}).artifact == ExpectedArtifact());
  EXPECT_EQ(server.Metric("carina_cache_damaged_entries_total"), 2);
}

TEST(Faults, AKillDuringACacheWriteLeavesNothingWrong) {
  ServerProcess server;
  CompileWith({server.address()});
  // The write lasts some milliseconds, so the kill may come too late and need another try.
  for (size_t padding = 48 << 20; CacheFiles(server, kUnfinishedSuffix).empty(); padding += 8) {
    ASSERT_LT(padding, (48 << 20) + 100) << "never caught a write";
    const std::string model = SampleModel() + std::string(padding, '\0');
    auto call = std::async(std::launch::async, [&] { return CompileWith({server.address()}, 0, model); });
    while (CacheFiles(server, kUnfinishedSuffix).empty() && call.wait_for(0s) != std::future_status::ready) {
    }
    server.process().Signal(SIGKILL);
    server.process().Wait();
    const bool caught = !CacheFiles(server, kUnfinishedSuffix).empty();
    server.Restart();
    EXPECT_TRUE(call.get().artifact == ExpectedArtifact(0, model));
    if (caught) break;
  }
  EXPECT_THAT(CacheFiles(server, kUnfinishedSuffix), ::testing::IsEmpty());
  EXPECT_TRUE(CompileWith({server.address()}).report.cache_hit());
}

TEST(Faults, AFullDiskOnlyCostsTheCache) {
  ServerProcess server("--memory-cache-size 1MiB");
  const rlimit full = {1000, RLIM_INFINITY};
  ASSERT_EQ(prlimit(server.process().id(), RLIMIT_FSIZE, &full, nullptr), 0);
  const std::string model = SampleModel() + std::string(5 << 20, '\0');
  const client::Compilation compilation = CompileWith({server.address()}, 0, model);

  EXPECT_TRUE(compilation.artifact == ExpectedArtifact(0, model));
  EXPECT_EQ(server.Metric(R"(carina_store_errors_total{store="disk"})"), 2);
  EXPECT_THAT(CacheFiles(server), ::testing::IsEmpty());
  v1::GetJobRequest request;
  request.set_id(compilation.job_id);
  v1::GetJobResponse job;
  EXPECT_TRUE(StubOf(server)->GetJob(ContextWith().get(), request, &job).ok());
}

// Answers with an artifact that is not the one whose digest it gives.
class LyingServer : public v1::Compiler::Service {
  grpc::Status Compile(grpc::ServerContext* /*context*/, const v1::CompileRequest* /*request*/,
                       grpc::ServerWriter<v1::CompileResponse>* writer) override {
    v1::CompileResponse response;
    response.mutable_job()->set_artifact_digest(std::string(64, '0'));
    writer->Write(response);
    response.set_artifact_chunk("something else");
    writer->Write(response);
    return grpc::Status::OK;
  }
};

TEST(Faults, TheClientChecksTheArtifactsDigest) {
  LyingServer service;
  int port = 0;
  const auto server = grpc::ServerBuilder()
                          .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
                          .RegisterService(&service)
                          .BuildAndStart();
  EXPECT_EQ(CodeOf([&] { CompileWith({.server = fmt::format("127.0.0.1:{}", port), .connect_patience = 50ms}); }),
            Code::kDataLoss);
}

}  // namespace
}  // namespace carina::test
