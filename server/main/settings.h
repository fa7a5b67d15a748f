#pragma once

#include <filesystem>
#include <optional>
#include <span>

#include "server/http/http_server.h"
#include "server/main/secrets.h"
#include "server/redis/client.h"
#include "server/rpc/rpc_server.h"
#include "server/worker/worker_pool.h"

namespace carina::server {

// The first argument with which the server starts itself as a worker. The threads and the memory limit follow.
inline constexpr std::string_view kWorkerArgument = "--worker-process";

struct Settings {
  RpcSettings rpc;
  Secrets secrets;
  HttpSettings http;
  AccessRules access;
  ServiceSettings service;
  QueueLimits queue;
  PoolSettings pool, spare;
  std::filesystem::path cache_folder;
  // The two parts of the server's own memory that can grow: the cache's, and that for open calls.
  int64_t memory_cache_bytes = 0, call_memory_bytes = 0;
  int max_history = 50'000;
  std::optional<RedisSettings> redis;
  std::chrono::milliseconds lease_time{10'000};
  std::chrono::milliseconds drain_delay{0}, drain_time{25'000};
};

// From the command line, the environment and the machine. Nothing if it printed the help or the version.
// Throws UsageError or InputError.
std::optional<Settings> ReadSettings(std::span<char* const> arguments);

}  // namespace carina::server
