#include "server/rpc/rpc_server.h"

#include <absl/synchronization/mutex.h>
#include <grpc/support/log.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>

#include "carina/v1/compiler.grpc.pb.h"
#include "proto/convert/report.h"
#include "proto/convert/targets.h"
#include "server/base/log.h"

namespace carina::server {
namespace {

using grpc::ServerContext;
using grpc::Status;

Credentials CredentialsOf(const ServerContext& context) {
  Credentials credentials;
  const auto header = context.client_metadata().find("authorization");
  if (header != context.client_metadata().end())
    credentials.authorization.assign(header->second.begin(), header->second.end());
  const auto peer = context.auth_context();
  if (peer == nullptr || !peer->IsPeerAuthenticated()) return credentials;
  const std::vector<grpc::string_ref> names = peer->FindPropertyValues("x509_common_name");
  if (!names.empty()) credentials.certificate_name.assign(names[0].begin(), names[0].end());
  return credentials;
}

template <typename Message>
Sink<Message> SinkOf(grpc::ServerWriter<Message>* writer) {
  return [writer, first = true](const Message& message, bool more) mutable {
    grpc::WriteOptions options;
    // The first write carries the headers, and would wait for ever for them to be flushed.
    if (!std::exchange(first, false) && more) options.set_buffer_hint();
    if (!writer->Write(message, options)) throw Cancelled();
  };
}

class CompilerAdapter final : public v1::Compiler::Service {
 public:
  explicit CompilerAdapter(server::Service& service) : service_(service) {}

  Status Compile(ServerContext* context, const v1::CompileRequest* request,
                 grpc::ServerWriter<v1::CompileResponse>* writer) override {
    return Serve("Compile", context, [&](const Caller& caller) { service_.Compile(caller, *request, SinkOf(writer)); });
  }

  Status UploadModel(ServerContext* context, grpc::ServerReader<v1::UploadModelRequest>* reader,
                     v1::UploadModelResponse* response) override {
    return Serve("UploadModel", context, [&](const Caller& caller) {
      *response = service_.UploadModel(caller.tenant, [&](v1::UploadModelRequest& piece) {
        const bool more = reader->Read(&piece);
        if (caller.has_left()) throw Cancelled();
        return more;
      });
    });
  }

  Status Estimate(ServerContext* context, const v1::EstimateRequest* request,
                  grpc::ServerWriter<v1::EstimateResponse>* writer) override {
    return Serve("Estimate", context,
                 [&](const Caller& caller) { service_.Estimate(caller, *request, SinkOf(writer)); });
  }

  Status ListTargets(ServerContext* context, const v1::ListTargetsRequest* /*request*/,
                     v1::ListTargetsResponse* response) override {
    return Serve("ListTargets", context, [&](const Caller&) { *response = carina::ListTargets(); });
  }

  Status ListJobs(ServerContext* context, const v1::ListJobsRequest* request, v1::ListJobsResponse* response) override {
    return Serve("ListJobs", context,
                 [&](const Caller& caller) { *response = service_.ListJobs(caller.tenant, *request); });
  }

  Status GetJob(ServerContext* context, const v1::GetJobRequest* request, v1::GetJobResponse* response) override {
    return Serve("GetJob", context, [&](const Caller& caller) {
      *response = service_.GetJob(caller.tenant, request->id());
      if (response->has_report()) *response->mutable_report() = AbridgeReport(std::move(*response->mutable_report()));
    });
  }

  Status GetArtifact(ServerContext* context, const v1::GetArtifactRequest* request,
                     grpc::ServerWriter<v1::GetArtifactResponse>* writer) override {
    return Serve("GetArtifact", context, [&](const Caller& caller) {
      const auto [job, result] = service_.GetResult(caller.tenant, request->job_id());
      v1::GetArtifactResponse response;
      for (size_t offset = 0; offset < result.artifact().size(); offset += kChunkBytes) {
        response.set_chunk(result.artifact().substr(offset, kChunkBytes));
        SinkOf(writer)(response, false);
      }
    });
  }

  Status GetStatus(ServerContext* context, const v1::GetStatusRequest* /*request*/,
                   v1::GetStatusResponse* response) override {
    return Serve("GetStatus", context, [&](const Caller& caller) { *response = service_.GetStatus(caller.tenant); });
  }

 private:
  Status Serve(const std::string& method, ServerContext* context, const std::function<void(const Caller&)>& call) {
    const auto failure = service_.Serve(method, CredentialsOf(*context), [&](const std::string& tenant) {
      call({tenant, [context] { return context->IsCancelled(); }, /*reads_protobuf=*/true});
    });
    if (!failure) return Status::OK;
    if (failure->retry_after().count() > 0) {
      context->AddTrailingMetadata(kRetryAfterKey, std::to_string(failure->retry_after().count()));
    }
    return {static_cast<grpc::StatusCode>(failure->code()), failure->what()};
  }

  server::Service& service_;
};

std::shared_ptr<grpc::ServerCredentials> ServerCredentialsOf(const std::optional<TlsFiles>& tls) {
  if (!tls) return grpc::InsecureServerCredentials();
  // Whether a caller without a certificate may do anything is for Access to say. Health checks need none.
  grpc::SslServerCredentialsOptions options(tls->ca.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                                                            : GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = tls->ca;
  options.pem_key_cert_pairs.push_back({tls->key, tls->certificate});
  return grpc::SslServerCredentials(options);
}

}  // namespace

struct RpcServer::State {
  explicit State(Service& service) : adapter(service) {}

  CompilerAdapter adapter;
  std::unique_ptr<grpc::Server> server;
};

RpcServer::RpcServer(Service& service, const Address& address, const std::optional<TlsFiles>& tls)
    : state_(std::make_unique<State>(service)) {
  gpr_set_log_function([](gpr_log_func_args* line) { Log(Level::kWarning, "grpc", {{"message", line->message}}); });
  // Debian builds Abseil with its deadlock detection on, which slows every lock inside gRPC.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  builder.AddListeningPort(address.Text(), ServerCredentialsOf(tls), &port_);
  builder.RegisterService(&state_->adapter);
  // Or a second server would share a taken port without a word.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // Pings find peers that vanished without closing, on either side.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 10'000);
  // Keeps idle threads for the next calls, instead of starting one for each.
  builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, 16);
  state_->server = builder.BuildAndStart();
  if (state_->server == nullptr) throw InputError("cannot listen on {}; is the port taken?", address.Text());
  state_->server->GetHealthCheckService()->SetServingStatus(v1::Compiler::service_full_name(), true);
}

RpcServer::~RpcServer() { Drain(std::chrono::system_clock::now()); }

void RpcServer::TurnUnready() { state_->server->GetHealthCheckService()->Shutdown(); }

void RpcServer::Drain(std::chrono::system_clock::time_point deadline) { state_->server->Shutdown(deadline); }

}  // namespace carina::server
