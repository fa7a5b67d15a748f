#include "server/store/spool.h"

#include <fcntl.h>
#include <unistd.h>

namespace carina::server {

Spool::Spool(const Place& place) : place_(place) {
  // A blob outlives the call that makes it, so it counts for no tenant.
  if (place.memory != nullptr) share_ = Budget::Share(*place.memory, "");
}

void Spool::Append(std::string_view piece) {
  // A string that grows is in two places for a moment.
  if (stays_in_memory_) share_.GrowTo(2 * (size() + std::ssize(piece)));
  unwritten_ += piece;
  if (unwritten_.size() > kMaxHeapBlobBytes) Flush();
}

Blob Spool::Finish() && {
  if (file_bytes_ > 0) Flush();
  if (file_bytes_ > 0) return std::make_shared<const BlobBytes>(file_.get(), 0);
  if (!stays_in_memory_) unwritten_.shrink_to_fit();
  return std::make_shared<const BlobBytes>(std::move(unwritten_), std::move(share_));
}

void Spool::Flush() {
  if (stays_in_memory_) return;
  if (WriteToFile()) {
    file_bytes_ = size();
    unwritten_.clear();
    return;
  }
  stays_in_memory_ = true;
  share_.GrowTo(2 * size());
  if (file_bytes_ > 0) unwritten_.insert(0, BlobBytes(file_.get(), 0).text().substr(0, file_bytes_));
  file_bytes_ = 0;
  file_ = Descriptor();
}

bool Spool::WriteToFile() {
  if (!place_.make_room || !place_.make_room(std::ssize(unwritten_))) return false;
  if (file_.get() < 0) {
    std::string path = (place_.folder / fmt::format("XXXXXX{}", kUnfinishedSuffix)).string();
    file_ = Descriptor(mkostemps(path.data(), kUnfinishedSuffix.size(), O_CLOEXEC));
    unlink(path.c_str());
  }
  return WriteAll(file_.get(), unwritten_);
}

Blob CopyOf(const BlobBytes& blob, std::string_view part, const Spool::Place& place) {
  Spool spool(place);
  blob.ForEachPiece(part, [&](std::string_view piece) { spool.Append(piece); }, kMaxHeapBlobBytes);
  return std::move(spool).Finish();
}

bool WriteAll(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written <= 0) return false;
    bytes.remove_prefix(written);
  }
  return true;
}

}  // namespace carina::server
