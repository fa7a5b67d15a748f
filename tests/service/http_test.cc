#include <gmock/gmock.h>

#include "os/files.h"
#include "proto/convert/digest.h"
#include "proto/convert/text.h"
#include "server/net/socket.h"
#include "tests/service/calls.h"

namespace carina::test {
namespace {

using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::StartsWith;

class Http : public ::testing::Test {
 protected:
  // The body, and then the status.
  std::string Curl(const std::string& path, const std::string& options = "") {
    return RunShell(fmt::format("curl -sS --noproxy '*' -w '%{{http_code}}' {} '{}{}'", options, server.url(), path),
                    server.folder().path())
        .out;
  }

  // All that the server says before it closes the connection.
  std::string Converse(const std::string& request) {
    const auto address = server::ParseAddress(server.url().substr(std::strlen("http://")));
    const auto socket = server::Socket::Connect(address, nullptr, std::chrono::seconds(30));
    socket->Write(request);
    std::string answer;
    try {
      for (std::string piece(4096, '\0');;) answer += piece.substr(0, socket->ReadSome(piece));
    } catch (const server::NetworkError& error) {
      EXPECT_STRNE(error.what(), "timed out");
    }
    return answer;
  }

  ServerProcess server{"--max-model-size 2MiB --http-timeout 500ms --http-host carina.test"};
};

TEST_F(Http, ADownloadKeepsANameInAnyScript) {
  const client::Request request{.model = ViewOf(SampleModel()), .model_name = "é \"1\".tflite"};
  const std::string job = client::MakeRemoteCompiler({server.address()})->Compile(request, Variant()).job_id;
  EXPECT_THAT(Curl("/api/v1/jobs/" + job + "/artifact", "-D - -o /dev/null"),
              HasSubstr("filename*=UTF-8''%C3%A9%5F%31%5F_npu.tflite"));
}

TEST_F(Http, GoesFromUploadToArtifact) {
  WriteFile(server.folder() / "m.tflite", SampleModel());
  EXPECT_THAT(Curl("/api/v1/models", "--data-binary @m.tflite"), HasSubstr(Digest(SampleModel())));
  v1::CompileRequest request = InlineRequest();
  request.mutable_model()->set_digest(Digest(SampleModel()));
  request.mutable_model()->set_name("a b\"\r\nX: y.tflite");
  (*request.mutable_labels())["project"] = "a&b c";
  WriteFile(server.folder() / "request.json", ToJson(request));

  const std::string lines = Curl("/api/v1/compile", "--data-binary @request.json");
  EXPECT_THAT(lines, AllOf(StartsWith(R"({"queue":)"), HasSubstr("\n{\"progress\":"), HasSubstr("\n{\"report\":")));
  const std::string list = Curl("/api/v1/jobs?label=project%3Da%26b+c");
  v1::ListJobsResponse jobs;
  FromJson(list.substr(0, list.size() - 3), jobs);
  ASSERT_EQ(jobs.jobs_size(), 1);
  const std::string job = "/api/v1/jobs/" + jobs.jobs(0).id();
  EXPECT_TRUE(Curl(job + "/artifact") == ExpectedArtifact() + "200");
  EXPECT_THAT(Curl(job + "/header", "-i"), AllOf(HasSubstr(R"(filename="a_b_x_y.h")"), HasSubstr("AddEthosU")));
}

TEST_F(Http, FaultsHaveAStatusAndAMessage) {
  EXPECT_THAT(Curl("/api/v1/compile", R"(-d '{"modle":1}')"), AllOf(HasSubstr("modle"), EndsWith("400")));
  EXPECT_THAT(Curl("/api/v1/compile", R"(-d '{"model":{"content":"AAAA"}}')"), HasSubstr("INVALID_ARGUMENT"));
  EXPECT_THAT(Curl("/api/v1/jobs/none"), EndsWith("404"));
  EXPECT_THAT(Curl("/api/v1/jobs?model=%zz"), EndsWith("400"));
  EXPECT_THAT(Curl("/../etc/passwd", "--path-as-is"), EndsWith("404"));
}

TEST_F(Http, OtherOriginsAndHostsAreRefused) {
  for (const char* header :
       {"Origin: http://other.test", "Origin: null", "Host: other.test", "Sec-Fetch-Site: cross-site"}) {
    EXPECT_THAT(Curl("/api/v1/status", fmt::format("-H '{}'", header)), EndsWith("403")) << header;
  }
  EXPECT_THAT(Curl("/api/v1/status", "-i -H 'Host: carina.test' -H 'Origin: https://carina.test'"),
              AllOf(HasSubstr("Content-Security-Policy: default-src 'none'"), EndsWith("200")));
  EXPECT_EQ(Curl("/healthz", "-H 'Host: other.test'"), "ok\n200");
}

TEST_F(Http, SlowAndOversizedRequestsAreCutOff) {
  const std::string post = "POST /api/v1/models HTTP/1.1\r\nHost: localhost\r\n";
  EXPECT_EQ(Converse("GET /healthz HTT"), "");
  EXPECT_EQ(Converse(post + "Content-Length: 100\r\n\r\nonly this"), "");
  EXPECT_THAT(Converse(post + "Content-Length: 3000000\r\n\r\n"), StartsWith("HTTP/1.1 413"));
  EXPECT_THAT(Converse(post + "Padding: " + std::string(20'000, 'x')), StartsWith("HTTP/1.1 431"));
  EXPECT_THAT(Converse("nonsense\r\n\r\n"), StartsWith("HTTP/1.1 400"));
  WriteFile(server.folder() / "large", std::string(3 << 20, 'x'));
  EXPECT_THAT(Curl("/api/v1/models", "-H 'Transfer-Encoding: chunked' --data-binary @large"), EndsWith("413"));
}

}  // namespace
}  // namespace carina::test
