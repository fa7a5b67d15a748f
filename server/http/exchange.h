#pragma once

// HTTP/1.1 on Boost.Beast, which is slow to compile and so stays inside exchange.cc.

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "server/net/socket.h"

namespace carina::server {

using Headers = std::multimap<std::string, std::string>;

// One request and its response. A peer that is too slow, or gone, makes any member throw NetworkError.
class Exchange {
 public:
  virtual ~Exchange() = default;

  virtual std::string_view method() const = 0;
  // The path and the query, as sent.
  virtual std::string_view target() const = 0;
  // Empty if absent.
  virtual std::string_view header(std::string_view name) const = 0;
  virtual Socket& socket() = 0;

  // As the request announces it; 0 if it does not.
  virtual int64_t body_bytes() const = 0;
  // The next piece of the body, or an empty one at its end. Nothing of the body is read until this is called.
  virtual std::string ReadBody() = 0;

  virtual void Respond(int status, const Headers& headers, std::string_view body) = 0;

  // A response whose body comes piece by piece. It ends when the handler returns.
  virtual void BeginStream(const Headers& headers, std::optional<size_t> length = std::nullopt) = 0;
  virtual void Stream(std::string_view piece) = 0;
  virtual bool streaming() const = 0;
};

// Hands each request on a connection to `handle`, until one of the sides has had enough. A peer has `patience` for a
// request's header, and again for each 64 KiB of a body in either direction.
void ServeExchanges(Socket& socket, std::chrono::milliseconds patience, const std::function<void(Exchange&)>& handle);

}  // namespace carina::server
