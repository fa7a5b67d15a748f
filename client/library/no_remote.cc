// Takes the place of remote.cc in a build without gRPC.

#include "client/library/compiler.h"

namespace carina::client {

std::unique_ptr<Compiler> MakeRemoteCompiler(const Connection& connection) {
  throw StatusError(Code::kUnavailable,
                    "this build of Carina has no gRPC, so it cannot use the server at {}; leave out --server and "
                    "CARINA_SERVER to compile here",
                    connection.server);
}

void SilenceGrpcLog() {}

}  // namespace carina::client
