// What can go wrong between a client and a server, and what the client then says.

#include <gmock/gmock.h>

#include <csignal>
#include <future>

#include "os/files.h"
#include "tests/service/calls.h"

namespace carina::test {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

// Empty if it compiles.
std::string FailureOf(client::Connection connection) {
  client::SilenceGrpcLog();
  connection.connect_patience = connection.outage_patience = {};
  try {
    CompileWith(connection);
    return "";
  } catch (const StatusError& error) {
    return error.what();
  }
}

std::string TlsOptions(const TempFolder& keys) {
  return fmt::format("--tls-cert {} --tls-key {}", keys / "server.pem", keys / "server.key");
}

TEST(Connection, AServerThatVanishesLateInAJobIsNoticed) {
  ServerProcess server("--workers 1");
  server.SignalWorkers(SIGSTOP);
  auto call = std::async(std::launch::async, [&] { return FailureOf({.server = server.address(), .keep_alive = 1s}); });
  server.AwaitMetric("carina_compilations_total", 1);
  // More pings than gRPC sends, or bears, by default.
  EXPECT_EQ(call.wait_for(5s), std::future_status::timeout);
  server.process().Signal(SIGSTOP);

  EXPECT_EQ(call.wait_for(60s), std::future_status::ready);
  server.SignalWorkers(SIGKILL);
  server.process().Signal(SIGKILL);
  EXPECT_THAT(call.get(), HasSubstr("keepalive"));
}

TEST(Connection, TlsFaultsAreNamed) {
  const TempFolder keys, strangers, stale;
  MakeCertificates(keys, {"server"});
  MakeCertificates(strangers, {"client"});
  const std::string expire =
      "cp {0}/server.key . && openssl req -new -key server.key -subj /CN=server -addext subjectAltName=IP:127.0.0.1 | "
      "openssl x509 -req -copy_extensions copy -CA {0}/ca.pem -CAkey {0}/ca.key -days -1 -out server.pem";
  ASSERT_EQ(RunShell(fmt::format(fmt::runtime(expire), keys.path().string()), stale.path()).status, 0);
  const ServerProcess secure(TlsOptions(keys) + " --tls-client-ca " + keys / "ca.pem"), expired(TlsOptions(stale)),
      plain;
  const std::string ca = ReadFile(keys / "ca.pem"), port = secure.address().substr(secure.address().find(':'));

  EXPECT_THAT(FailureOf({.server = "localhost" + port, .tls_ca = ca}), HasSubstr("for another name than 'localhost'"));
  EXPECT_THAT(FailureOf({.server = secure.address(), .tls_ca = ReadFile(strangers / "ca.pem")}),
              HasSubstr("unknown authority"));
  EXPECT_THAT(FailureOf({.server = expired.address(), .tls_ca = ca}), HasSubstr("its certificate has expired"));
  EXPECT_THAT(FailureOf({.server = secure.address()}), HasSubstr("it speaks TLS, and this client plain text"));
  EXPECT_THAT(FailureOf({.server = plain.address(), .tls_ca = ca}), HasSubstr("it speaks plain text"));
  EXPECT_THAT(FailureOf({.server = secure.address(),
                         .tls_ca = ca,
                         .tls_certificate = ReadFile(strangers / "client.pem"),
                         .tls_key = ReadFile(strangers / "client.key")}),
              HasSubstr("refuses the client's certificate"));
  EXPECT_THAT(RunShell("curl -s --noproxy '*' http" + secure.url().substr(std::strlen("https"))).out,
              HasSubstr("use https://"));
}

TEST(Connection, TokensAndCertificatesChangeWithoutARestart) {
  const TempFolder keys;
  MakeCertificates(keys, {"server"});
  WriteFile(keys / "tokens", "audio old\n");
  ServerProcess server(TlsOptions(keys) + " --tokens " + keys / "tokens");
  const auto failure_with = [&](const std::string& token) {
    return FailureOf({.server = server.address(), .token = token, .tls_ca = ReadFile(keys / "ca.pem")});
  };
  ASSERT_EQ(failure_with("old"), "");

  WriteFile(keys / "tokens", "no-token-here\n");
  AwaitTrue("the complaint", [&] { return server.process().err().find("old tokens stay") != std::string::npos; });
  EXPECT_EQ(failure_with("old"), "");
  WriteFile(keys / "tokens", "audio new\n");
  MakeCertificates(keys, {"server"});
  AwaitTrue("the new token and certificate", [&] { return failure_with("new").empty(); });
  EXPECT_THAT(failure_with("old"), HasSubstr("does not know this token"));
  AwaitTrue("the HTTP port's certificate", [&] {
    return RunShell("curl -s --noproxy '*' --cacert ca.pem " + server.url() + "/readyz", keys.path()).out == "ok\n";
  });
}

TEST(Connection, TokensLeaveTheMachineInTheClearOnlyOnRequest) {
  const TempFolder folder;
  WriteFile(folder / "tokens", "audio secret\n");
  for (const char* port : {"--listen", "--http"}) {
    const Outcome outcome =
        RunShell(fmt::format("carina-server --cache-dir cache --tokens tokens {} 0.0.0.0:0", port), folder.path());
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr("--allow-plaintext-tokens"));
  }
  // Making a compiler connects to nothing yet.
  for (const char* server : {"farm.test:1", "dns:///127.farm.test:1", "127.0.0.1:1,192.0.2.1:1", "localhost.test:1"}) {
    EXPECT_EQ(CodeOf([&] { client::MakeRemoteCompiler({server, "secret"}); }), Code::kUnauthenticated) << server;
    EXPECT_NO_THROW(client::MakeRemoteCompiler({.server = server, .token = "secret", .allow_plaintext_tokens = true}));
  }
  for (const char* server :
       {"localhost:1", "dns:///localhost:1", "[::1]:1", "ipv4:127.0.0.1:1,127.0.0.2:1", "unix:absent"})
    EXPECT_NO_THROW(client::MakeRemoteCompiler({server, "secret"})) << server;
}

TEST(Connection, ReflectionDescribesTheHealthService) {
  const ServerProcess server;
  // One gRPC message, whose field 4 asks for the file that holds a symbol.
  const std::string symbol = "grpc.health.v1.Health";
  WriteFile(server.folder() / "request", std::string(4, '\0') + static_cast<char>(symbol.size() + 2) + '\x22' +
                                             static_cast<char>(symbol.size()) + symbol);
  EXPECT_THAT(
      RunShell("curl -sS --noproxy '*' --http2-prior-knowledge -H 'content-type: application/grpc' -H 'te: trailers' "
               "--data-binary @request -o - http://" +
                   server.address() + "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
               server.folder().path())
          .out,
      HasSubstr("HealthCheckResponse"));
}

TEST(Connection, ARedisClusterOrSentinelIsRefusedByName) {
  const TempFolder folder;
  WriteFile(folder / "sentinel.conf", "");
  const RedisProcess cluster("--port {port} --cluster-enabled yes --cluster-port {other_port}");
  const RedisProcess sentinel("--port {port} --sentinel", folder / "sentinel.conf");
  const auto refusal = [&](const std::string& url) {
    return RunShell("timeout 20 carina-server --listen 127.0.0.1:0 --http 127.0.0.1:0 --cache-dir cache --redis " + url,
                    folder.path())
        .err;
  };
  EXPECT_THAT(refusal("redis://" + cluster.address()), HasSubstr("error: Redis Cluster is not supported"));
  EXPECT_THAT(refusal("redis://" + sentinel.address() + "/1"), HasSubstr("error: Redis Sentinel is not supported"));
  EXPECT_THAT(refusal("redis+sentinel://" + sentinel.address() + "/primary"), HasSubstr("Redis Sentinel is not"));
}

}  // namespace
}  // namespace carina::test
