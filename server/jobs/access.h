#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "server/base/metrics.h"

namespace carina::server {

// Tenants by the digest of their tokens, so that neither memory nor the time of a comparison gives a token away.
using Tokens = std::map<std::string, std::string>;

// Reads lines of `TENANT TOKEN`; `#` starts a comment. Throws InputError, which names the line but never a token.
Tokens ParseTokens(const std::string& file_name, std::string_view text);

struct AccessRules {
  Tokens tokens;
  bool trusts_certificates = false;  // Then a client certificate's common name is a tenant.
  int max_requests_per_second = 20'000;
  int max_open_calls = 512;
};

// What a caller presented.
struct Credentials {
  std::string authorization;  // The header: "Bearer TOKEN".
  std::string certificate_name;
};

// Decides who a caller is, and holds each tenant to the limits. Without tokens or certificates, every caller is the
// tenant "default". Thread-safe.
class Access {
 public:
  // Counts as an open call for as long as it lives.
  using Admission = std::unique_ptr<const std::string, std::function<void(const std::string*)>>;

  explicit Access(AccessRules rules, std::function<Clock::time_point()> now = Clock::now)
      : rules_(std::move(rules)), now_(std::move(now)) {}

  // Points to the caller's tenant. Throws StatusError.
  Admission Admit(const Credentials& credentials);
  // For the calls from now on.
  void ReplaceTokens(Tokens tokens);

 private:
  struct Usage {
    double spent = 0;  // Requests, draining at the permitted rate.
    Clock::time_point updated;
    int open_calls = 0;
  };

  std::string TenantOf(const Credentials& credentials) const;

  AccessRules rules_;
  const std::function<Clock::time_point()> now_;
  std::mutex mutex_;
  std::map<std::string, Usage> usage_;
};

}  // namespace carina::server
