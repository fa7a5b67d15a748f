#include "server/jobs/access.h"

#include <algorithm>
#include <sstream>

#include "core/config/ini.h"
#include "core/config/spelling.h"
#include "proto/convert/digest.h"

namespace carina::server {

Tokens ParseTokens(const std::string& file_name, std::string_view text) {
  Tokens tokens;
  std::istringstream lines(WithoutInvisibles(std::string(text)));
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    std::string tenant;
    std::string token;
    std::string rest;
    std::istringstream(line) >> tenant >> token >> rest;
    if (tenant.empty() || tenant.starts_with('#')) continue;
    if (token.empty() || token.starts_with('#') || !(rest.empty() || rest.starts_with('#'))) {
      throw InputError("{}:{}: expected TENANT TOKEN", file_name, number);
    }
    if (tokens.emplace(Digest(token), tenant).first->second != tenant) {
      throw InputError("{}:{}: this token already belongs to another tenant", file_name, number);
    }
  }
  if (tokens.empty()) throw InputError("{} holds no tokens", file_name);
  return tokens;
}

std::string Access::TenantOf(const Credentials& credentials) const {
  if (rules_.tokens.empty() && !rules_.trusts_certificates) return "default";
  if (!rules_.tokens.empty() && !credentials.authorization.empty()) {
    std::string scheme;
    std::string token;
    std::istringstream(credentials.authorization) >> scheme >> token;
    const auto found = rules_.tokens.find(Digest(token));
    if (SameName(scheme, "Bearer") && found != rules_.tokens.end()) return found->second;
    throw StatusError(Code::kUnauthenticated, "the server does not know this token");
  }
  if (rules_.trusts_certificates && !credentials.certificate_name.empty()) return credentials.certificate_name;
  throw StatusError(Code::kUnauthenticated, "the server needs {}",
                    rules_.tokens.empty() ? "a client certificate" : "a token; the client reads CARINA_TOKEN");
}

void Access::ReplaceTokens(Tokens tokens) {
  const std::lock_guard lock(mutex_);
  rules_.tokens = std::move(tokens);
}

Access::Admission Access::Admit(const Credentials& credentials) {
  const std::lock_guard lock(mutex_);
  const std::string tenant = TenantOf(credentials);
  const auto entry = usage_.try_emplace(tenant).first;
  Usage& usage = entry->second;
  const Clock::time_point now = now_();
  const double rate = rules_.max_requests_per_second;
  usage.spent = std::max(0.0, usage.spent - rate * std::chrono::duration<double>(now - usage.updated).count());
  usage.updated = now;
  if (usage.spent + 1 > rate) {
    throw StatusError(Code::kResourceExhausted, "over the limit of {} requests a second", rate)
        .RetryAfter(std::chrono::milliseconds(std::max(50, 1000 / rules_.max_requests_per_second)));
  }
  if (usage.open_calls >= rules_.max_open_calls) {
    throw StatusError(Code::kResourceExhausted, "over the limit of {} calls at once", rules_.max_open_calls)
        .RetryAfter(std::chrono::milliseconds(250));
  }
  ++usage.spent;
  ++usage.open_calls;
  return {&entry->first, [this, &usage](const std::string*) {
            const std::lock_guard guard(mutex_);
            --usage.open_calls;
          }};
}

}  // namespace carina::server
