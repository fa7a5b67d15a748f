#include "server/main/settings.h"

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <cmath>
#include <ranges>

#include "core/config/quantity.h"
#include "os/files.h"
#include "os/flags.h"
#include "proto/convert/text.h"
#include "server/base/log.h"
#include "server/base/machine.h"

namespace carina::server {
namespace {

constexpr int64_t kMebibyte = 1 << 20;

// What the flags say beyond Settings.
struct Extras {
  bool allow_anonymous = false, allow_plaintext_tokens = false, version = false;
  int worker_threads = 0;
  std::optional<int64_t> worker_memory_bytes, server_memory_bytes, memory_cache_bytes;
  std::string redis_password, redis_ca;
};

std::chrono::milliseconds ParseDuration(const std::string& text) {
  return std::chrono::milliseconds(std::llround(1000 * std::min(ParseSeconds(text), 1e6)));
}

Address ParseListenAddress(const std::string& text) { return ParseAddress(text); }

std::filesystem::path UsersCacheFolder() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  if (cache != nullptr && *cache != '\0') return std::filesystem::path(cache) / "carina";
  const char* home = std::getenv("HOME");
  return std::filesystem::path(home != nullptr ? home : ".") / ".cache" / "carina";
}

void DeclareNetwork(Flags& flags, Settings& settings, Extras& extras) {
  flags.Value("--listen", "HOST:PORT", settings.rpc.address, ParseListenAddress, "gRPC (default: 127.0.0.1:7460)");
  flags.Value("--http", "HOST:PORT", settings.http.address, ParseListenAddress,
              "Dashboard, JSON API, metrics and probes (default: 127.0.0.1:7461)");
  flags.Add({"--http-host", "NAME,...", "Host names under which browsers may reach the HTTP port",
             [&](const std::string& names) {
               for (const auto& name : std::views::split(names, ',')) {
                 settings.http.host_names.push_back(boost::trim_copy(std::string(name.begin(), name.end())));
               }
             },
             true});
  flags.Value("--http-timeout", "TIME", settings.http.patience, ParseDuration,
              "For a header, and for each 64 KiB of a body (default: 10s)");
  flags.Value("--upload-timeout", "TIME", settings.rpc.upload_patience, ParseDuration,
              "For each piece of an upload over gRPC (default: 30s)");
  const auto watch = [](const std::string& path) { return WatchedFile(path); };
  Secrets& secrets = settings.secrets;
  flags.Add({"--tokens", "FILE", "Lines of TENANT TOKEN", [&](const std::string& path) {
               secrets.tokens = WatchedFile(path);
               settings.access.tokens = ParseTokens(path, secrets.tokens.text());
             }});
  flags.Value("--tls-cert", "FILE", secrets.certificate, watch, "The certificate chain for both ports, as PEM");
  flags.Value("--tls-key", "FILE", secrets.key, watch, "Its private key");
  flags.Value("--tls-client-ca", "FILE", secrets.client_ca, watch,
              "Mutual TLS: a client certificate from this authority names its tenant");
  flags.Switch("--allow-plaintext-tokens", extras.allow_plaintext_tokens,
               "Take tokens beyond loopback without TLS, as a proxy or a mesh encrypts");
  flags.Switch("--allow-anonymous", extras.allow_anonymous, "Listen beyond loopback without tokens or mutual TLS");
}

void DeclareStorage(Flags& flags, Settings& settings, Extras& extras) {
  flags.Value("--cache-dir", "DIR", settings.cache_folder, std::identity(), "(default: ~/.cache/carina)");
  flags.Value("--cache-size", "BYTES", settings.service.max_cache_bytes, ParseBytes, "On disk (default: 10GiB)");
  flags.Value("--memory-cache-size", "BYTES", extras.memory_cache_bytes, ParseBytes,
              "(default: a third of --server-memory, up to 256MiB)");
  flags.Count("--max-history", settings.max_history, 1, 10'000'000, "Jobs kept for each tenant (default: 50000)");
  flags.Value("--redis", "URL", settings.redis, ParseRedisUrl,
              "Share results and history: redis://HOST or rediss://HOST");
  flags.Value("--redis-password-file", "FILE", extras.redis_password, ReadFile, "Instead of a password in the URL");
  flags.Value("--redis-ca", "FILE", extras.redis_ca, ReadFile,
              "The authority of its certificate (default: the system's)");
  flags.Value("--lease-time", "TIME", settings.lease_time, ParseDuration,
              "Until replicas take over a dead one's jobs (default: 10s)");
}

void DeclareLimits(Flags& flags, Settings& settings, Extras& extras) {
  flags.Count("--workers", settings.queue.workers, 1, 1024, "Worker processes (default: one for each core)");
  flags.Count("--worker-threads", extras.worker_threads, 1, 1024, "In each (default: one for each core, up to 4)");
  flags.Value("--worker-memory", "BYTES", extras.worker_memory_bytes, ParseBytes,
              "For each; 0 for no limit (default: they share 3/4 of the memory)");
  flags.Value("--server-memory", "BYTES", extras.server_memory_bytes, ParseBytes,
              "For the server itself, without its workers (default: 3/16 of the memory)");
  flags.Value("--short-job-time", "TIME", settings.spare.job_time_limit, ParseDuration,
              "For how long the spare worker tries a job while other tenants have all the workers (default: 5s)");
  flags.Value("--job-timeout", "TIME", settings.pool.job_time_limit, ParseDuration, "(default: 10min)");
  flags.Count("--max-queue", settings.queue.max_jobs, 1, 100'000,
              "Waiting jobs of a tenant and priority (default: 256)");
  flags.Value("--max-model-size", "BYTES", settings.service.max_model_bytes, ParseBytes, "(default: 256MiB)");
  flags.Value("--max-operators", "N", settings.service.max_operators, ParseCount, "In a model (default: 100000)");
  flags.Count("--max-rate", settings.access.max_requests_per_second, 1, 1'000'000,
              "Requests of a tenant in a second (default: 20000)");
  flags.Count("--max-calls", settings.access.max_open_calls, 1, 100'000, "Open calls of a tenant (default: 512)");
  flags.Value("--drain-delay", "TIME", settings.drain_delay, ParseDuration,
              "After SIGTERM, for how long to stay open while unready (default: 0s)");
  flags.Value("--drain-timeout", "TIME", settings.drain_time, ParseDuration,
              "Then, for how long open calls may run (default: 25s)");
  flags.Choice(
      "--log-level", {"info", "warning", "error"}, [](int index) { SetLogLevel(static_cast<Level>(index)); },
      "(default: info)");
}

// --cache-dir is also CARINA_CACHE_DIR.
void NameVariables(Flags& flags) {
  for (Flag& flag : flags.all()) {
    flag.variable = "CARINA_" + boost::to_upper_copy(flag.names.substr(2));
    std::ranges::replace(flag.variable, '-', '_');
  }
}

void ApplySecurity(Settings& settings, const Extras& extras) {
  const Secrets& secrets = settings.secrets;
  for (const WatchedFile* file : {&secrets.certificate, &secrets.key, &secrets.client_ca}) {
    if (file->path().empty()) continue;
    if (file->text().empty()) throw UsageError("{} is empty", file->path());
    if (secrets.certificate.path().empty() || secrets.key.path().empty())
      throw UsageError("TLS needs both --tls-cert and --tls-key");
  }
  if (secrets.has_tls()) {
    settings.rpc.tls = secrets.Tls();
    settings.rpc.tls_paths = {secrets.certificate.path(), secrets.key.path(), secrets.client_ca.path()};
    settings.http.tls = MakeTlsContext(secrets.Tls(), true);
  }
  settings.access.trusts_certificates = !secrets.client_ca.text().empty();
  const bool has_tokens = !settings.access.tokens.empty();
  for (const Address& address : {settings.rpc.address, settings.http.address}) {
    if (address.IsLoopback()) continue;
    if (!extras.allow_anonymous && !has_tokens && !settings.access.trusts_certificates)
      throw UsageError("{} is open to other machines: add --tokens, --tls-client-ca or --allow-anonymous",
                       address.Text());
    if (has_tokens && !secrets.has_tls() && !extras.allow_plaintext_tokens) {
      throw UsageError(
          "tokens would reach {} in the clear: add --tls-cert and --tls-key, or --allow-plaintext-tokens if a proxy or "
          "a mesh encrypts",
          address.Text());
    }
  }
}

// Of the machine's memory, the workers get 12/16, the spare worker 1/16, and the server itself 3/16.
void ApplyMemory(Settings& settings, const Extras& extras, const Machine& machine) {
  // For the program, its libraries, the index of the disk and the job records that wait.
  constexpr int64_t kFixedBytes = 48 * kMebibyte, kLeastCallBytes = 32 * kMebibyte;
  const int64_t usual = std::max(machine.memory_bytes / 16 * 3, 2 * (kFixedBytes + kLeastCallBytes));
  const int64_t cache =
      extras.memory_cache_bytes.value_or(std::min(256 * kMebibyte, extras.server_memory_bytes.value_or(usual) / 3));
  const int64_t least = kFixedBytes + cache + kLeastCallBytes,
                total = extras.server_memory_bytes.value_or(std::max(usual, least));
  if (total < least)
    throw UsageError("--server-memory must be at least {} with a memory cache of {}", FormatBytes(least),
                     FormatBytes(cache));
  settings.memory_cache_bytes = cache;
  settings.call_memory_bytes = settings.rpc.buffer_bytes = total - kFixedBytes - cache;
}

void ApplyWorkers(Settings& settings, const Extras& extras, const Machine& machine) {
  const auto configure = [](PoolSettings& pool, int threads, int64_t memory_bytes) {
    pool.program = "/proc/self/exe";  // Still this version after an upgrade has replaced the file.
    pool.arguments = {"carina-server", std::string(kWorkerArgument), std::to_string(threads),
                      std::to_string(memory_bytes)};
  };
  const int64_t memory = extras.worker_memory_bytes.value_or(machine.memory_bytes / 4 * 3 / settings.queue.workers);
  settings.pool.workers = settings.queue.workers;
  configure(settings.pool, extras.worker_threads, memory);
  configure(settings.spare, 1, std::min(memory, machine.memory_bytes / 16));
  settings.spare.job_time_limit = std::min(settings.spare.job_time_limit, settings.pool.job_time_limit);
}

}  // namespace

std::optional<Settings> ReadSettings(std::span<char* const> arguments) {
  const Machine machine = MeasureMachine();
  Settings settings{.rpc = {.address = {"127.0.0.1", 7460}},
                    .http = {.address = {"127.0.0.1", 7461}},
                    .service = {.max_cache_bytes = 10240 * kMebibyte},
                    .queue = {.workers = machine.cores, .max_model_bytes = machine.memory_bytes / 16},
                    .spare = {.job_time_limit = std::chrono::seconds(5), .is_spare = true},
                    .cache_folder = UsersCacheFolder()};
  Extras extras{.worker_threads = std::min(machine.cores, 4)};
  Flags flags;
  DeclareNetwork(flags, settings, extras);
  DeclareStorage(flags, settings, extras);
  DeclareLimits(flags, settings, extras);
  NameVariables(flags);
  flags.Switch("--version", extras.version, "Print the version");
  if (!flags.Parse("carina-server", "Serves the Carina compiler over gRPC and HTTP",
                   "  carina-server\n  carina-server --listen 0.0.0.0:7460 --tokens tokens.txt --cache-size 50GiB\n",
                   arguments)) {
    return std::nullopt;
  }
  if (extras.version) {
    fmt::print("carina-server {}\n", Version());
    return std::nullopt;
  }
  if (settings.service.max_model_bytes > 1024 * kMebibyte) throw UsageError("--max-model-size may be 1GiB at most");
  if (settings.lease_time < std::chrono::milliseconds(100)) throw UsageError("--lease-time must be 100ms or more");
  settings.http.max_connections =
      std::max<size_t>(settings.http.max_connections, size_t{4} * settings.access.max_open_calls);
  ApplySecurity(settings, extras);
  ApplyMemory(settings, extras, machine);
  ApplyWorkers(settings, extras, machine);
  if (settings.redis) {
    settings.redis->ca = extras.redis_ca;
    if (!extras.redis_password.empty()) settings.redis->password = boost::trim_copy(extras.redis_password);
  }
  return settings;
}

}  // namespace carina::server
