#pragma once

#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace carina {

// SHA-256 in lower-case hex.
std::string Digest(std::string_view content);

// The same for content that comes in pieces.
class Digester {
 public:
  Digester();

  void Add(std::string_view piece);
  std::string Finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> state_;
};

}  // namespace carina
