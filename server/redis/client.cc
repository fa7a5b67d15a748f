#include "server/redis/client.h"

#include <hiredis/hiredis.h>

#include <regex>
#include <sstream>

#include "server/base/log.h"
#include "server/net/url.h"

namespace carina::server {
namespace {

constexpr size_t kMaxIdleConnections = 16;
constexpr size_t kLeastBytesPerMillisecond = 10'000;

std::string Encoded(const RedisClient::Command& command) {
  std::vector<const char*> words;
  std::vector<size_t> sizes;
  for (const std::string_view word : command) {
    words.push_back(word.data());
    sizes.push_back(word.size());
  }
  char* bytes = nullptr;
  const auto size = redisFormatCommandArgv(&bytes, static_cast<int>(words.size()), words.data(), sizes.data());
  const std::unique_ptr<char, void (*)(char*)> owner(bytes, redisFreeCommand);
  if (size < 0) throw Error("the command is too large");
  return {bytes, static_cast<size_t>(size)};
}

void Flatten(const redisReply& reply, RedisClient::Reply& out) {
  if (reply.type == REDIS_REPLY_ERROR) throw Error("{}", std::string_view(reply.str, reply.len));
  if (reply.type == REDIS_REPLY_INTEGER) out.push_back(std::to_string(reply.integer));
  if (reply.str != nullptr) out.emplace_back(reply.str, reply.len);
  for (const redisReply* element : std::span(reply.element, reply.elements)) Flatten(*element, out);
}

// Not a fault of the network, but for a running server it has the same effect.
class WrongKindOfServer : public NetworkError {
 public:
  explicit WrongKindOfServer(std::string_view kind)
      : NetworkError("Redis {} is not supported; give --redis the address of one primary, or of a proxy before it",
                     kind) {}
};

std::map<std::string, std::string> FieldsOf(const RedisClient::Reply& info) {
  std::map<std::string, std::string> fields;
  std::istringstream lines(info.empty() ? "" : info.front());
  for (std::string line; std::getline(lines, line);) {
    const size_t colon = line.find(':');
    if (colon != std::string::npos) fields[line.substr(0, colon)] = line.substr(colon + 1, line.find('\r') - colon - 1);
  }
  return fields;
}

}  // namespace

RedisSettings ParseRedisUrl(std::string_view url) {
  const std::string_view scheme = url.substr(0, url.find("://")), hosts = url.substr(url.rfind('@') + 1);
  if (scheme.find("sentinel") != std::string_view::npos) throw InputError("{}", WrongKindOfServer("Sentinel").what());
  if (scheme.find("cluster") != std::string_view::npos || hosts.find(',') != std::string_view::npos)
    throw InputError("{}", WrongKindOfServer("Cluster").what());
  static const std::regex kForm(R"((?:redis|valkey)(s?)://(?:([^:]*):(.*)@)?([^/@]+)(?:/(\d*))?)");
  std::match_results<std::string_view::const_iterator> parts;
  if (!std::regex_match(url.begin(), url.end(), parts, kForm)) {
    throw InputError("expected redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE], or rediss:// for TLS");
  }
  return {.address = ParseAddress(parts.str(4), 6379),
          .tls = parts.length(1) > 0,
          .user = PercentDecoded(parts.str(2)),
          .password = PercentDecoded(parts.str(3)),
          .database = parts.str(5)};
}

RedisClient::RedisClient(RedisSettings settings, Metrics& metrics)
    : settings_(std::move(settings)),
      tls_(settings_.tls ? MakeTlsContext({.ca = settings_.ca}, false) : nullptr),
      errors_(metrics.store_errors.Add({{"store", "redis"}})) {}

RedisClient::~RedisClient() = default;

RedisClient::Reply RedisClient::RunAll(const std::vector<Command>& commands) {
  std::unique_ptr<Socket> pooled;
  {
    const std::lock_guard lock(mutex_);
    if (Clock::now() < down_until_) throw Error("Redis is down");
    // One caller finds out whether it is back, while the others go on without it.
    if (down_) down_until_ = Clock::now() + settings_.patience;
    if (!idle_.empty()) {
      pooled = std::move(idle_.back());
      idle_.pop_back();
    }
  }
  try {
    // A connection from before a restart says nothing about the present.
    return RunOn(pooled != nullptr && !pooled->PeerHasClosed() ? std::move(pooled) : Connect(), commands);
  } catch (const NetworkError& error) {
    errors_.Increment();
    const std::lock_guard lock(mutex_);
    if (!std::exchange(down_, true)) Log(Level::kWarning, "redis is down", {{"reason", error.what()}});
    down_until_ = Clock::now() + settings_.retry_interval;
    idle_.clear();
    throw;
  } catch (const Error& error) {
    errors_.Increment();
    Log(Level::kWarning, "redis refused a command", {{"reason", error.what()}});
    throw;
  }
}

RedisClient::Reply RedisClient::RunOn(std::unique_ptr<Socket> socket, const std::vector<Command>& commands) {
  Reply reply = Exchange(*socket, commands);
  const std::lock_guard lock(mutex_);
  if (std::exchange(down_, false)) Log(Level::kInfo, "redis is back");
  down_until_ = {};
  if (idle_.size() < kMaxIdleConnections) idle_.push_back(std::move(socket));
  return reply;
}

std::unique_ptr<Socket> RedisClient::Connect() const {
  std::unique_ptr<Socket> socket = Socket::Connect(settings_.address, tls_.get(), settings_.patience);
  const auto greet = [&](const Command& command) {
    try {
      Exchange(*socket, {command});
    } catch (const Error& error) {
      throw NetworkError("{}", error.what());  // With a wrong password, or while it loads, it is as good as down.
    }
  };
  if (!settings_.password.empty())
    greet({"AUTH", settings_.user.empty() ? std::string_view("default") : settings_.user, settings_.password});
  greet({"PING"});
  try {
    std::map<std::string, std::string> server = FieldsOf(Exchange(*socket, {{"INFO", "server"}}));
    // Valkey has the second name.
    const std::string mode = server["redis_mode"] + server["server_mode"];
    if (mode.starts_with("cluster")) throw WrongKindOfServer("Cluster");
    if (mode.starts_with("sentinel")) throw WrongKindOfServer("Sentinel");
  } catch (const NetworkError&) {
    throw;
  } catch (const Error& error) {
    if (may_ask_info_.exchange(false))
      Log(Level::kWarning, "redis may evict the job history, since it refuses INFO", {{"reason", error.what()}});
  }
  if (!settings_.database.empty()) greet({"SELECT", settings_.database});
  return socket;
}

std::map<std::string, std::string> RedisClient::Info(std::string_view section) {
  return FieldsOf(may_ask_info_ ? Run({"INFO", section}) : Reply());
}

void RedisClient::RequireSingleServer() const try { Connect(); } catch (const WrongKindOfServer& error) {
  throw InputError("{}", error.what());
} catch (const NetworkError& error) {
  Log(Level::kWarning, "redis cannot be reached at the start", {{"reason", error.what()}});
}

RedisClient::Reply RedisClient::Exchange(Socket& socket, const std::vector<Command>& commands) const {
  for (const Command& command : commands) {
    const std::string bytes = Encoded(command);
    socket.ExpireAfter(settings_.patience + std::chrono::milliseconds(bytes.size() / kLeastBytesPerMillisecond));
    socket.Write(bytes);
  }
  const std::unique_ptr<redisReader, void (*)(redisReader*)> reader(redisReaderCreate(), redisReaderFree);
  std::string buffer(64 << 10, '\0');
  Reply last;
  for (size_t answered = 0; answered < commands.size();) {
    void* parsed = nullptr;
    if (redisReaderGetReply(reader.get(), &parsed) != REDIS_OK) throw NetworkError("the peer does not speak Redis");
    const std::unique_ptr<void, void (*)(void*)> reply(parsed, freeReplyObject);
    if (reply == nullptr) {
      socket.ExpireAfter(settings_.patience);
      redisReaderFeed(reader.get(), buffer.data(), socket.ReadSome(buffer));
      continue;
    }
    last.clear();
    Flatten(*static_cast<const redisReply*>(reply.get()), last);
    ++answered;
  }
  return last;
}

}  // namespace carina::server
