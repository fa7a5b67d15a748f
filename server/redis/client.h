#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "server/base/metrics.h"
#include "server/net/socket.h"

namespace carina::server {

struct RedisSettings {
  Address address;
  bool tls = false;
  std::string ca;  // PEM text; if empty, the system's roots.
  std::string user, password, database;
  std::chrono::milliseconds patience{2'000};        // For a command, beside the time that its size needs.
  std::chrono::milliseconds retry_interval{1'000};  // After a failure, commands fail at once for so long.
};

// Takes redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE], and rediss:// for TLS. Throws InputError, which does not
// quote the URL.
RedisSettings ParseRedisUrl(std::string_view url);

// Redis or Valkey, over a pool of connections. hiredis speaks the protocol; the sockets are ours, because Debian 12's
// hiredis has no TLS. Thread-safe.
class RedisClient {
 public:
  using Command = std::vector<std::string_view>;
  // The strings and numbers of a reply, in order. Nil is none.
  using Reply = std::vector<std::string>;

  RedisClient(RedisSettings settings, Metrics& metrics);
  ~RedisClient();

  // Sends the commands together and returns the last reply. They may run twice. Throws Error.
  Reply RunAll(const std::vector<Command>& commands);
  Reply Run(const Command& command) { return RunAll({command}); }

  // The fields of a section of INFO. None if this user may not ask.
  std::map<std::string, std::string> Info(std::string_view section);
  // Throws InputError if the address is that of a cluster or a sentinel. One that is down is checked when it is back.
  void RequireSingleServer() const;

 private:
  std::unique_ptr<Socket> Connect() const;
  Reply Exchange(Socket& socket, const std::vector<Command>& commands) const;
  Reply RunOn(std::unique_ptr<Socket> socket, const std::vector<Command>& commands);

  const RedisSettings settings_;
  const std::shared_ptr<TlsContext> tls_;
  prometheus::Counter& errors_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Socket>> idle_;
  Clock::time_point down_until_;
  bool down_ = false;
  mutable std::atomic<bool> may_ask_info_ = true;
};

}  // namespace carina::server
