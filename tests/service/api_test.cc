#include <gmock/gmock.h>

#include <csignal>
#include <future>

#include "os/files.h"
#include "proto/convert/digest.h"
#include "proto/convert/text.h"
#include "tests/service/calls.h"
#include "tests/support/files.h"

namespace carina::test {
namespace {

using ::testing::HasSubstr;

TEST(Api, GivesTheBytesOfInProcessAndThenHitsAlsoAfterARestart) {
  ServerProcess server;
  const client::Compilation first = CompileWith({server.address()});
  const client::Compilation second = CompileWith({server.address()});
  server.Restart();
  const client::Compilation third = CompileWith({server.address()});

  EXPECT_FALSE(first.report.cache_hit());
  EXPECT_TRUE(second.report.cache_hit() && third.report.cache_hit());
  for (const auto* each : {&first, &second, &third}) EXPECT_TRUE(each->artifact == ExpectedArtifact());
  const auto figures = [](v1::Report report) {
    report.clear_passes();
    report.clear_cache_hit();
    return ToJson(report);
  };
  const std::string expected = figures(CompileWith({}).report);
  for (const auto* each : {&first, &second, &third}) EXPECT_EQ(figures(each->report), expected);
}

TEST(Api, NetworksGiveTheSameBytesAtAnyThreadCount) {
  CARINA_REQUIRE_EXTERNAL("models");
  const ServerProcess server("--worker-threads 3");
  for (const char* name :
       {"kws_ds_cnn", "resnet8", "vww_96", "anomaly_fc", "hello_world", "micro_speech", "person_detect",
        "kws_micronet_m", "fomo_face", "ssd_slim", "mobilenet_v1_025_uint8", "mobilenet_v2"}) {
    const std::string model = ReadFile(ExternalDir() / "models" / name / "model.tflite");
    EXPECT_TRUE(CompileWith({server.address()}, 0, model).artifact == ExpectedArtifact(0, model)) << name;
    EXPECT_TRUE(CompileWith({server.address()}, 0, model).report.cache_hit()) << name;
  }
}

TEST(Api, AHitReplaysThePassesAndIgnoresSectionNames) {
  const ServerProcess server;
  const auto compiler = client::MakeRemoteCompiler({server.address()});
  v1::CompileOptions options = Variant();
  std::string passes;
  const client::Observer observer{.on_progress = [&](const v1::Progress& progress) {
    for (const v1::Pass& pass : progress.passes()) passes += pass.name() + " ";
  }};
  compiler->Compile({ViewOf(SampleModel())}, options, observer);
  const std::string live = std::exchange(passes, "");
  options.add_config_files()->set_text("[System_Config.Mine]\ninherit=Ethos_U55_High_End_Embedded");
  const v1::Report report = compiler->Compile({ViewOf(SampleModel())}, options, observer).report;

  EXPECT_THAT(live, ::testing::AllOf(::testing::Ne(""), ::testing::Eq(passes)));
  EXPECT_TRUE(report.cache_hit());
  EXPECT_EQ(report.target().system_config(), "Mine");
}

TEST(Api, SixtyFourIdenticalRequestsCauseOneCompilation) {
  const ServerProcess server;
  server.SignalWorkers(SIGSTOP);
  std::vector<std::future<client::Compilation>> calls(64);
  for (auto& call : calls) call = std::async(std::launch::async, [&] { return CompileWith({server.address()}); });
  server.AwaitMetric("carina_merged_requests_total", 63);
  server.SignalWorkers(SIGCONT);

  const std::string expected = ExpectedArtifact();
  for (auto& call : calls) EXPECT_TRUE(call.get().artifact == expected);
  EXPECT_EQ(server.Metric("carina_compilations_total"), 1);
}

TEST(Api, BadModelsAreRefusedAndTheServerLivesOn) {
  const ServerProcess server;
  std::vector<std::string> models = {"", "not a model", SampleModel().substr(0, 6)};
  for (const auto& file : std::filesystem::directory_iterator(CasesDir() / "bad")) {
    if (file.path().extension() == ".tflite") models.push_back(ReadFile(file));
  }
  for (const std::string& model : models) {
    EXPECT_EQ(CodeOf([&] { CompileWith({server.address()}, 0, model); }), Code::kInvalidArgument) << model.size();
  }
  EXPECT_TRUE(CompileWith({server.address()}).artifact == ExpectedArtifact());
}

TEST(Api, ALargeModelIsUploadedOnceInChunks) {
  const ServerProcess server;
  const std::string model = SampleModel() + std::string(9 << 20, '\0');
  for (const int variant : {0, 1}) {
    EXPECT_TRUE(CompileWith({server.address()}, variant, model).artifact == ExpectedArtifact(variant, model));
  }
  EXPECT_EQ(server.Metric(R"(carina_requests_total{code="OK",method="UploadModel"})"), 1);
}

TEST(Api, LimitsGiveAClearRefusal) {
  const ServerProcess server("--max-model-size 3MiB --max-operators 2");
  EXPECT_THAT([&] { CompileWith({server.address()}, 0, std::string(8 << 20, 'x')); },
              ::testing::ThrowsMessage<StatusError>(HasSubstr("limit of 3.00 MiB")));
  EXPECT_THAT([&] { CompileWith({server.address()}); }, ::testing::ThrowsMessage<StatusError>(HasSubstr("operators")));
}

TEST(Api, AFullQueueSaysWhenToRetryAndTheClientDoes) {
  const ServerProcess server("--workers 1 --max-queue 1");
  server.SignalWorkers(SIGSTOP);
  const auto start = [&](int variant) {
    return std::async(std::launch::async, [&, variant] { return CompileWith({server.address()}, variant).artifact; });
  };
  auto running = start(0);
  server.AwaitMetric("carina_running_jobs", 1);
  auto waiting = start(1);
  server.AwaitMetric("carina_queue_depth", 1);
  const auto context = ContextWith();
  EXPECT_EQ(Drain(*StubOf(server)->Compile(context.get(), InlineRequest(2))).error_code(), grpc::RESOURCE_EXHAUSTED);
  EXPECT_EQ(context->GetServerTrailingMetadata().count(kRetryAfterKey), 1);

  auto refused = start(2);
  AwaitTrue("a refusal",
            [&] { return server.Metric(R"(carina_requests_total{code="RESOURCE_EXHAUSTED",method="Compile"})") > 1; });
  server.SignalWorkers(SIGCONT);
  EXPECT_TRUE(refused.get() == ExpectedArtifact(2));
}

TEST(Api, AnEstimateReportsEachTargetAndFailsOnlyTheBadOne) {
  const ServerProcess server("--max-queue 2");
  std::vector<v1::CompileOptions> targets;
  for (int variant = 0; variant < 8; ++variant) targets.push_back(Variant(variant));
  targets[2].set_memory_mode("Shard_Sram");
  const auto remote = client::MakeRemoteCompiler({server.address()})->Estimate({ViewOf(SampleModel())}, targets);
  const auto local = client::MakeLocalCompiler()->Estimate({ViewOf(SampleModel())}, targets);

  for (size_t i = 0; i < targets.size(); ++i) {
    EXPECT_EQ(remote[i].job().code(), i == 2 ? grpc::INVALID_ARGUMENT : grpc::OK);
    EXPECT_EQ(remote[i].job().message(), local[i].job().message());
    EXPECT_EQ(remote[i].report().cycles(), local[i].report().cycles());
  }
}

TEST(Api, AJobKeepsItsLabelsReportAndArtifactAcrossARestart) {
  ServerProcess server;
  v1::CompileRequest request = InlineRequest();
  (*request.mutable_labels())["commit"] = "abc";
  ASSERT_TRUE(Drain(*StubOf(server)->Compile(ContextWith().get(), request)).ok());
  CompileWith({server.address()}, 1);
  server.process().Signal(SIGTERM);
  ASSERT_EQ(server.process().Wait(), 0);
  server.Restart();

  const auto stub = StubOf(server);
  v1::ListJobsRequest filter;
  *filter.mutable_labels() = request.labels();
  v1::ListJobsResponse list;
  ASSERT_TRUE(stub->ListJobs(ContextWith().get(), filter, &list).ok());
  ASSERT_EQ(list.jobs_size(), 1);
  v1::GetJobRequest by_id;
  by_id.set_id(list.jobs(0).id());
  v1::GetJobResponse job;
  ASSERT_TRUE(stub->GetJob(ContextWith().get(), by_id, &job).ok());
  EXPECT_EQ(job.report().cycles(), CompileWith({}).report.cycles());
  v1::GetArtifactRequest download;
  download.set_job_id(by_id.id());
  std::vector<v1::GetArtifactResponse> chunks;
  ASSERT_TRUE(Drain(*stub->GetArtifact(ContextWith().get(), download), &chunks).ok());
  std::string artifact;
  for (const v1::GetArtifactResponse& piece : chunks) artifact += piece.chunk();
  EXPECT_TRUE(artifact == ExpectedArtifact());
  EXPECT_EQ(job.job().artifact_digest(), Digest(artifact));
}

TEST(Api, MetricsPassPromtool) {
  const ServerProcess server;
  CompileWith({server.address()});
  const Outcome outcome = RunShell("curl -sS --noproxy '*' " + server.url() + "/metrics | promtool check metrics");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(server.Metric("carina_cache_misses_total"), 1);
}

}  // namespace
}  // namespace carina::test
