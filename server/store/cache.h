#pragma once

#include <array>
#include <map>
#include <mutex>
#include <vector>

#include "server/base/metrics.h"
#include "server/store/lru.h"
#include "server/store/store.h"

namespace carina::server {

// A tier in memory in front of slower ones. A blob that none of those would keep is kept in memory even if it is too
// large, until the next one comes, so that a model can be uploaded and compiled while the disk is full.
class Cache : public BlobStore {
 public:
  // `tiers` go from near to far, and must outlive this.
  Cache(int64_t memory_bytes, std::vector<BlobStore*> tiers, Metrics& metrics);

  Blob Get(const std::string& key) override;
  bool Put(const std::string& key, const Blob& blob) override;

  // Empties the tier in memory. The files that it has kept open then give their room back.
  void Clear();

 private:
  Blob Recall(const std::string& key);
  void Remember(const std::string& key, const Blob& blob, bool has_other_home);

  const int64_t capacity_bytes_;
  const std::vector<BlobStore*> tiers_;
  prometheus::Gauge& gauge_;
  std::mutex mutex_;
  Lru<Blob> memory_;
  std::map<std::string, Blob::weak_type> lent_;  // Too large to keep, but shared for as long as anyone holds them.
  std::array<std::mutex, 64> readers_;
};

}  // namespace carina::server
