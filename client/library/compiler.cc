#include "client/library/compiler.h"

#include <cstdlib>

#include "core/config/built_in.h"
#include "core/os/files.h"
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
  const std::string tls = Variable("CARINA_TLS");
  return {.server = Variable("CARINA_SERVER"),
          .token = Variable("CARINA_TOKEN"),
          .tls = !tls.empty() && tls != "0" && tls != "false",
          .tls_ca = FileNamedBy("CARINA_TLS_CA"),
          .tls_certificate = FileNamedBy("CARINA_TLS_CERT"),
          .tls_key = FileNamedBy("CARINA_TLS_KEY")};
}

std::unique_ptr<Compiler> MakeCompiler(const Connection& connection, int threads) {
  return connection.server.empty() ? MakeLocalCompiler(threads) : MakeRemoteCompiler(connection);
}

void AddConfigFile(const std::string& path, v1::CompileOptions& options) {
  v1::ConfigFile& file = *options.add_config_files();
  file.set_name(ValidUtf8(path));
  if (path != kArmConfigName || std::filesystem::exists(path)) file.set_text(ValidUtf8(ReadFile(path)));
}

}  // namespace carina::client
