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

}  // namespace

Connection ConnectionFromEnvironment() {
  const std::string tls = LowerCase(Variable("CARINA_TLS"));
  const bool is_on = tls == "1" || tls == "true";
  if (!is_on && !tls.empty() && tls != "0" && tls != "false") throw InputError("CARINA_TLS is '{}'; write 1 or 0", tls);
  return {.server = Variable("CARINA_SERVER"),
          .token = Variable("CARINA_TOKEN"),
          .tls = is_on,
          .tls_ca = FileNamedBy("CARINA_TLS_CA"),
          .tls_certificate = FileNamedBy("CARINA_CLIENT_CERT"),
          .tls_key = FileNamedBy("CARINA_CLIENT_KEY")};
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
