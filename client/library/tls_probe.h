#pragma once

#include <string>

#include "client/library/compiler.h"

namespace carina::client {

// gRPC says only that a connection has failed. This makes one handshake of its own with `address`, a HOST:PORT of the
// connection's server, and says what is wrong with TLS. Empty if nothing is, or if nobody answers.
std::string TlsFaultAt(const std::string& address, const Connection& connection);

}  // namespace carina::client
