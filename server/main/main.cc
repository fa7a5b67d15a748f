#include <malloc.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <thread>

#include "core/config/quantity.h"
#include "os/flags.h"
#include "proto/convert/text.h"
#include "server/base/log.h"
#include "server/jobs/caching_runner.h"
#include "server/main/embedded.h"
#include "server/main/settings.h"
#include "server/redis/redis_store.h"
#include "server/rpc/rpc_server.h"
#include "server/store/cache.h"
#include "server/store/disk_store.h"
#include "server/store/sqlite_log.h"
#include "server/worker/worker.h"

namespace carina::server {
namespace {

// Returns the signals that stop the server. They are blocked here, before any thread starts, and awaited later.
sigset_t PrepareProcess() {
  umask(S_IRWXG | S_IRWXO);  // The cache holds the tenants' weights.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);       // A limit on file size then reads as a full disk.
  mallopt(M_ARENA_MAX, 4);             // Or each of the calls' threads keeps the memory that it once used.
  mallopt(M_MMAP_THRESHOLD, 1 << 20);  // Or the threshold rises, and large buffers are not given back.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  sigset_t stops;
  sigemptyset(&stops);
  sigaddset(&stops, SIGINT);
  sigaddset(&stops, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stops, nullptr);
  return stops;
}

void Serve(Settings settings) {
  const sigset_t stops = PrepareProcess();
  Metrics metrics;
  const std::filesystem::path& folder = settings.cache_folder;
  if (std::error_code error; !std::filesystem::create_directories(folder, error) && error) {
    Log(Level::kWarning, "cannot make the cache folder", {{"path", folder.string()}, {"reason", error.message()}});
  }
  DiskStore disk(folder / "blobs/v1", settings.service.max_cache_bytes, metrics);
  Budget memory("memory", settings.call_memory_bytes, metrics);
  settings.service.spool = settings.pool.spool = settings.spare.spool = disk.SpoolPlace(memory);
  std::vector<BlobStore*> tiers = {&disk};
  std::unique_ptr<RedisStore> redis;
  if (settings.redis) {
    redis = std::make_unique<RedisStore>(*settings.redis, settings.max_history, settings.lease_time, metrics,
                                         settings.service.spool);
    tiers.push_back(redis.get());
  }
  Cache cache(settings.memory_cache_bytes, tiers, metrics);
  const auto make_room = [&](int64_t bytes) {
    cache.Clear();
    disk.MakeRoomForHistory(bytes);
  };
  const std::unique_ptr<JobLog> sqlite =
      redis != nullptr ? nullptr : OpenSqliteLog(folder / "jobs.sqlite", settings.max_history, make_room);
  History history(redis != nullptr ? *redis : *sqlite, metrics, redis != nullptr);

  WorkerPool pool(settings.pool, metrics), spare_pool(settings.spare, metrics);
  // The spare takes no lease, since it must not wait for another replica's long job.
  CachingRunner runner(pool, cache, redis.get(), metrics), spare(spare_pool, cache, nullptr, metrics);
  Scheduler scheduler(runner, settings.queue, metrics, &spare);
  Access access(settings.access);
  settings.service.fingerprint = Fingerprint();
  Service service({access, cache, scheduler, history, metrics, memory}, settings.service);

  settings.http.pages = DashboardPages();
  HttpServer http(service, metrics, settings.http);
  RpcServer rpc(service, settings.rpc);
  // On standard output, for whoever asked for port 0.
  const std::string grpc_address = Address{settings.rpc.address.host, rpc.port()}.Text();
  const std::string http_address = Address{settings.http.address.host, http.port()}.Text();
  fmt::print("gRPC on {}\nDashboard on {}://{}/\n", grpc_address, settings.secrets.has_tls() ? "https" : "http",
             http_address);
  std::fflush(stdout);
  Log(Level::kInfo, "ready", {{"version", Version()}, {"grpc", grpc_address}, {"http", http_address}});

  for (const timespec second = {1, 0}; sigtimedwait(&stops, nullptr, &second) < 0;) {
    if (std::optional<Tokens> tokens = settings.secrets.ChangedTokens()) access.ReplaceTokens(std::move(*tokens));
    if (std::shared_ptr<TlsContext> tls = settings.secrets.ChangedTls()) http.ReplaceTls(std::move(tls));
  }
  pthread_sigmask(SIG_UNBLOCK, &stops, nullptr);  // A second signal ends the server at once.
  Log(Level::kInfo, "draining");
  http.TurnUnready();
  rpc.TurnUnready();
  std::this_thread::sleep_for(settings.drain_delay);
  const auto deadline = std::chrono::system_clock::now() + settings.drain_time;
  const std::jthread http_drain([&] { http.Drain(deadline); });
  rpc.Drain(deadline);
}

int Main(std::span<char* const> arguments) {
  try {
    if (arguments.size() == 3 && arguments[0] == kWorkerArgument) {
      return RunWorker(static_cast<int>(ParseCount(arguments[1])), ParseCount(arguments[2]));
    }
    if (std::optional<Settings> settings = ReadSettings(arguments)) Serve(std::move(*settings));
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "error: {}\n", error.what());
    return dynamic_cast<const UsageError*>(&error) != nullptr ? kUsageStatus : 1;
  }
}

}  // namespace
}  // namespace carina::server

int main(int argc, char** argv) { return carina::server::Main({argv + 1, argv + argc}); }
