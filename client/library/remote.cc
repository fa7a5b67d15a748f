#include <absl/synchronization/mutex.h>
#include <grpcpp/grpcpp.h>

#include <atomic>
#include <boost/algorithm/string/trim.hpp>
#include <condition_variable>
#include <map>
#include <random>

#include "carina/v1/compiler.grpc.pb.h"
#include "client/library/compiler.h"
#include "core/config/quantity.h"
#include "os/files.h"
#include "proto/convert/digest.h"
#include "proto/convert/text.h"

namespace carina::client {
namespace {

using std::chrono::milliseconds;
using Clock = std::chrono::steady_clock;

constexpr size_t kMaxInlineBytes = 2 * kChunkBytes;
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
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 30'000);
  const bool tls = connection.tls || !connection.tls_ca.empty() || !connection.tls_certificate.empty();
  const auto credentials =
      tls ? grpc::SslCredentials({connection.tls_ca, connection.tls_key, connection.tls_certificate})
          : grpc::InsecureChannelCredentials();
  const bool is_list = connection.server.find(',') != std::string::npos && std::isdigit(connection.server[0]) != 0;
  return grpc::CreateCustomChannel((is_list ? "ipv4:" : "") + connection.server, credentials, arguments);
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
    for (size_t offset = 0; offset < request.model.size(); offset += kChunkBytes) {
      piece.set_chunk(std::string(TextOf(request.model).substr(offset, kChunkBytes)));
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
    return {error.code(), "the server at {} is unavailable: {}", connection_.server, error.what()};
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

}  // namespace carina::client
