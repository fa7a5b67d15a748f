#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "server/jobs/service.h"
#include "server/net/socket.h"

namespace carina::server {

struct RpcSettings {
  Address address;
  // Without a certificate there is no TLS. gRPC watches the files itself.
  TlsFiles tls, tls_paths;
  std::chrono::milliseconds upload_patience{30'000};  // For each 64 KiB.
  int64_t buffer_bytes = 64 << 20;                    // For what gRPC has received and no call has read yet.
};

// Serves carina.v1.Compiler, health and reflection. Each open call has a thread; Access bounds their number.
class RpcServer {
 public:
  // Throws InputError if the address cannot be had.
  RpcServer(Service& service, const RpcSettings& settings);
  ~RpcServer();

  int port() const { return port_; }

  // Makes the health service answer NOT_SERVING.
  void TurnUnready();
  // Takes no more calls, waits for the open ones, and cancels those that are left at `deadline`.
  void Drain(std::chrono::system_clock::time_point deadline);

 private:
  struct State;
  std::unique_ptr<State> state_;
  int port_ = 0;
};

}  // namespace carina::server
