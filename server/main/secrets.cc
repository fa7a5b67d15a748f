#include "server/main/secrets.h"

#include "os/files.h"
#include "server/base/log.h"

namespace carina::server {

WatchedFile::WatchedFile(std::string path) : path_(std::move(path)), text_(ReadFile(path_)) {}

bool WatchedFile::Reread() try {
  if (std::error_code ignored; !std::filesystem::is_regular_file(path_, ignored)) return false;
  std::string text = ReadFile(path_);
  text.swap(text_);
  return text != text_;
} catch (const InputError&) {
  return false;
}

std::optional<Tokens> Secrets::ChangedTokens() try {
  if (!tokens.Reread()) return std::nullopt;
  Tokens parsed = ParseTokens(tokens.path(), tokens.text());
  Log(Level::kInfo, "tokens reloaded", {{"count", std::to_string(parsed.size())}});
  return parsed;
} catch (const InputError& error) {
  Log(Level::kError, "the old tokens stay in force", {{"reason", error.what()}});
  return std::nullopt;
}

std::shared_ptr<TlsContext> Secrets::ChangedTls() try {
  bool has_changed = false;
  for (WatchedFile* file : {&certificate, &key, &client_ca}) has_changed = file->Reread() || has_changed;
  if (!has_changed) return nullptr;
  if (!client_ca.path().empty() && client_ca.text().empty()) throw InputError("{} is empty", client_ca.path());
  std::shared_ptr<TlsContext> context = MakeTlsContext(Tls(), true);
  Log(Level::kInfo, "certificates reloaded");
  return context;
} catch (const InputError& error) {
  Log(Level::kError, "the new certificates cannot be used", {{"reason", error.what()}});
  return nullptr;
}

}  // namespace carina::server
