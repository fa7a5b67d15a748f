#pragma once

#include <memory>

#include "server/base/metrics.h"
#include "server/jobs/runner.h"

namespace carina::server {

// The cached result of a key, with `cache_hit` set in its report, or null.
std::shared_ptr<const StoredResult> FindResult(BlobStore& cache, const std::string& key);

// Compiles only what is not cached by now and what no other replica is compiling. Caches successes only.
class CachingRunner : public Runner {
 public:
  // `leases` is null without replicas.
  CachingRunner(Runner& compiler, BlobStore& cache, Leases* leases, Metrics& metrics)
      : compiler_(compiler), cache_(cache), leases_(leases), metrics_(metrics) {}

  std::shared_ptr<const StoredResult> Run(const Work& work, const std::stop_token& stop,
                                          const ProgressSink& on_progress) override;

 private:
  Runner& compiler_;
  BlobStore& cache_;
  Leases* leases_;
  Metrics& metrics_;
};

}  // namespace carina::server
