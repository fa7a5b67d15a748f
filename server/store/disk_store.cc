#include "server/store/disk_store.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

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
    if (Blob blob = Read(key)) {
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

// Null if the file is damaged, of another version or of another key.
Blob DiskStore::Read(const std::string& key) const {
  const Descriptor file(open(PathOf(key).c_str(), O_RDONLY | O_CLOEXEC));
  std::string seal(SealBytes(key), '\0');
  const ssize_t count = read(file.get(), seal.data(), seal.size());
  if (count < 0) throw InputError("cannot read {}: {}", PathOf(key).string(), std::strerror(errno));
  if (count < std::ssize(seal)) return nullptr;
  Blob blob = std::make_shared<const BlobBytes>(file.get(), seal.size());
  if (blob->text().size() <= kMaxHeapBlobBytes) blob = BlobOf(std::string(blob->text()));
  return seal == SealOf(key, *blob) ? blob : nullptr;
}

bool DiskStore::Put(const std::string& key, const Blob& blob) {
  const std::string seal = SealOf(key, *blob);
  const uintmax_t file_bytes = seal.size() + blob->size();
  if (BytesOnDisk(file_bytes) > capacity_bytes_) return false;
  try {
    if (!MakeRoom(BytesOnDisk(file_bytes), false)) throw InputError("the disk of {} is full", folder_.string());
    Write(key, seal, *blob);
  } catch (const InputError& error) {
    metrics_.store_errors.Add({{"store", "disk"}}).Increment();
    Log(Level::kWarning, "cache write failed", {{"reason", error.what()}});
    return false;
  }
  Index(key, file_bytes, FileTime::clock::now());
  return true;
}

void DiskStore::Write(const std::string& key, const std::string& seal, const BlobBytes& blob) {
  std::error_code ignored;  // Making the file will say what is wrong.
  fs::create_directories(PathOf(key).parent_path(), ignored);
  std::string unfinished = fmt::format("{}.XXXXXX{}", PathOf(key).string(), kUnfinishedSuffix);
  const Descriptor file(mkostemps(unfinished.data(), kUnfinishedSuffix.size(), O_CLOEXEC));
  const auto require = [&](bool has_succeeded) {
    if (has_succeeded) return;
    const std::string reason = std::strerror(errno);
    fs::remove(unfinished, ignored);
    throw InputError("cannot write {}: {}", PathOf(key).string(), reason);
  };
  require(file.get() >= 0 && WriteAll(file.get(), seal));
  blob.ForEachPiece(blob.text(), [&](std::string_view piece) { require(WriteAll(file.get(), piece)); }, kChunkBytes);
  require(std::rename(unfinished.c_str(), PathOf(key).c_str()) == 0);
}

Spool::Place DiskStore::SpoolPlace(Budget& memory) {
  return {folder_, [this](int64_t bytes) { return MakeRoom(bytes, false); }, &memory};
}

void DiskStore::MakeRoomForHistory(int64_t bytes) { MakeRoom(bytes, true); }

// Unless it is urgent, nothing is dropped for a need that dropping everything would not meet.
bool DiskStore::MakeRoom(int64_t bytes, bool is_urgent) {
  const auto lacking_bytes = [&] {
    std::error_code error;
    fs::create_directories(folder_, error);
    const fs::space_info disk = fs::space(folder_, error);
    const auto headroom = static_cast<int64_t>(std::min<uintmax_t>(16 << 20, disk.capacity / 8));
    return error || disk.capacity == 0 ? 0 : bytes + headroom - static_cast<int64_t>(disk.available);
  };
  int64_t lacking = lacking_bytes();
  const std::lock_guard lock(mutex_);
  if (lacking > files_.bytes() && !is_urgent) return false;
  std::error_code ignored;
  for (; lacking > 0 && !files_.empty(); lacking = lacking_bytes()) fs::remove(PathOf(files_.PopOldest()), ignored);
  gauge_.Set(static_cast<double>(files_.bytes()));
  return lacking <= 0;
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
