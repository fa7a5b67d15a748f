#pragma once

#include <filesystem>
#include <mutex>

#include "server/base/metrics.h"
#include "server/store/lru.h"
#include "server/store/store.h"

namespace carina::server {

// A file for each blob, within a bound, the least recently used out first. A file's modification time is its last use,
// so the order survives a restart. Files are renamed into place but not synced: one that a power cut tears fails its
// check, and is a miss.
class DiskStore : public BlobStore {
 public:
  DiskStore(std::filesystem::path folder, int64_t capacity_bytes, Metrics& metrics);

  Blob Get(const std::string& key) override;
  bool Put(const std::string& key, const Blob& blob) override;
  void Touch(const std::string& key, const Blob& blob) override;

 private:
  using FileTime = std::filesystem::file_time_type;

  std::filesystem::path PathOf(const std::string& key) const { return folder_ / key.substr(0, 2) / key; }
  void Index(const std::string& key, uintmax_t file_bytes, FileTime used);
  void Forget(const std::string& key);

  const std::filesystem::path folder_;
  const int64_t capacity_bytes_;
  Metrics& metrics_;
  prometheus::Gauge& gauge_;
  std::mutex mutex_;
  Lru<FileTime> files_;
};

}  // namespace carina::server
