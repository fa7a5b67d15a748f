#include "tests/bench/soak.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <optional>
#include <set>
#include <thread>

#include "client/library/compiler.h"
#include "core/config/quantity.h"
#include "core/formats/tflite/example.h"
#include "os/files.h"
#include "proto/convert/digest.h"
#include "proto/convert/text.h"
#include "server/net/socket.h"
#include "tests/programs/heavy_models.h"
#include "tests/programs/servers.h"

namespace carina::test {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// The server's part of the 2 GiB that the Helm chart gives a replica.
constexpr int64_t kServerBytes = 384 << 20;
constexpr int kSlowReaders = 200, kVariants = 8;

v1::CompileOptions OptionsOf(int64_t variant) {
  v1::CompileOptions options;
  options.set_accelerator(variant % 2 == 0 ? "ethos-u55-128" : "ethos-u85-256");
  options.set_arena_cache_size((1 << 30) + variant);
  return options;
}

// A model, and the digests of what compiling in process gives. The budgets are so large that they change nothing.
struct SoakCase {
  explicit SoakCase(std::string file) : model(std::move(file)) {
    for (const int variant : {0, 1})
      digests.push_back(Digest(client::MakeLocalCompiler()->Compile({ViewOf(model)}, OptionsOf(variant)).artifact));
  }

  std::string model;
  std::vector<std::string> digests;
};

class Farm {
 public:
  explicit Farm(int64_t model_bytes) : largest_(LargeModel(model_bytes - 4096)) {
    // A tenant's token is its name.
    WriteFile(folder_ / "tokens", "hits hits\nmisses misses\nheavy heavy\nreaders readers\nstalled stalled\n");
    server_.emplace(
        fmt::format("--tokens {} --server-memory {} --max-model-size {} --cache-size 2GiB --max-history 10000000",
                    folder_ / "tokens", kServerBytes, model_bytes));
  }

  void Run(std::chrono::seconds time) {
    const std::string large_job = "jobs/" + Compile("readers", largest_, 0),
                      long_job = "jobs/" + Compile("readers", long_, 0);
    std::vector<std::jthread> actors;
    const auto repeat = [&](int count, std::chrono::milliseconds pause, const std::function<void(int64_t)>& act) {
      for (int actor = 0; actor < count; ++actor)
        actors.emplace_back([=, this](const std::stop_token& stop) { Repeat(stop, pause, act); });
    };
    repeat(4, 5ms, [&](int64_t turn) { Compile("hits", small_, turn % kVariants); });
    repeat(1, 100ms, [&](int64_t turn) { Compile("misses", small_, turn); });
    repeat(2, 100ms, [&](int64_t turn) { Compile("heavy", turn % 2 == 0 ? largest_ : long_, turn / 2); });
    repeat(kSlowReaders, 1s, [&](int64_t turn) {
      const std::array paths = {large_job + "/artifact", large_job + "/artifact", large_job + "/header", long_job};
      ReadSlowly(paths[turn % 20 < 18 ? 0 : 2 + turn % 2]);
    });
    repeat(3, 1s, [&](int64_t) { StallAnUpload(); });
    repeat(1, 7s, [&](int64_t turn) {
      const std::vector<pid_t> workers = server_->Workers();
      if (!workers.empty()) kill(workers[turn % workers.size()], SIGKILL);
    });
    std::this_thread::sleep_for(time);
    for (std::jthread& actor : actors) actor.request_stop();
    actors.clear();
    Conclude(time);
  }

 private:
  void Repeat(const std::stop_token& stop, std::chrono::milliseconds pause, const std::function<void(int64_t)>& act) {
    while (!stop.stop_requested()) {
      try {
        act(next_turn_++);
      } catch (const server::NetworkError&) {
        ++disconnections_;
      } catch (const std::exception& error) {
        const std::lock_guard lock(mutex_);
        failures_.insert(error.what());
      }
      std::this_thread::sleep_for(pause);
    }
  }

  std::string Compile(const std::string& tenant, const SoakCase& what, int64_t variant) {
    thread_local const auto kCompiler = client::MakeRemoteCompiler({server_->address(), tenant});
    const Clock::time_point start = Clock::now();
    const client::Compilation compilation = kCompiler->Compile({ViewOf(what.model)}, OptionsOf(variant));
    const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
    CARINA_CHECK(Digest(compilation.artifact) == what.digests[variant % 2], "an answer differs from the local one");
    const std::lock_guard lock(mutex_);
    jobs_[tenant].insert(compilation.job_id);
    seconds_[tenant].push_back(seconds);
    return compilation.job_id;
  }

  std::unique_ptr<server::Socket> Ask(const std::string& tenant, const std::string& request,
                                      const std::string& headers = "") const {
    auto socket =
        server::Socket::Connect(server::ParseAddress(server_->url().substr(std::strlen("http://"))), nullptr, 60s);
    socket->Write(
        fmt::format("{} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {}\r\n{}\r\n", request, tenant, headers));
    return socket;
  }

  // 64 KiB a second, for a quarter of a minute.
  void ReadSlowly(const std::string& path) {
    const auto socket = Ask("readers", "GET /api/v1/" + path);
    std::string piece(64 << 10, '\0');
    socket->ReadSome(piece);
    if (!piece.starts_with("HTTP/1.1 200")) return void(++refused_readers_);
    ++readers_;
    for (int second = 0; second < 15; ++second, socket->ReadSome(piece)) std::this_thread::sleep_for(1s);
  }

  // Most of a model of the largest size, and then silence until the server gives up.
  void StallAnUpload() const {
    const auto socket =
        Ask("stalled", "POST /api/v1/models", fmt::format("Content-Length: {}\r\n", largest_.model.size()));
    socket->Write(std::string_view(largest_.model).substr(1 << 20));
    std::string answer(100, '\0');
    socket->ReadSome(answer);
  }

  // Of the jobs that were answered, those that the history lacks.
  size_t MissingRecords(const std::string& tenant) const {
    std::set<std::string> missing = jobs_.at(tenant);
    v1::ListJobsResponse page;
    do {
      const std::string command = fmt::format(
          "curl -sS --noproxy '*' -H 'Authorization: Bearer {}' '{}/api/v1/jobs?page_size=500&page_token={}'", tenant,
          server_->url(), page.next_page_token());
      page.Clear();
      FromJson(RunShell(command).out, page);
      for (const v1::Job& job : page.jobs()) missing.erase(job.id());
    } while (!page.next_page_token().empty());
    return missing.size();
  }

  void Conclude(std::chrono::seconds time) {
    const int64_t peak = server_->PeakBytes();
    fmt::print("Soak of {} s: the server's peak was {} of {}; {} workers were killed\n", time.count(),
               FormatBytes(peak), FormatBytes(kServerBytes),
               server_->Metric(R"(carina_worker_restarts_total{reason="killed"})"));
    fmt::print("  {} slow downloads began and {} were told to wait; the server ended {} stalled connections\n",
               readers_.load(), refused_readers_.load(), disconnections_.load());
    server_->process().Signal(SIGTERM);
    server_->process().Wait();
    server_->Restart();
    size_t missing = 0;
    for (auto& [tenant, seconds] : seconds_) {
      std::ranges::sort(seconds);
      missing += MissingRecords(tenant);
      fmt::print("  {}: {} jobs, median {}, slowest {}\n", tenant, FormatCount(std::ssize(seconds)),
                 FormatSeconds(seconds[seconds.size() / 2]), FormatSeconds(seconds.back()));
    }
    fmt::print("  {} kinds of failure or wrong answer; {} records missing after a restart\n", failures_.size(),
               missing);
    for (const std::string& failure : failures_) fmt::print("    {}\n", failure);
    CARINA_CHECK(peak <= kServerBytes && missing == 0 && failures_.empty(), "the soak has failed");
  }

  const SoakCase small_{std::string(TextOf(ExampleNetwork()))}, long_{LongModel(30'000)}, largest_;
  TempFolder folder_;
  std::optional<ServerProcess> server_;
  std::atomic<int64_t> next_turn_ = 0, readers_ = 0, refused_readers_ = 0, disconnections_ = 0;
  std::mutex mutex_;
  std::map<std::string, std::set<std::string>> jobs_;
  std::map<std::string, std::vector<double>> seconds_;
  std::set<std::string> failures_;
};

}  // namespace

void Soak(std::chrono::seconds time, int64_t model_bytes) { Farm(model_bytes).Run(time); }

}  // namespace carina::test
