#include "server/worker/channel.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

namespace carina::server {

bool Channel::Send(std::string_view message) const { return SendSize(message.size()) && SendBytes(message); }

std::optional<std::string> Channel::Receive() const {
  const std::optional<size_t> size = ReceiveSize();
  if (!size) return std::nullopt;
  std::string message(*size, '\0');
  if (!ReceiveBytes(message.data(), *size)) return std::nullopt;
  return message;
}

bool Channel::Send(const BlobBytes& message) const {
  bool is_sent = SendSize(message.size());
  message.ForEachPiece(
      message.text(), [&](std::string_view piece) { is_sent = is_sent && SendBytes(piece); }, kChunkBytes);
  return is_sent;
}

bool Channel::Receive(Spool& message) const {
  const std::optional<size_t> size = ReceiveSize();
  std::string piece;
  for (size_t left = size.value_or(0); left > 0; left -= piece.size()) {
    piece.resize(std::min(left, kMaxHeapBlobBytes));
    if (!ReceiveBytes(piece.data(), piece.size())) return false;
    message.Append(piece);
  }
  return size.has_value();
}

bool Channel::SendSize(uint64_t size) const { return SendBytes({reinterpret_cast<const char*>(&size), sizeof size}); }

std::optional<size_t> Channel::ReceiveSize() const {
  uint64_t size = 0;
  if (!ReceiveBytes(reinterpret_cast<char*>(&size), sizeof size) || size > INT32_MAX) return std::nullopt;
  return size;
}

bool Channel::Await(int16_t event) const {
  for (pollfd wanted{socket_, event, 0}; Clock::now() < deadline_;) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline_ - Clock::now()).count();
    if (poll(&wanted, 1, static_cast<int>(std::clamp<int64_t>(left, 0, INT32_MAX))) > 0) return true;
  }
  return false;
}

bool Channel::SendBytes(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t sent = send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0 && (errno != EAGAIN || !Await(POLLOUT))) return false;
    if (sent > 0) bytes.remove_prefix(sent);
  }
  return true;
}

bool Channel::ReceiveBytes(char* to, size_t count) const {
  for (size_t filled = 0; filled < count;) {
    const ssize_t got = Await(POLLIN) ? recv(socket_, to + filled, count - filled, MSG_DONTWAIT) : 0;
    if (got <= 0) return false;
    filled += got;
  }
  return true;
}

}  // namespace carina::server
