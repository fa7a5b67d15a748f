#include "client/library/compiler.h"

#include <cstdlib>

#include "core/config/board.h"
#include "core/config/built_in.h"
#include "core/config/spelling.h"
#include "os/files.h"
#include "proto/convert/text.h"

namespace carina::client {
namespace {

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string FileNamedBy(const char* variable) {
  const std::string path = Variable(variable);
  return path.empty() ? "" : ReadFile(path);
}

bool IsOn(const char* variable) {
  const std::string value = LowerCase(Variable(variable));
  if (value == "1" || value == "true") return true;
  if (value.empty() || value == "0" || value == "false") return false;
  throw InputError("{} is '{}'; write 1 or 0", variable, value);
}

}  // namespace

Connection ConnectionFromEnvironment() {
  return {.server = Variable("CARINA_SERVER"),
          .token = Variable("CARINA_TOKEN"),
          .tls = IsOn("CARINA_TLS"),
          .tls_ca = FileNamedBy("CARINA_TLS_CA"),
          .tls_certificate = FileNamedBy("CARINA_CLIENT_CERT"),
          .tls_key = FileNamedBy("CARINA_CLIENT_KEY"),
          .allow_plaintext_tokens = IsOn("CARINA_ALLOW_PLAINTEXT_TOKENS")};
}

std::unique_ptr<Compiler> MakeCompiler(const Connection& connection, int threads) {
  return connection.server.empty() ? MakeLocalCompiler(threads) : MakeRemoteCompiler(connection);
}

void AddConfigFile(const std::string& path, v1::CompileOptions& options) {
  v1::ConfigFile& file = *options.add_config_files();
  file.set_name(ValidUtf8(path));
  if (path != kArmConfigName || std::filesystem::exists(path))
    file.set_text(ValidUtf8(WithoutInvisibles(ReadFile(path))));
}

bool IsBoardFile(const std::string& board) { return board.find_first_of("./\\") != std::string::npos; }

void SetBoard(const std::string& board, v1::CompileOptions& options) {
  if (!IsBoardFile(board)) return options.set_board(FindBoard(board).name);
  AddConfigFile(board, options);
  options.set_board(options.config_files().rbegin()->name());
}

}  // namespace carina::client
