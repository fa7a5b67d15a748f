#include "proto/convert/digest.h"

#include <fmt/format.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include <array>

#include "core/base/error.h"

namespace carina {

std::string Digest(std::string_view content) {
  Digester digester;
  digester.Add(content);
  return digester.Finish();
}

Digester::Digester() : state_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  // To look the algorithm up takes longer than a short digest.
  static const EVP_MD* const kSha256 = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  CARINA_CHECK(state_ != nullptr && EVP_DigestInit_ex(state_.get(), kSha256, nullptr) == 1, "there is no SHA-256");
}

void Digester::Add(std::string_view piece) { EVP_DigestUpdate(state_.get(), piece.data(), piece.size()); }

std::string Digester::Finish() {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> hash{};
  EVP_DigestFinal_ex(state_.get(), hash.data(), nullptr);
  return fmt::format("{:02x}", fmt::join(hash, ""));
}

}  // namespace carina
