#include "server/store/cache.h"

namespace carina::server {

Cache::Cache(int64_t memory_bytes, std::vector<BlobStore*> tiers, Metrics& metrics)
    : capacity_bytes_(memory_bytes), tiers_(std::move(tiers)), gauge_(metrics.cache_bytes.Add({{"tier", "memory"}})) {}

Blob Cache::Get(const std::string& key) {
  Blob blob = Recall(key);
  size_t served = 0;  // The tiers from here on have not seen this use.
  if (blob == nullptr) {
    // Callers that want the same blob at once share one reading of it.
    const std::lock_guard turn(readers_[std::hash<std::string>()(key) % readers_.size()]);
    if (blob = Recall(key); blob == nullptr) {
      while (blob == nullptr && served < tiers_.size()) blob = tiers_[served++]->Get(key);
      if (blob == nullptr) return nullptr;
      for (size_t near = 0; near + 1 < served; ++near) tiers_[near]->Put(key, blob);
      Remember(key, blob, true);
    }
  }
  for (BlobStore* tier : std::span(tiers_).subspan(served)) tier->Touch(key, blob);
  return blob;
}

bool Cache::Put(const std::string& key, const Blob& blob) {
  bool kept = false;
  for (BlobStore* tier : tiers_) kept |= tier->Put(key, blob);
  Remember(key, blob, kept);
  return true;
}

void Cache::Clear() {
  const std::lock_guard lock(mutex_);
  memory_ = {};
  gauge_.Set(0);
}

Blob Cache::Recall(const std::string& key) {
  const std::lock_guard lock(mutex_);
  if (const Blob* found = memory_.Find(key)) return *found;
  const auto lent = lent_.find(key);
  return lent != lent_.end() ? lent->second.lock() : nullptr;
}

void Cache::Remember(const std::string& key, const Blob& blob, bool has_other_home) {
  constexpr int64_t kBookkeepingBytes = 400;
  const int64_t bytes = blob->size() + kBookkeepingBytes;
  const std::lock_guard lock(mutex_);
  memory_.Erase(key);
  // One large model should not push out a thousand small results.
  if (has_other_home && bytes > capacity_bytes_ / 4) {
    std::erase_if(lent_, [](const auto& entry) { return entry.second.expired(); });
    lent_[key] = blob;
    return;
  }
  while (!memory_.empty() && memory_.bytes() + bytes > capacity_bytes_) memory_.PopOldest();
  memory_.Insert(key, bytes, blob);
  gauge_.Set(static_cast<double>(memory_.bytes()));
}

}  // namespace carina::server
