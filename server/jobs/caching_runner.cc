#include "server/jobs/caching_runner.h"

#include <thread>

#include "proto/convert/digest.h"

namespace carina::server {
namespace {

void EncodeLists(Result& result) {
  v1::Report& report = *result.mutable_report();
  v1::Report lists;
  lists.mutable_layers()->Swap(report.mutable_layers());
  lists.mutable_transfers()->Swap(report.mutable_transfers());
  lists.mutable_buffers()->Swap(report.mutable_buffers());
  result.set_report_lists(lists.SerializeAsString());
}

}  // namespace

std::shared_ptr<Result> FindResult(BlobStore& cache, const std::string& key) {
  const Blob entry = cache.Get(key);
  if (entry == nullptr) return nullptr;
  auto result = std::make_shared<Result>();
  if (!result->ParseFromString(*entry)) return nullptr;
  result->mutable_report()->set_cache_hit(true);
  return result;
}

Result CachingRunner::Run(const Work& work, const std::stop_token& stop, const ProgressSink& on_progress) {
  while (leases_ != nullptr && !leases_->Acquire(work.key)) {
    if (stop.stop_requested()) throw Cancelled();
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  const auto release = [&](Leases* leases) { leases->Release(work.key); };
  const std::unique_ptr<Leases, decltype(release)> lease(leases_, release);
  if (const std::shared_ptr<Result> cached = FindResult(cache_, work.key)) return *cached;

  metrics_.compilations.Increment();
  Result result = compiler_.Run(work, stop, on_progress);
  if (result.code() != 0) return result;
  for (const v1::Pass& pass : result.report().passes()) metrics_.CountPass(pass.name(), pass.milliseconds() / 1000);
  result.set_artifact_digest(Digest(result.artifact()));
  EncodeLists(result);
  cache_.Put(work.key, std::make_shared<const std::string>(result.SerializeAsString()));
  return result;
}

}  // namespace carina::server
