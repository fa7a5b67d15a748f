#pragma once

// Blocking TCP and TLS with deadlines, on Asio. Each socket is used by one thread, so protocols read as plain code.

#include <chrono>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "core/base/error.h"

namespace carina::server {

// The peer is gone, silent for too long, or not trusted.
class NetworkError : public Error {
 public:
  using Error::Error;
};

struct Address {
  std::string host;  // An IPv6 address has no brackets.
  int port = 0;

  std::string Text() const;
  bool IsLoopback() const;
  bool IsNumeric() const;
};

// Takes "HOST:PORT" and "[::1]:PORT", and if `default_port` is given a host alone. Throws InputError.
Address ParseAddress(std::string_view text, int default_port = -1);

// PEM text. A server needs a certificate and its key; `ca` is what it checks clients against, if they present any.
// A client checks the server against `ca`, or against the system's roots.
struct TlsFiles {
  std::string certificate, key, ca;
};

// Made once for many sockets. Throws InputError.
struct TlsContext;
std::shared_ptr<TlsContext> MakeTlsContext(const TlsFiles& files, bool for_server);

// Failures throw NetworkError.
class Socket {
 public:
  // `tls` may be null.
  static std::unique_ptr<Socket> Connect(const Address& address, TlsContext* tls, std::chrono::milliseconds patience);

  Socket();
  ~Socket();

  // What follows must be over by then, all of it together.
  void ExpireAfter(std::chrono::milliseconds patience);

  // At least one byte.
  size_t ReadSome(std::span<char> into);
  void Write(std::string_view bytes);

  bool PeerHasClosed() const;
  // The common name of the peer's verified certificate, or empty.
  std::string PeerName() const;

 private:
  friend class Listener;
  struct State;
  std::unique_ptr<State> state_;
};

// Gives each connection a thread. Connections beyond `max_connections` are closed at once.
class Listener {
 public:
  // Throws InputError if the address cannot be had. `tls` may be null.
  Listener(const Address& address, std::shared_ptr<TlsContext> tls, size_t max_connections,
           std::function<void(Socket&)> serve);
  // Breaks the open connections, and waits for their threads.
  ~Listener();

  int port() const;
  // For the connections from now on.
  void ReplaceTls(std::shared_ptr<TlsContext> tls);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace carina::server
