#include "server/store/store.h"

#include <fmt/core.h>

#include "proto/convert/digest.h"

namespace carina::server {
namespace {

std::string SealOf(const std::string& key, std::string_view blob) {
  return fmt::format("carina-blob 1 {} {}\n", key, Digest(blob));
}

}  // namespace

std::string Seal(const std::string& key, const std::string& blob) { return SealOf(key, blob) + blob; }

Blob Unseal(const std::string& key, std::string sealed) {
  const size_t start = sealed.find('\n') + 1;
  if (!sealed.starts_with(SealOf(key, std::string_view(sealed).substr(start)))) return nullptr;
  sealed.erase(0, start);
  return std::make_shared<const std::string>(std::move(sealed));
}

}  // namespace carina::server
