#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>

#include "server/jobs/access.h"
#include "server/jobs/scheduler.h"
#include "server/store/history.h"
#include "server/store/spool.h"

namespace carina::server {

struct ServiceSettings {
  std::string fingerprint;  // Of the compiler's sources. It is part of every result's key.
  int64_t max_model_bytes = 256 << 20;
  int64_t max_operators = 100'000;
  int64_t max_cache_bytes = 0;  // Only reported.
  Spool::Place spool;
};

struct Caller {
  std::string tenant;
  std::function<bool()> has_left;  // Cancelled, past the deadline or disconnected.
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
    Budget& memory;
  };

  Service(Parts parts, ServiceSettings settings);

  // What every adapter wraps around every call: admits the caller, runs `call` with the tenant, and counts the outcome.
  // Returns the failure, if there is one.
  std::optional<StatusError> Serve(const std::string& method, const Credentials& credentials,
                                   const std::function<void(const std::string& tenant)>& call);

  // Each call holds enough for its thread and a few pieces. What takes more must hold this too. Throws StatusError.
  Budget::Share Reserve(const std::string& tenant, int64_t bytes) { return parts_.memory.Take(tenant, bytes); }
  const Spool::Place& spool() const { return settings_.spool; }

  // Sends all that comes before the report, and returns the job for the adapter to send the rest in its own form.
  FinishedJob Compile(const Caller& caller, const v1::CompileRequest& request, const Sink<v1::CompileResponse>& send);
  // `send` gets each response without its report, and the job with its abridged result unless it has failed.
  void Estimate(const Caller& caller, const v1::EstimateRequest& request,
                const std::function<void(v1::EstimateResponse&, const FinishedJob&)>& send);
  // `read` returns false at the end.
  v1::UploadModelResponse UploadModel(const std::string& tenant,
                                      const std::function<bool(v1::UploadModelRequest&)>& read);
  void ListJobs(const std::string& tenant, const v1::ListJobsRequest& request,
                const std::function<void(v1::ListJobsResponse&)>& send);
  FinishedJob GetJob(const std::string& tenant, const std::string& id);
  // The same, but it throws unless the job has a result.
  FinishedJob GetResult(const std::string& tenant, const std::string& id);
  // Cuts the report down to one message if need be, for as long as the share is held.
  Budget::Share Abridge(const std::string& tenant, FinishedJob& finished);
  v1::GetStatusResponse GetStatus(const std::string& tenant);

 private:
  // A request for one target, from its arrival to its record in the history.
  struct OpenJob {
    v1::Job job;
    Clock::time_point start = Clock::now();
    std::unique_ptr<Scheduler::Ticket> ticket;  // Null if the result was known at once.
    std::shared_ptr<const StoredResult> result;
  };
  struct Tally {
    int64_t hits = 0, misses = 0;
  };

  template <typename Request>
  v1::Job Describe(const Request& request) const;
  OpenJob Open(const Caller& caller, const v1::Job& description, const v1::Model& model,
               const v1::CompileOptions& options, v1::Priority priority);
  void Close(const Caller& caller, OpenJob& open, const std::function<void(const Scheduler::News&)>& on_news);
  void Record(const std::string& tenant, OpenJob& open);
  Blob ModelOf(const std::string& tenant, const v1::Model& model, const std::string& digest);
  void CheckModelSize(int64_t bytes) const;

  const Parts parts_;
  const ServiceSettings settings_;
  Budget uploads_;  // The unfinished ones, which take room on the disk.
  const Clock::time_point start_ = Clock::now();
  std::mutex mutex_;
  std::map<std::string, Tally> tallies_;  // By tenant.
};

}  // namespace carina::server
