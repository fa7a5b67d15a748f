#include <absl/synchronization/mutex.h>
#include <grpc/support/log.h>
#include <grpcpp/grpcpp.h>

#include <atomic>
#include <boost/algorithm/string/split.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <condition_variable>
#include <map>
#include <random>

#include "carina/v1/compiler.grpc.pb.h"
#include "client/library/compiler.h"
#include "client/library/tls_probe.h"
#include "core/config/quantity.h"
#include "core/config/spelling.h"
#include "os/files.h"
#include "proto/convert/digest.h"
#include "proto/convert/text.h"

namespace carina::client {
namespace {

using std::chrono::milliseconds;
using Clock = std::chrono::steady_clock;

constexpr size_t kMaxInlineBytes = 2 * kChunkBytes;
constexpr size_t kUploadPieceBytes = 256 << 10;  // A slow line must bring one within the server's patience.
// Without a shared store, an upload reaches one replica and the next call another. So try a few after each upload.
constexpr int kMissesPerUpload = 4, kMaxMisses = 16;
constexpr std::chrono::seconds kMostChargedForAttempt(2);

std::shared_ptr<grpc::Channel> OpenChannel(const Connection& connection) {
  // Debian builds Abseil with its deadlock detection on, which slows every lock inside gRPC.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  grpc::ChannelArguments arguments;
  arguments.SetLoadBalancingPolicyName("round_robin");
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, static_cast<int>(connection.keep_alive.count()));
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, static_cast<int>(connection.keep_alive.count()));
  // By default the pings end after two, unless the client sends data, which it does not during a job.
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  const auto credentials =
      connection.uses_tls() ? grpc::SslCredentials({connection.tls_ca, connection.tls_key, connection.tls_certificate})
                            : grpc::InsecureChannelCredentials();
  const bool is_list = connection.server.find(',') != std::string::npos && std::isdigit(connection.server[0]) != 0;
  return grpc::CreateCustomChannel((is_list ? "ipv4:" : "") + connection.server, credentials, arguments);
}

// The HOST:PORT of each address in a gRPC target. None for a socket in the file system.
std::vector<std::string> AddressesOf(const std::string& server) {
  std::vector<std::string> addresses;
  if (server.starts_with("unix:") || server.starts_with("unix-abstract:")) return addresses;
  const bool has_scheme = server.starts_with("ipv4:") || server.starts_with("ipv6:") || server.starts_with("dns:");
  const size_t start = std::max<size_t>(server.rfind('/') + 1, has_scheme ? server.find(':') + 1 : 0);
  boost::split(addresses, server.substr(start), [](char letter) { return letter == ','; });
  return addresses;
}

bool IsOnThisMachine(const std::string& address) {
  const std::string host = LowerCase(address.substr(0, address.ends_with(']') ? address.size() : address.rfind(':')));
  const bool is_number = host.find_first_not_of("0123456789.") == std::string::npos;
  return host == "localhost" || host == "[::1]" || (is_number && host.starts_with("127."));
}

// One attempt at one RPC.
class Attempt {
 public:
  Attempt(const std::string& token, const std::stop_token& stop) : on_stop_(stop, [this] { context_.TryCancel(); }) {
    if (!token.empty()) context_.AddMetadata("authorization", "Bearer " + token);
  }

  grpc::ClientContext* context() { return &context_; }

  void ThrowIfFailed(const grpc::Status& status) {
    if (status.ok()) return;
    const auto& trailers = context_.GetServerTrailingMetadata();
    const auto hint = trailers.find(kRetryAfterKey);
    const int64_t wait = hint == trailers.end() ? 0 : ParseCount({hint->second.data(), hint->second.size()});
    throw StatusError(static_cast<Code>(status.error_code()), "{}", status.error_message())
        .RetryAfter(milliseconds(wait));
  }

 private:
  grpc::ClientContext context_;
  std::stop_callback<std::function<void()>> on_stop_;
};

// Sleeps for `wait` and up to half as much again, so that clients which failed together do not return together.
void Pause(milliseconds wait, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  const milliseconds jitter{std::random_device{}() % (wait.count() / 2 + 1)};
  std::condition_variable_any().wait_for(lock, stop, wait + jitter, [] { return false; });
  if (stop.stop_requested()) throw StatusError(Code::kCancelled, "cancelled");
}

template <typename Message>
Message MessageFor(const Request& request) {
  Message message;
  message.mutable_model()->set_digest(Digest(TextOf(request.model)));
  message.mutable_model()->set_name(ValidUtf8(request.model_name));
  message.set_priority(request.priority);
  for (const auto& [key, value] : request.labels) (*message.mutable_labels())[ValidUtf8(key)] = ValidUtf8(value);
  return message;
}

class RemoteCompiler : public Compiler {
 public:
  explicit RemoteCompiler(Connection connection)
      : connection_(std::move(connection)), channel_(OpenChannel(connection_)), stub_(v1::Compiler::NewStub(channel_)) {
    boost::trim(connection_.token);
    if (!std::ranges::all_of(connection_.token, [](char letter) { return letter > ' ' && letter <= '~'; })) {
      throw StatusError(Code::kUnauthenticated, "the token has a space or a character outside ASCII");
    }
    const bool is_safe = connection_.uses_tls() || connection_.allow_plaintext_tokens ||
                         std::ranges::all_of(AddressesOf(connection_.server), IsOnThisMachine);
    if (!connection_.token.empty() && !is_safe) {
      throw StatusError(Code::kUnauthenticated,
                        "the token would go to {} in the clear: set CARINA_TLS=1, or pass --allow-plaintext-tokens if "
                        "a proxy or a mesh encrypts",
                        connection_.server);
    }
  }

  Compilation Compile(const Request& request, const v1::CompileOptions& options, const Observer& observer) override {
    auto message = MessageFor<v1::CompileRequest>(request);
    *message.mutable_options() = options;
    Compilation compilation;
    Persist(request, *message.mutable_model(), [&] { compilation = CompileOnce(message, request.stop, observer); });
    return compilation;
  }

  std::vector<v1::EstimateResponse> Estimate(const Request& request,
                                             std::span<const v1::CompileOptions> targets) override {
    auto message = MessageFor<v1::EstimateRequest>(request);
    std::vector<v1::EstimateResponse> responses(targets.size());
    for (size_t first = 0; first < targets.size(); first += kMaxEstimateTargets) {
      const auto some = targets.subspan(first, std::min<size_t>(kMaxEstimateTargets, targets.size() - first));
      message.mutable_targets()->Assign(some.begin(), some.end());
      Persist(request, *message.mutable_model(), [&] {
        Attempt attempt(connection_.token, request.stop);
        const auto stream = stub_->Estimate(attempt.context(), message);
        for (v1::EstimateResponse response; stream->Read(&response);) {
          answered_ = true;
          response.set_index(response.index() + static_cast<int>(first));
          responses.at(response.index()).Swap(&response);
        }
        attempt.ThrowIfFailed(stream->Finish());
      });
    }
    return responses;
  }

 private:
  Compilation CompileOnce(const v1::CompileRequest& message, const std::stop_token& stop, const Observer& observer) {
    Attempt attempt(connection_.token, stop);
    const auto stream = stub_->Compile(attempt.context(), message);
    Compilation compilation;
    v1::Job job;
    for (v1::CompileResponse response; stream->Read(&response);) {
      answered_ = true;
      if (response.has_queue() && observer.on_queue) observer.on_queue(response.queue());
      if (response.has_progress() && observer.on_progress) observer.on_progress(response.progress());
      if (response.has_job()) job.Swap(response.mutable_job());
      if (response.has_report() && !compilation.report.has_target()) {
        compilation.report.Swap(response.mutable_report());
      } else if (response.has_report()) {
        compilation.report.MergeFrom(response.report());
      }
      compilation.artifact += response.artifact_chunk();
    }
    attempt.ThrowIfFailed(stream->Finish());
    if (Digest(compilation.artifact) != job.artifact_digest()) {
      throw StatusError(Code::kDataLoss, "the artifact does not match its digest");
    }
    compilation.job_id = job.id();
    return compilation;
  }

  void Upload(const Request& request) {
    Attempt attempt(connection_.token, request.stop);
    v1::UploadModelResponse response;
    const auto stream = stub_->UploadModel(attempt.context(), &response);
    v1::UploadModelRequest piece;
    piece.set_total_bytes(std::ssize(request.model));
    for (size_t offset = 0; offset < request.model.size(); offset += kUploadPieceBytes) {
      piece.set_chunk(std::string(TextOf(request.model).substr(offset, kUploadPieceBytes)));
      if (!stream->Write(piece)) break;
    }
    stream->WritesDone();
    attempt.ThrowIfFailed(stream->Finish());
  }

  // Repeats `call` until it succeeds, fails for good or patience runs out. Supplies the model if the server lacks it.
  void Persist(const Request& request, v1::Model& model, const std::function<void()>& call) {
    std::map<milliseconds, Clock::duration> waited;  // For each kind of patience.
    milliseconds back_off(25);
    int misses = 0;
    bool must_upload = false;
    while (true) {
      const Clock::time_point start = Clock::now();
      try {
        if (must_upload) Upload(request);
        must_upload = false;
        return call();
      } catch (const StatusError& error) {
        if (error.code() == Code::kNotFound && misses < kMaxMisses) {
          answered_ = true;
          if (request.model.size() <= kMaxInlineBytes) model.set_content(std::string(TextOf(request.model)));
          must_upload = misses++ % kMissesPerUpload == 0 && !model.has_content();
          continue;
        }
        const Clock::time_point failure = Clock::now();
        const milliseconds patience = PatienceFor(error);
        // A long attempt was most likely a job at work, whose loss deserves as many retries as any.
        waited[patience] += std::min<Clock::duration>(failure - start, kMostChargedForAttempt);
        if (waited[patience] >= patience) throw Explained(error);
        Pause(std::max(back_off, error.retry_after()), request.stop);
        // gRPC reconnects only while some thread waits on the channel.
        channel_->WaitForConnected(std::chrono::system_clock::now() + milliseconds(200));
        waited[patience] += Clock::now() - failure;
        back_off = std::min(2 * back_off, milliseconds(1000));
      }
    }
  }

  milliseconds PatienceFor(const StatusError& error) const {
    if (error.retry_after() > milliseconds(0)) return connection_.busy_patience;
    // A server that stops at once cancels its calls. If the caller cancelled, Pause() ends the wait.
    if (error.code() == Code::kUnavailable || error.code() == Code::kCancelled) {
      return answered_ ? connection_.outage_patience : connection_.connect_patience;
    }
    return error.code() == Code::kDataLoss ? connection_.connect_patience : milliseconds(0);
  }

  StatusError Explained(const StatusError& error) const {
    if (error.code() != Code::kUnavailable) return error;
    const std::vector<std::string> addresses = AddressesOf(connection_.server);
    const std::string fault = answered_ || addresses.empty() ? "" : TlsFaultAt(addresses.front(), connection_);
    return {error.code(), "the server at {} is unavailable: {}", connection_.server,
            fault.empty() ? error.what() : fault};
  }

  Connection connection_;
  std::shared_ptr<grpc::Channel> channel_;
  std::unique_ptr<v1::Compiler::Stub> stub_;
  std::atomic<bool> answered_ = false;
};

}  // namespace

std::unique_ptr<Compiler> MakeRemoteCompiler(const Connection& connection) {
  return std::make_unique<RemoteCompiler>(connection);
}

void SilenceGrpcLog() {
  if (std::getenv("GRPC_VERBOSITY") == nullptr) gpr_set_log_function([](gpr_log_func_args*) {});
}

}  // namespace carina::client
