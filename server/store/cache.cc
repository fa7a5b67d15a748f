#include "server/store/cache.h"

namespace carina::server {

Cache::Cache(int64_t memory_bytes, std::vector<BlobStore*> tiers, Metrics& metrics)
    : capacity_bytes_(memory_bytes), tiers_(std::move(tiers)), gauge_(metrics.cache_bytes.Add({{"tier", "memory"}})) {}

Blob Cache::Get(const std::string& key) {
  if (Blob blob = Recall(key)) {
    for (BlobStore* tier : tiers_) tier->Touch(key);
    return blob;
  }
  for (size_t far = 0; far < tiers_.size(); ++far) {
    Blob blob = tiers_[far]->Get(key);
    if (blob == nullptr) continue;
    for (size_t near = 0; near < far; ++near) tiers_[near]->Put(key, blob);
    Remember(key, blob, true);
    return blob;
  }
  return nullptr;
}

bool Cache::Put(const std::string& key, const Blob& blob) {
  bool kept = false;
  for (BlobStore* tier : tiers_) kept |= tier->Put(key, blob);
  Remember(key, blob, kept);
  return true;
}

Blob Cache::Recall(const std::string& key) {
  const std::lock_guard lock(mutex_);
  const Blob* found = memory_.Find(key);
  return found != nullptr ? *found : nullptr;
}

void Cache::Remember(const std::string& key, const Blob& blob, bool has_other_home) {
  constexpr int64_t kBookkeepingBytes = 400;
  const int64_t bytes = static_cast<int64_t>(blob->capacity()) + kBookkeepingBytes;
  // One large model should not push out a thousand small results.
  if (has_other_home && bytes > capacity_bytes_ / 4) return;
  const std::lock_guard lock(mutex_);
  memory_.Erase(key);
  while (!memory_.empty() && memory_.bytes() + bytes > capacity_bytes_) memory_.PopOldest();
  memory_.Insert(key, bytes, blob);
  gauge_.Set(static_cast<double>(memory_.bytes()));
}

}  // namespace carina::server
