#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "carina/v1/compiler.pb.h"
#include "server/base/metrics.h"
#include "server/store/store.h"

namespace carina::server {

// An id that sorts by the time of its making, and cannot be guessed.
std::string NewJobId();

// How many jobs a page has at most. Throws StatusError.
int PageSizeOf(const v1::ListJobsRequest& request);

// The finished jobs. A thread writes them to the log in batches, so that no request waits for storage; until then, and
// while the log is out of order, they are served from memory. Thread-safe.
class History {
 public:
  // With `is_shared`, other replicas write to the log too.
  History(JobLog& log, Metrics& metrics, bool is_shared = false);

  void Append(const std::string& tenant, const v1::Job& job);

  // These throw StatusError.
  v1::Job Find(const std::string& tenant, const std::string& id);
  v1::ListJobsResponse List(const std::string& tenant, const v1::ListJobsRequest& request);

 private:
  // Up to `count` of the jobs that wait to be written, the newest first.
  std::vector<v1::Job> Unwritten(const std::string& tenant, size_t count,
                                 const std::function<bool(const v1::Job&)>& is_wanted);
  void Scan(const std::string& tenant, const std::string& last_id, const std::function<bool(v1::Job&)>& visit);
  void WriteBatches(const std::stop_token& stop);

  JobLog& log_;
  Metrics& metrics_;
  const bool is_shared_;
  std::mutex mutex_;
  std::condition_variable_any appended_;
  std::vector<JobRecord> unwritten_;
  std::jthread writer_;
};

}  // namespace carina::server
