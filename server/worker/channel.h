#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "server/base/clock.h"
#include "server/store/spool.h"

namespace carina::server {

// Messages between the server and a worker, each after its length in 8 bytes. The server sends a Task and then the
// model; the worker answers with Progress messages, an empty message, and the encoded Result.
class Channel {
 public:
  explicit Channel(int socket, Clock::time_point deadline = Clock::time_point::max())
      : socket_(socket), deadline_(deadline) {}

  // These fail if the other side is gone or the deadline has passed.
  bool Send(std::string_view message) const;
  std::optional<std::string> Receive() const;
  // The same for large messages, which go piece by piece.
  bool Send(const BlobBytes& message) const;
  bool Receive(Spool& message) const;

 private:
  bool SendSize(uint64_t size) const;
  std::optional<size_t> ReceiveSize() const;
  bool Await(int16_t event) const;
  bool SendBytes(std::string_view bytes) const;
  bool ReceiveBytes(char* to, size_t count) const;

  int socket_;
  Clock::time_point deadline_;
};

}  // namespace carina::server
