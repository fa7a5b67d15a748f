#include "server/store/store.h"

#include <fmt/core.h>

namespace carina::server {

std::string SealOf(const std::string& key, const BlobBytes& blob) {
  return fmt::format("carina-blob 1 {} {}\n", key, blob.Digest());
}

size_t SealBytes(const std::string& key) { return SealOf(key, BlobBytes("")).size(); }

}  // namespace carina::server
