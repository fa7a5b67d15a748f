#include "server/jobs/caching_runner.h"

#include <thread>

namespace carina::server {

std::shared_ptr<const StoredResult> FindResult(BlobStore& cache, const std::string& key) {
  Blob entry = cache.Get(key);
  return entry == nullptr ? nullptr : StoredResult::Open(std::move(entry), /*is_hit=*/true);
}

std::shared_ptr<const StoredResult> CachingRunner::Run(const Work& work, const std::stop_token& stop,
                                                       const ProgressSink& on_progress) {
  while (leases_ != nullptr && !leases_->Acquire(work.key)) {
    if (stop.stop_requested()) throw Cancelled();
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  const auto release = [&](Leases* leases) { leases->Release(work.key); };
  const std::unique_ptr<Leases, decltype(release)> lease(leases_, release);
  if (std::shared_ptr<const StoredResult> cached = FindResult(cache_, work.key)) return cached;

  metrics_.compilations.Increment();
  std::shared_ptr<const StoredResult> result = compiler_.Run(work, stop, on_progress);
  if (result->code() != Code::kOk) return result;
  result->ForEachEntry(v1::Report::kPassesFieldNumber, [&](std::string_view entry) {
    v1::Pass pass;
    MergePiece(entry, pass);
    metrics_.CountPass(pass.name(), pass.milliseconds() / 1000);
    return true;
  });
  cache_.Put(work.key, result->blob());
  return result;
}

}  // namespace carina::server
