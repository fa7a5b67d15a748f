#include "server/store/history.h"

#include <openssl/rand.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <sstream>

#include "core/config/spelling.h"
#include "server/base/log.h"

namespace carina::server {
namespace {

constexpr size_t kMaxUnwritten = 10'000;
constexpr std::ptrdiff_t kMaxBatch = 1000;
constexpr int kDefaultPageSize = 50, kMaxPageSize = 500;
constexpr size_t kMaxPageBytes = 3 << 20;
constexpr std::chrono::milliseconds kBatchInterval(20), kRecoveryInterval(1000);

bool MatchesSearch(const v1::Job& job, const std::string& search) {
  if (search.empty()) return true;
  std::string text = fmt::format("{} {} {}", job.model_name(), job.options().board(), job.target().accelerator());
  for (const auto& [key, value] : job.labels()) text += fmt::format(" {}={}", key, value);
  text = LowerCase(text);
  std::istringstream words(LowerCase(search));
  // A short word would occur in many digests by chance.
  constexpr size_t kLeastOfDigest = 8;
  return std::all_of(std::istream_iterator<std::string>(words), {}, [&](const std::string& word) {
    return text.find(word) != std::string::npos ||
           (word.size() >= kLeastOfDigest && job.model_digest().starts_with(word));
  });
}

bool MatchesFilter(const v1::Job& job, const v1::ListJobsRequest& filter) {
  if (!filter.page_token().empty() && job.id() >= filter.page_token()) return false;
  if (!filter.sweep().empty() && job.sweep() != filter.sweep()) return false;
  if (filter.fold_sweeps() && !job.sweep().empty() && job.sweep() != job.id()) return false;
  if (!MatchesSearch(job, filter.search())) return false;
  if (!filter.model().empty() && filter.model() != job.model_name() && filter.model() != job.model_digest())
    return false;
  return std::all_of(filter.labels().begin(), filter.labels().end(), [&](const auto& label) {
    return job.labels().contains(label.first) && job.labels().at(label.first) == label.second;
  });
}

}  // namespace

std::string NewJobId() {
  uint64_t random = 0;
  CARINA_CHECK(RAND_bytes(reinterpret_cast<unsigned char*>(&random), sizeof random) == 1, "no random numbers");
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return fmt::format("{:014x}{:012x}", now / std::chrono::microseconds(1), random >> 16);
}

int PageSizeOf(const v1::ListJobsRequest& request) {
  if (request.page_size() < 0) throw StatusError(Code::kInvalidArgument, "page_size is negative");
  return request.page_size() == 0 ? kDefaultPageSize : std::min(request.page_size(), kMaxPageSize);
}

History::History(JobLog& log, Metrics& metrics, bool is_shared)
    : log_(log),
      metrics_(metrics),
      is_shared_(is_shared),
      writer_([this](const std::stop_token& stop) { WriteBatches(stop); }) {}

void History::Append(const std::string& tenant, const v1::Job& job) {
  JobRecord record{tenant, job.id(), job.SerializeAsString()};
  const std::lock_guard lock(mutex_);
  if (unwritten_.size() < kMaxUnwritten) unwritten_.push_back(std::move(record));
  if (unwritten_.size() == 1) appended_.notify_one();
}

v1::Job History::Find(const std::string& tenant, const std::string& id) {
  const std::vector<v1::Job> waiting = Unwritten(tenant, 1, [&](const v1::Job& job) { return job.id() == id; });
  if (!waiting.empty()) return waiting.front();
  v1::Job found;
  const auto take = [&](v1::Job& job) {
    found.Swap(&job);
    return false;
  };
  Scan(tenant, id, take);
  if (is_shared_ && found.id() != id) {
    // The replica that has just named the job may not have written it yet.
    std::this_thread::sleep_for(5 * kBatchInterval);
    Scan(tenant, id, take);
  }
  if (id.empty() || found.id() != id) throw StatusError(Code::kNotFound, "there is no job '{}'", id);
  return found;
}

v1::ListJobsResponse History::List(const std::string& tenant, const v1::ListJobsRequest& request) {
  const int size = PageSizeOf(request);
  constexpr size_t kMaxSearchBytes = 1000;
  if (request.search().size() > kMaxSearchBytes)
    throw StatusError(Code::kInvalidArgument, "the search is longer than {} bytes", kMaxSearchBytes);
  // A job that is written between these two reads is seen twice, but never missed.
  std::map<std::string, v1::Job, std::greater<>> newest_first;
  for (const v1::Job& job :
       Unwritten(tenant, size + 1, [&](const v1::Job& job) { return MatchesFilter(job, request); }))
    newest_first[job.id()] = job;
  int scanned = 0;
  Scan(tenant, request.page_token().empty() ? "z" : request.page_token(), [&](v1::Job& job) {
    if (!MatchesFilter(job, request)) return true;
    newest_first[job.id()] = job;
    return ++scanned <= size;
  });

  v1::ListJobsResponse page;
  size_t bytes = 0;
  for (auto& [id, job] : newest_first) {
    if (page.jobs_size() == size || bytes > kMaxPageBytes) {
      page.set_next_page_token(page.jobs().rbegin()->id());
      break;
    }
    bytes += job.ByteSizeLong();
    page.add_jobs()->Swap(&job);
  }
  return page;
}

std::vector<v1::Job> History::Unwritten(const std::string& tenant, size_t count,
                                        const std::function<bool(const v1::Job&)>& is_wanted) {
  const std::lock_guard lock(mutex_);
  std::map<std::string_view, const JobRecord*, std::greater<>> newest_first;
  for (const JobRecord& record : unwritten_) {
    if (record.tenant == tenant) newest_first[record.id] = &record;
  }
  std::vector<v1::Job> jobs;
  for (auto entry = newest_first.begin(); entry != newest_first.end() && jobs.size() < count; ++entry) {
    if (v1::Job job; job.ParseFromString(entry->second->bytes) && is_wanted(job)) jobs.push_back(std::move(job));
  }
  return jobs;
}

void History::Scan(const std::string& tenant, const std::string& last_id, const std::function<bool(v1::Job&)>& visit) {
  try {
    log_.Scan(tenant, last_id, [&](std::string_view bytes) {
      v1::Job job;
      return !job.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) || visit(job);
    });
  } catch (const Error& error) {
    Log(Level::kWarning, "history read failed", {{"reason", error.what()}});
    throw StatusError(Code::kUnavailable, "the job history cannot be read at present");
  }
}

void History::WriteBatches(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (appended_.wait(lock, stop, [this] { return !unwritten_.empty(); })) {
    std::vector<JobRecord> batch(unwritten_.begin(), unwritten_.begin() + std::min(std::ssize(unwritten_), kMaxBatch));
    const bool is_last_try = stop.stop_requested();
    lock.unlock();
    try {
      log_.Write(batch);
    } catch (const Error& error) {
      metrics_.store_errors.Add({{"store", "history"}}).Increment();
      Log(Level::kWarning, "history write failed", {{"reason", error.what()}});
      if (is_last_try) return;
      batch.clear();
    }
    lock.lock();
    unwritten_.erase(unwritten_.begin(), unwritten_.begin() + std::ssize(batch));
    // Lets the next batch gather, or the storage recover.
    if (std::ssize(batch) == kMaxBatch) continue;
    appended_.wait_for(lock, stop, batch.empty() ? kRecoveryInterval : kBatchInterval, [] { return false; });
  }
}

}  // namespace carina::server
