#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "server/jobs/service.h"
#include "server/net/socket.h"

namespace carina::server {

// Serves carina.v1.Compiler, health and reflection. Each open call has a thread; Access bounds their number.
class RpcServer {
 public:
  // Throws InputError if the address cannot be had.
  RpcServer(Service& service, const Address& address, const std::optional<TlsFiles>& tls);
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
