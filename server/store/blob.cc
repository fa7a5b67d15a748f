#include "server/store/blob.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <cstring>

#include "proto/convert/digest.h"

namespace carina::server {

BlobBytes::BlobBytes(std::string text, Budget::Share share)
    : heap_(std::move(text)), share_(std::move(share)), text_(heap_) {}

BlobBytes::BlobBytes(int descriptor, size_t offset) {
  struct stat file = {};
  void* start =
      fstat(descriptor, &file) == 0 ? mmap(nullptr, file.st_size, PROT_READ, MAP_SHARED, descriptor, 0) : MAP_FAILED;
  if (start == MAP_FAILED) throw InputError("cannot map a file of the cache: {}", std::strerror(errno));
  mapping_ = {static_cast<const char*>(start), static_cast<size_t>(file.st_size)};
  text_ = mapping_.substr(std::min(offset, mapping_.size()));
}

BlobBytes::~BlobBytes() {
  if (!mapping_.empty()) munmap(const_cast<char*>(mapping_.data()), mapping_.size());
}

void BlobBytes::ForEachPiece(std::string_view part, const TextSink& use, size_t piece_bytes) const {
  for (size_t offset = 0; offset < part.size(); offset += piece_bytes) {
    const std::string_view piece = part.substr(offset, piece_bytes);
    use(piece);
    Drop(piece);
  }
}

void BlobBytes::Drop(std::string_view part) const {
  if (mapping_.empty()) return;
  // With each page that is read, the kernel maps some of its neighbours, and up to 2 MiB of them.
  constexpr size_t kReach = 2 << 20;
  const size_t begin = part.data() - mapping_.data(), first = begin / kReach * kReach;
  const size_t end = std::min(mapping_.size(), (begin + part.size() + kReach) / kReach * kReach);
  madvise(const_cast<char*>(mapping_.data()) + first, end - first, MADV_DONTNEED);
}

std::string BlobBytes::Digest() const {
  Digester digester;
  ForEachPiece(text_, [&](std::string_view piece) { digester.Add(piece); }, kChunkBytes);
  return digester.Finish();
}

}  // namespace carina::server
