#include <gmock/gmock.h>

#include "os/files.h"
#include "proto/convert/digest.h"
#include "tests/service/calls.h"

namespace carina::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

TEST(Security, TenantsCanNeitherSeeNorProbeEachOther) {
  const TempFolder folder;
  WriteFile(folder / "tokens", "audio secret-a\nvision secret-v\n");
  ServerProcess server("--tokens " + folder / "tokens");
  const std::string job_id = CompileWith({server.address(), "secret-a"}).job_id;
  const auto stub = StubOf(server);
  const auto stranger = [] { return ContextWith("secret-v"); };

  v1::CompileRequest by_digest = InlineRequest();
  by_digest.mutable_model()->set_digest(Digest(SampleModel()));
  EXPECT_EQ(Drain(*stub->Compile(stranger().get(), by_digest)).error_code(), grpc::NOT_FOUND);
  EXPECT_TRUE(Drain(*stub->Compile(ContextWith("secret-a").get(), by_digest)).ok());
  v1::GetJobRequest by_id;
  by_id.set_id(job_id);
  v1::GetJobResponse job;
  EXPECT_EQ(stub->GetJob(stranger().get(), by_id, &job).error_code(), grpc::NOT_FOUND);
  v1::GetArtifactRequest download;
  download.set_job_id(job_id);
  EXPECT_EQ(Drain(*stub->GetArtifact(stranger().get(), download)).error_code(), grpc::NOT_FOUND);
  v1::ListJobsResponse list;
  EXPECT_TRUE(stub->ListJobs(stranger().get(), {}, &list).ok());
  EXPECT_EQ(list.jobs_size(), 0);
  EXPECT_FALSE(CompileWith({server.address(), "secret-v"}).report.cache_hit());

  for (const char* token : {"", "secret-x"}) {
    EXPECT_EQ(CodeOf([&] { CompileWith({server.address(), token}); }), Code::kUnauthenticated);
  }
  EXPECT_THAT(server.process().err(), ::testing::AllOf(HasSubstr(job_id), Not(HasSubstr("secret"))));
  EXPECT_THAT(RunShell("curl -s --noproxy '*' " + server.url() + "/metrics").out,
              ::testing::AllOf(HasSubstr("carina_"), Not(HasSubstr("audio"))));
}

TEST(Security, WithMutualTlsACertificateNamesTheTenantOnBothPorts) {
  const TempFolder keys;
  const TempFolder forged;
  MakeCertificates(keys, {"server", "audio"});
  MakeCertificates(forged, {"audio"});
  const ServerProcess server(fmt::format(
      "--tls-cert {0}/server.pem --tls-key {0}/server.key --tls-client-ca {0}/ca.pem", keys.path().string()));
  const auto compile_as = [&](const TempFolder* owner) {
    client::Connection connection{.server = server.address(), .tls_ca = ReadFile(keys / "ca.pem")};
    connection.connect_patience = {};
    if (owner != nullptr) connection.tls_certificate = ReadFile(*owner / "audio.pem");
    if (owner != nullptr) connection.tls_key = ReadFile(*owner / "audio.key");
    return CodeOf([&] { CompileWith(connection); });
  };
  const std::string curl =
      fmt::format("curl -s --noproxy '*' --cacert {} {}/api/v1/status", keys / "ca.pem", server.url());

  EXPECT_EQ(compile_as(&keys), Code::kOk);
  EXPECT_EQ(compile_as(nullptr), Code::kUnauthenticated);
  EXPECT_NE(compile_as(&forged), Code::kOk);
  EXPECT_THAT(RunShell(curl + " --cert audio.pem --key audio.key", keys.path()).out, HasSubstr(R"("tenant":"audio")"));
  EXPECT_THAT(RunShell(curl).out, HasSubstr("UNAUTHENTICATED"));
  EXPECT_NE(RunShell(curl + " --cert audio.pem --key audio.key", forged.path()).status, 0);
}

TEST(Security, AnOpenAddressNeedsCredentials) {
  const TempFolder folder;
  for (const char* setting : {"carina-server --listen 0.0.0.0:0", "CARINA_HTTP=[::]:0 carina-server"}) {
    const Outcome outcome = RunShell(setting + std::string(" --cache-dir cache"), folder.path());
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr("--allow-anonymous"));
  }
}

TEST(Security, ATakenPortIsAnError) {
  const ServerProcess server;
  const Outcome outcome = RunShell("carina-server --cache-dir other --http 127.0.0.1:0 --listen " + server.address(),
                                   server.folder().path());
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("cannot listen on " + server.address()));
}

}  // namespace
}  // namespace carina::test
