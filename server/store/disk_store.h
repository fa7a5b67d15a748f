#pragma once

#include <filesystem>
#include <mutex>

#include "server/base/metrics.h"
#include "server/store/lru.h"
#include "server/store/spool.h"
#include "server/store/store.h"

namespace carina::server {

// A file for each blob, within a bound, the least recently used out first. A file's modification time is its last use,
// so the order survives a restart. Files are renamed into place but not synced: one that a power cut tears fails its
// check, and is a miss. The cache never takes the last of the disk, which is for the job history.
class DiskStore : public BlobStore {
 public:
  DiskStore(std::filesystem::path folder, int64_t capacity_bytes, Metrics& metrics);

  Blob Get(const std::string& key) override;
  bool Put(const std::string& key, const Blob& blob) override;
  void Touch(const std::string& key, const Blob& blob) override;

  // For a spool on the same disk.
  Spool::Place SpoolPlace(Budget& memory);
  // Drops blobs, the least recently used first, until the disk has room for `bytes` of job history or none is left.
  void MakeRoomForHistory(int64_t bytes);

 private:
  using FileTime = std::filesystem::file_time_type;

  std::filesystem::path PathOf(const std::string& key) const { return folder_ / key.substr(0, 2) / key; }
  Blob Read(const std::string& key) const;
  void Write(const std::string& key, const std::string& seal, const BlobBytes& blob);
  bool MakeRoom(int64_t bytes, bool is_urgent);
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
