#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>

#include "server/jobs/access.h"
#include "server/jobs/scheduler.h"
#include "server/store/history.h"

namespace carina::server {

struct ServiceSettings {
  std::string fingerprint;  // Of the compiler's sources. It is part of every result's key.
  int64_t max_model_bytes = 256 << 20;
  int64_t max_operators = 100'000;
  int64_t max_cache_bytes = 0;  // Only reported.
};

struct Caller {
  std::string tenant;
  std::function<bool()> has_left;  // Cancelled, past the deadline or disconnected.
  bool reads_protobuf = false;     // Its messages go out as protobuf's bytes, so a field may be set already encoded.
};

// Sends a message, or throws Cancelled. With `more`, another follows at once, so the two may share a packet.
template <typename Message>
using Sink = std::function<void(const Message&, bool more)>;

// The calls of compiler.proto, free of gRPC and HTTP. They block, throw StatusError or InputError, and are thread-safe.
class Service {
 public:
  struct Parts {
    Access& access;
    BlobStore& cache;
    Scheduler& scheduler;
    History& history;
    Metrics& metrics;
  };

  Service(Parts parts, ServiceSettings settings) : parts_(parts), settings_(std::move(settings)) {}

  // What every adapter wraps around every call: admits the caller, runs `call` with the tenant, and counts the outcome.
  // Returns the failure, if there is one.
  std::optional<StatusError> Serve(const std::string& method, const Credentials& credentials,
                                   const std::function<void(const std::string& tenant)>& call);

  void Compile(const Caller& caller, const v1::CompileRequest& request, const Sink<v1::CompileResponse>& send);
  void Estimate(const Caller& caller, const v1::EstimateRequest& request, const Sink<v1::EstimateResponse>& send);
  // `read` returns false at the end.
  v1::UploadModelResponse UploadModel(const std::string& tenant,
                                      const std::function<bool(v1::UploadModelRequest&)>& read);
  v1::ListJobsResponse ListJobs(const std::string& tenant, const v1::ListJobsRequest& request);
  // With the whole report, whatever its size.
  v1::GetJobResponse GetJob(const std::string& tenant, const std::string& id);
  // The job, and its cached result.
  std::pair<v1::Job, Result> GetResult(const std::string& tenant, const std::string& id);
  v1::GetStatusResponse GetStatus(const std::string& tenant);

 private:
  // A request for one target, from its arrival to its record in the history.
  struct OpenJob {
    v1::Job job;
    Clock::time_point start = Clock::now();
    std::unique_ptr<Scheduler::Ticket> ticket;  // Null if the result was known at once.
    std::shared_ptr<const Result> result;
  };
  struct Tally {
    int64_t hits = 0, misses = 0, uploading_bytes = 0;
  };

  template <typename Request>
  v1::Job Describe(const Request& request) const;
  OpenJob Open(const Caller& caller, const v1::Job& description, const v1::Model& model,
               const v1::CompileOptions& options, v1::Priority priority);
  void Close(const Caller& caller, OpenJob& open, const std::function<void(const Scheduler::News&)>& on_news);
  void Record(const std::string& tenant, OpenJob& open);
  Blob ModelOf(const std::string& tenant, const v1::Model& model, const std::string& digest);
  void CheckModelSize(int64_t bytes) const;
  // Returns whether the unfinished uploads are within their limits.
  bool CountUpload(const std::string& tenant, int64_t bytes);

  const Parts parts_;
  const ServiceSettings settings_;
  const Clock::time_point start_ = Clock::now();
  std::mutex mutex_;
  std::map<std::string, Tally> tallies_;  // By tenant.
  int64_t uploading_bytes_ = 0;
};

}  // namespace carina::server
