#include "server/store/disk_store.h"

#include <algorithm>

#include "core/base/math.h"
#include "os/files.h"
#include "server/base/log.h"

namespace carina::server {
namespace {

namespace fs = std::filesystem;

int64_t BytesOnDisk(uintmax_t file_bytes) { return RoundUp(static_cast<int64_t>(file_bytes), 4096); }

}  // namespace

DiskStore::DiskStore(fs::path folder, int64_t capacity_bytes, Metrics& metrics)
    : folder_(std::move(folder)),
      capacity_bytes_(capacity_bytes),
      metrics_(metrics),
      gauge_(metrics.cache_bytes.Add({{"tier", "disk"}})) {
  std::vector<std::tuple<FileTime, std::string, uintmax_t>> found;
  std::error_code ignored;  // A folder that cannot be read is an empty cache.
  for (const fs::directory_entry& file : fs::recursive_directory_iterator(folder_, ignored)) {
    const std::string name = file.path().filename();
    if (name.ends_with(kUnfinishedSuffix)) fs::remove(file, ignored);
    const uintmax_t bytes = file.file_size(ignored);
    if (!ignored && file.path() == PathOf(name)) found.emplace_back(file.last_write_time(ignored), name, bytes);
  }
  std::ranges::sort(found);
  for (const auto& [used, key, bytes] : found) Index(key, bytes, used);
}

Blob DiskStore::Get(const std::string& key) {
  std::error_code ignored;
  if (!fs::exists(PathOf(key), ignored)) return nullptr;
  try {
    if (Blob blob = Unseal(key, ReadFile(PathOf(key)))) {
      Touch(key, blob);
      return blob;
    }
    metrics_.damaged_entries.Increment();
    Log(Level::kWarning, "damaged cache entry", {{"key", key}});
    Forget(key);
  } catch (const InputError& error) {
    Log(Level::kWarning, "cache read failed", {{"reason", error.what()}});
  }
  return nullptr;
}

bool DiskStore::Put(const std::string& key, const Blob& blob) {
  const std::string sealed = Seal(key, *blob);
  if (BytesOnDisk(sealed.size()) > capacity_bytes_) return false;
  try {
    WriteFile(PathOf(key), sealed);
  } catch (const InputError& error) {
    metrics_.store_errors.Add({{"store", "disk"}}).Increment();
    Log(Level::kWarning, "cache write failed", {{"reason", error.what()}});
    return false;
  }
  Index(key, sealed.size(), FileTime::clock::now());
  return true;
}

void DiskStore::Touch(const std::string& key, const Blob& /*blob*/) {
  const FileTime now = FileTime::clock::now();
  const std::lock_guard lock(mutex_);
  FileTime* used = files_.Find(key);
  // The order in memory is exact. On disk, a minute's precision saves a system call on most hits.
  if (used == nullptr || now - *used < std::chrono::minutes(1)) return;
  *used = now;
  std::error_code ignored;
  fs::last_write_time(PathOf(key), now, ignored);
}

void DiskStore::Index(const std::string& key, uintmax_t file_bytes, FileTime used) {
  const std::lock_guard lock(mutex_);
  files_.Insert(key, BytesOnDisk(file_bytes), used);
  std::error_code ignored;
  while (files_.bytes() > capacity_bytes_) fs::remove(PathOf(files_.PopOldest()), ignored);
  gauge_.Set(static_cast<double>(files_.bytes()));
}

void DiskStore::Forget(const std::string& key) {
  const std::lock_guard lock(mutex_);
  files_.Erase(key);
  std::error_code ignored;
  fs::remove(PathOf(key), ignored);
  gauge_.Set(static_cast<double>(files_.bytes()));
}

}  // namespace carina::server
