#pragma once

#include <optional>
#include <string>

#include "server/jobs/access.h"
#include "server/net/socket.h"

namespace carina::server {

// A file that may be replaced while the server runs, as Kubernetes does with a Secret.
class WatchedFile {
 public:
  WatchedFile() = default;
  // Throws InputError.
  explicit WatchedFile(std::string path);

  const std::string& path() const { return path_; }
  const std::string& text() const { return text_; }

  // Returns whether the text has changed. A pipe, or a file that is away for the moment, stays as it was.
  bool Reread();

 private:
  std::string path_, text_;
};

// The tokens and the TLS files, which the operator can change without a restart.
struct Secrets {
  WatchedFile tokens, certificate, key, client_ca;

  bool has_tls() const { return !certificate.text().empty(); }
  TlsFiles Tls() const { return {certificate.text(), key.text(), client_ca.text()}; }

  // Each returns something only if the files have changed and can be used. Otherwise the old ones stay in force, and a
  // fault is logged once.
  std::optional<Tokens> ChangedTokens();
  std::shared_ptr<TlsContext> ChangedTls();
};

}  // namespace carina::server
