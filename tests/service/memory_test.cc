// Large results, many readers and stalled uploads.

#include <gmock/gmock.h>
#include <google/protobuf/util/message_differencer.h>

#include "os/files.h"
#include "proto/convert/digest.h"
#include "proto/convert/text.h"
#include "server/net/socket.h"
#include "tests/programs/heavy_models.h"
#include "tests/service/calls.h"

namespace carina::test {
namespace {

using namespace std::chrono_literals;
using google::protobuf::util::MessageDifferencer;
using ::testing::HasSubstr;

constexpr int64_t kMebibyte = 1 << 20;

std::string Fetch(const ServerProcess& server, const std::string& path, const std::string& rest = "") {
  return RunShell(fmt::format("curl -sS --noproxy '*' {}/api/v1/{} {}", server.url(), path, rest)).out;
}

// It has asked, and reads nothing.
std::unique_ptr<server::Socket> StalledReader(const ServerProcess& server, const std::string& path,
                                              const std::string& token = "") {
  auto socket =
      server::Socket::Connect(server::ParseAddress(server.url().substr(std::strlen("http://"))), nullptr, 30s);
  socket->Write(
      fmt::format("GET /api/v1/{} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {}\r\n\r\n", path, token));
  return socket;
}

TEST(Memory, DoesNotGrowWithAnArtifactOrItsReaders) {
  const ServerProcess server;
  CompileWith({server.address()});
  const int64_t before = server.PeakBytes();
  const std::string model = LargeModel(48 * kMebibyte);
  const client::Compilation compilation = CompileWith({server.address()}, 0, model);
  EXPECT_TRUE(compilation.artifact == ExpectedArtifact(0, model));

  const std::string job = "jobs/" + compilation.job_id;
  std::vector<std::unique_ptr<server::Socket>> readers(20);
  for (auto& reader : readers) reader = StalledReader(server, job + "/artifact");
  EXPECT_THAT(Fetch(server, job + "/artifact", "| sha256sum"), HasSubstr(Digest(compilation.artifact)));
  EXPECT_EQ(Fetch(server, job + "/header", "| tail -n 1"), "#endif\n");
  EXPECT_LT(server.PeakBytes() - before, 32 * kMebibyte);
}

TEST(Memory, ALongReportComesWholeOverBothPorts) {
  const ServerProcess server;
  const std::string model = LongModel(9000);
  const client::Compilation compilation = CompileWith({server.address()}, 0, model);
  v1::Report local = CompileWith({}, 0, model).report;
  *local.mutable_passes() = compilation.report.passes();
  ASSERT_GT(local.ByteSizeLong(), 4 * kMebibyte);
  EXPECT_TRUE(MessageDifferencer::Equals(compilation.report, local));

  v1::GetJobResponse whole;
  FromJson(Fetch(server, "jobs/" + compilation.job_id), whole);
  EXPECT_TRUE(MessageDifferencer::Equals(whole.report(), local));

  v1::GetJobRequest request;
  request.set_id(compilation.job_id);
  v1::GetJobResponse abridged;
  ASSERT_TRUE(StubOf(server)->GetJob(ContextWith().get(), request, &abridged).ok());
  EXPECT_TRUE(abridged.report().abridged());
  EXPECT_EQ(abridged.report().cpu_operators_size(), 9000);

  // More warnings than the server keeps while a job runs.
  int warnings = 0;
  client::MakeRemoteCompiler({server.address()})
      ->Compile({ViewOf(model)}, Variant(1),
                {.on_progress = [&](const v1::Progress& progress) { warnings += progress.diagnostics_size(); }});
  EXPECT_EQ(warnings, local.diagnostics_size());
}

TEST(Memory, OneTenantsReadersLeaveRoomForAnother) {
  const TempFolder folder;
  WriteFile(folder / "tokens", "greedy g\nmodest m\n");
  const ServerProcess server("--server-memory 80MiB --memory-cache-size 0 --http-timeout 1min --tokens " +
                             folder / "tokens");
  const std::string job = CompileWith({server.address(), "g"}, 0, LargeModel(16 * kMebibyte)).job_id;
  std::vector<std::unique_ptr<server::Socket>> readers(40);
  for (auto& reader : readers) reader = StalledReader(server, "jobs/" + job + "/artifact", "g");
  server.AwaitMetric(R"(carina_reserved_bytes{of="memory"})", 16 * kMebibyte);

  EXPECT_THAT(Fetch(server, "status", "-H 'Authorization: Bearer g'"), HasSubstr("your share of the server's memory"));
  EXPECT_TRUE(CompileWith({server.address(), "m"}).artifact == ExpectedArtifact());
  readers.clear();
  server.AwaitMetric(R"(carina_reserved_bytes{of="memory"})", 0);
}

TEST(Uploads, ThatStallGiveTheirRoomBack) {
  const ServerProcess server("--upload-timeout 300ms");
  const auto stub = StubOf(server);
  const auto context = ContextWith();
  v1::UploadModelResponse response;
  const auto upload = stub->UploadModel(context.get(), &response);
  v1::UploadModelRequest piece;
  piece.set_chunk("x");
  // A trickle counts as a stall.
  AwaitTrue("the upload to be ended", [&] { return !upload->Write(piece); });
  EXPECT_EQ(upload->Finish().error_code(), grpc::CANCELLED);
  server.AwaitMetric(R"(carina_reserved_bytes{of="room for uploads"})", 0);
}

}  // namespace
}  // namespace carina::test
