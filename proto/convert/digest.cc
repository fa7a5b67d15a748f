#include "proto/convert/digest.h"

#include <fmt/format.h>
#include <openssl/sha.h>

#include <array>

namespace carina {

std::string Digest(std::string_view content) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> hash{};
  SHA256(reinterpret_cast<const unsigned char*>(content.data()), content.size(), hash.data());
  return fmt::format("{:02x}", fmt::join(hash, ""));
}

}  // namespace carina
