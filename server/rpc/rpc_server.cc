#include "server/rpc/rpc_server.h"

#include <absl/synchronization/mutex.h>
#include <grpc/support/log.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/tls_credentials_options.h>

#include "carina/v1/compiler.grpc.pb.h"
#include "grpc/health/v1/health.pb.h"
#include "proto/convert/targets.h"
#include "server/base/log.h"
#include "server/base/watchdog.h"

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

// Puts a report into a message as the bytes that it already is.
void SetEncodedReport(google::protobuf::Message& message, const std::string& report) {
  const int number = message.GetDescriptor()->FindFieldByName("report")->number();
  message.GetReflection()->MutableUnknownFields(&message)->AddLengthDelimited(number, report);
}

// The two calls with one large answer write it themselves, so that its memory counts until the caller has taken it.
class CompilerAdapter final : public v1::Compiler::WithStreamedUnaryMethod_GetJob<
                                  v1::Compiler::WithStreamedUnaryMethod_ListJobs<v1::Compiler::Service>> {
 public:
  CompilerAdapter(server::Service& service, std::chrono::milliseconds upload_patience)
      : service_(service), upload_patience_(upload_patience) {}

  Status Compile(ServerContext* context, const v1::CompileRequest* request,
                 grpc::ServerWriter<v1::CompileResponse>* writer) override {
    return Serve("Compile", context, [&](const Caller& caller) {
      const Budget::Share memory = Hold(caller, *request);
      const Sink<v1::CompileResponse> send = SinkOf(writer);
      const FinishedJob finished = service_.Compile(caller, *request, send);
      SendReport(caller, finished, send);
      if (request->report_only()) return;
      v1::CompileResponse response;
      finished.result->blob()->ForEachPiece(finished.result->artifact(), [&](std::string_view piece) {
        response.mutable_artifact_chunk()->assign(piece);
        send(response, true);
      });
    });
  }

  Status UploadModel(ServerContext* context, grpc::ServerReader<v1::UploadModelRequest>* reader,
                     v1::UploadModelResponse* response) override {
    return Serve("UploadModel", context, [&](const Caller& caller) {
      std::optional<Watchdog> watchdog(std::in_place, upload_patience_, [context] { context->TryCancel(); });
      size_t bytes = 0;
      *response = service_.UploadModel(caller.tenant, [&](v1::UploadModelRequest& piece) {
        const bool more = reader->Read(&piece);
        if (caller.has_left()) throw Cancelled();
        bytes += piece.chunk().size();
        if (bytes >= kPieceBytes) watchdog->Feed();
        bytes %= kPieceBytes;
        if (!more) watchdog.reset();
        return more;
      });
    });
  }

  Status Estimate(ServerContext* context, const v1::EstimateRequest* request,
                  grpc::ServerWriter<v1::EstimateResponse>* writer) override {
    return Serve("Estimate", context, [&](const Caller& caller) {
      const Budget::Share memory = Hold(caller, *request);
      service_.Estimate(caller, *request, [&](v1::EstimateResponse& response, const FinishedJob& finished) {
        const Budget::Share copies = AddReport(caller, finished, response);
        SinkOf(writer)(response, false);
      });
    });
  }

  Status ListTargets(ServerContext* context, const v1::ListTargetsRequest* /*request*/,
                     v1::ListTargetsResponse* response) override {
    return Serve("ListTargets", context, [&](const Caller&) { *response = carina::ListTargets(); });
  }

  Status StreamedListJobs(ServerContext* context,
                          grpc::ServerUnaryStreamer<v1::ListJobsRequest, v1::ListJobsResponse>* stream) override {
    return Serve("ListJobs", context, [&](const Caller& caller) {
      v1::ListJobsRequest request;
      if (!stream->Read(&request)) throw Cancelled();
      service_.ListJobs(caller.tenant, request, [&](const v1::ListJobsResponse& page) { stream->Write(page); });
    });
  }

  Status StreamedGetJob(ServerContext* context,
                        grpc::ServerUnaryStreamer<v1::GetJobRequest, v1::GetJobResponse>* stream) override {
    return Serve("GetJob", context, [&](const Caller& caller) {
      v1::GetJobRequest request;
      if (!stream->Read(&request)) throw Cancelled();
      FinishedJob finished = service_.GetJob(caller.tenant, request.id());
      const Budget::Share memory = service_.Abridge(caller.tenant, finished);
      v1::GetJobResponse response;
      *response.mutable_job() = finished.job;
      const Budget::Share copies = AddReport(caller, finished, response);
      stream->Write(response);
    });
  }

  Status GetArtifact(ServerContext* context, const v1::GetArtifactRequest* request,
                     grpc::ServerWriter<v1::GetArtifactResponse>* writer) override {
    return Serve("GetArtifact", context, [&](const Caller& caller) {
      const auto [job, result] = service_.GetResult(caller.tenant, request->job_id());
      v1::GetArtifactResponse response;
      result->blob()->ForEachPiece(result->artifact(), [&](std::string_view piece) {
        response.mutable_chunk()->assign(piece);
        SinkOf(writer)(response, false);
      });
    });
  }

  Status GetStatus(ServerContext* context, const v1::GetStatusRequest* /*request*/,
                   v1::GetStatusResponse* response) override {
    return Serve("GetStatus", context, [&](const Caller& caller) { *response = service_.GetStatus(caller.tenant); });
  }

 private:
  Status Serve(const std::string& method, ServerContext* context, const std::function<void(const Caller&)>& call) {
    const auto failure = service_.Serve(method, CredentialsOf(*context), [&](const std::string& tenant) {
      call({tenant, [context] { return context->IsCancelled(); }});
    });
    if (!failure) return Status::OK;
    if (failure->retry_after().count() > 0) {
      context->AddTrailingMetadata(kRetryAfterKey, std::to_string(failure->retry_after().count()));
    }
    return {static_cast<grpc::StatusCode>(failure->code()), failure->what()};
  }

  // A request may have a model and configuration files in it.
  Budget::Share Hold(const Caller& caller, const google::protobuf::Message& request) {
    return service_.Reserve(caller.tenant, 3 * static_cast<int64_t>(request.ByteSizeLong()));
  }

  // The share is for the message's copy of the report, and gRPC's.
  Budget::Share AddReport(const Caller& caller, const FinishedJob& finished, google::protobuf::Message& message) {
    if (finished.result == nullptr) return {};
    Budget::Share memory = service_.Reserve(caller.tenant, 2 * finished.result->report_bytes());
    SetEncodedReport(message, finished.EncodedReport());
    return memory;
  }

  // In one message if it fits, and otherwise in many small ones.
  void SendReport(const Caller& caller, const FinishedJob& finished, const Sink<v1::CompileResponse>& send) {
    v1::CompileResponse response;
    if (finished.result->report_bytes() <= kMaxReportBytes) {
      const Budget::Share memory = AddReport(caller, finished, response);
      return send(response, true);
    }
    *response.mutable_report() = finished.ReportHead();
    send(response, true);
    finished.result->ForEachPiece(std::nullopt, [&](std::string_view piece) {
      response.Clear();
      SetEncodedReport(response, std::string(piece));
      send(response, true);
    });
  }

  server::Service& service_;
  const std::chrono::milliseconds upload_patience_;
};

std::shared_ptr<grpc::experimental::CertificateProviderInterface> CertificatesOf(const RpcSettings& settings) {
  const TlsFiles &texts = settings.tls, &paths = settings.tls_paths;
  // A pipe has given its text once.
  const auto can_be_read_again = [](const std::string& path) {
    return path.empty() || std::filesystem::is_regular_file(path);
  };
  if (std::ranges::all_of(std::array{paths.key, paths.certificate, paths.ca}, can_be_read_again))
    return std::make_shared<grpc::experimental::FileWatcherCertificateProvider>(paths.key, paths.certificate, paths.ca,
                                                                                /*refresh_interval_sec=*/1);
  return std::make_shared<grpc::experimental::StaticDataCertificateProvider>(
      texts.ca, std::vector<grpc::experimental::IdentityKeyCertPair>{{texts.key, texts.certificate}});
}

std::shared_ptr<grpc::ServerCredentials> ServerCredentialsOf(const RpcSettings& settings) {
  if (settings.tls.certificate.empty()) return grpc::InsecureServerCredentials();
  grpc::experimental::TlsServerCredentialsOptions options(CertificatesOf(settings));
  options.watch_identity_key_cert_pairs();
  if (!settings.tls.ca.empty()) {
    options.watch_root_certs();
    // Whether a caller without a certificate may do anything is for Access to say. Health checks need none.
    options.set_cert_request_type(GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY);
  }
  return grpc::experimental::TlsServerCredentials(options);
}

}  // namespace

struct RpcServer::State {
  State(Service& service, std::chrono::milliseconds upload_patience) : adapter(service, upload_patience) {}

  CompilerAdapter adapter;
  std::unique_ptr<grpc::Server> server;
};

RpcServer::RpcServer(Service& service, const RpcSettings& settings)
    : state_(std::make_unique<State>(service, settings.upload_patience)) {
  gpr_set_log_function([](gpr_log_func_args* line) { Log(Level::kWarning, "grpc", {{"message", line->message}}); });
  // Debian builds Abseil with its deadlock detection on, which slows every lock inside gRPC.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  grpc::EnableDefaultHealthCheckService(true);
  grpc::health::v1::HealthCheckRequest::descriptor();  // Links the description of the service.
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  builder.AddListeningPort(settings.address.Text(), ServerCredentialsOf(settings), &port_);
  builder.RegisterService(&state_->adapter);
  // Or a second server would share a taken port without a word.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // Pings find peers that vanished without closing. By default gRPC sends only two while a call is silent, none between
  // calls, and disconnects a client that pings more than once in five minutes.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 500);
  builder.SetResourceQuota(grpc::ResourceQuota().Resize(settings.buffer_bytes));
  // Keeps idle threads for the next calls, instead of starting one for each.
  builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, 16);
  state_->server = builder.BuildAndStart();
  if (state_->server == nullptr) throw InputError("cannot listen on {}; is the port taken?", settings.address.Text());
  state_->server->GetHealthCheckService()->SetServingStatus(v1::Compiler::service_full_name(), true);
}

RpcServer::~RpcServer() { Drain(std::chrono::system_clock::now()); }

void RpcServer::TurnUnready() { state_->server->GetHealthCheckService()->Shutdown(); }

void RpcServer::Drain(std::chrono::system_clock::time_point deadline) { state_->server->Shutdown(deadline); }

}  // namespace carina::server
