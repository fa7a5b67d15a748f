// Loads a server on loopback through the client library: cache hits, a mix of requests, and a soak.

#include <grpcpp/grpcpp.h>

#include <algorithm>
#include <atomic>
#include <fstream>

#include "carina/v1/compiler.grpc.pb.h"
#include "client/library/compiler.h"
#include "core/base/executor.h"
#include "core/config/quantity.h"
#include "core/formats/tflite/example.h"
#include "os/files.h"
#include "os/flags.h"
#include "tests/bench/soak.h"
#include "tests/programs/servers.h"

namespace carina::test {
namespace {

constexpr int kCallers = 8;

double SecondsOf(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

int64_t ResidentBytes(pid_t process) {
  int64_t pages = 0;
  std::ifstream(fmt::format("/proc/{}/statm", process)) >> pages >> pages;
  return pages * sysconf(_SC_PAGE_SIZE);
}

class LoadBench {
 public:
  explicit LoadBench(std::string model) : model_(std::move(model)) { Compile(model_, 0); }

  void Hits(int count) {
    std::vector<double> times(count / 5 + 1);
    for (double& time : times) time = SecondsOf([&] { Hit(); });
    std::ranges::sort(times);
    fmt::print("Cache hits, one at a time: median {}, 99th percentile {}\n", FormatSeconds(times[times.size() / 2]),
               FormatSeconds(times[times.size() * 99 / 100]));
    const auto stub = v1::Compiler::NewStub(grpc::CreateChannel(server_.address(), grpc::InsecureChannelCredentials()));
    for (double& time : times) {
      time = SecondsOf([&] {
        grpc::ClientContext context;
        v1::GetStatusResponse status;
        CARINA_CHECK(stub->GetStatus(&context, {}, &status).ok(), "expected a status");
      });
    }
    std::ranges::sort(times);
    fmt::print("Empty calls, one at a time: median {}\n", FormatSeconds(times[times.size() / 2]));
    const double seconds = SecondsOf([&] { callers_.ForEach(count, [&](size_t) { Hit(); }); });
    fmt::print("Cache hits, {} at a time: {:.0f} a second\n", kCallers, count / seconds);
  }

  // Of each 200 requests, one is a new job and ten are bad models. The rest hit one of 20 results.
  void Mix(int count) {
    constexpr int kStages = 5;
    std::atomic<int64_t> next = 0;
    for (int stage = 1; stage <= kStages; ++stage) {
      callers_.ForEach(count / kStages, [&](size_t) {
        const int64_t number = next++;
        number % 20 == 1 ? Refused(number) : void(Compile(model_, number % 200 == 0 ? number : number % 20));
      });
      int64_t workers = 0;
      for (const pid_t worker : server_.Workers()) workers += ResidentBytes(worker);
      fmt::print("After {} mixed requests: server {}, workers {}\n", FormatCount(next),
                 FormatBytes(ResidentBytes(server_.process().id())), FormatBytes(workers));
    }
  }

 private:
  client::Compilation Compile(const std::string& model, int64_t variant) {
    v1::CompileOptions options;
    options.set_accelerator("ethos-u55-128");
    options.set_arena_cache_size((1 << 30) + variant);
    return compiler_->Compile({.model = ViewOf(model)}, options);
  }

  void Hit() { CARINA_CHECK(Compile(model_, 0).report.cache_hit(), "expected a hit"); }

  void Refused(int64_t number) {
    try {
      Compile(fmt::format("not a model {}", number % 1000), 0);
    } catch (const StatusError& error) {
      if (error.code() == Code::kInvalidArgument) return;
    }
    throw InternalError("expected a refusal");
  }

  const std::string model_;
  // The memory tier is small so that it fills early, and any growth after that is a leak.
  ServerProcess server_{"--memory-cache-size 4MiB --max-rate 1000000"};
  const std::unique_ptr<client::Compiler> compiler_ = client::MakeRemoteCompiler({server_.address()});
  Executor callers_{kCallers};
};

}  // namespace
}  // namespace carina::test

int main(int argc, char** argv) try {
  std::string model(carina::TextOf(carina::ExampleNetwork()));
  int hits = 10'000;
  int mixed = 100'000;
  int soak_seconds = 120;
  int64_t largest_bytes = 256 << 20;
  carina::Flags flags;
  flags.Count("--soak", soak_seconds, 0, 100'000, "Seconds of unruly tenants and killed workers (default: 120)");
  flags.Value("--largest", "BYTES", largest_bytes, carina::ParseBytes, "Of the soak's models (default: 256MiB)");
  flags.Value("--model", "FILE", model, carina::ReadFile, "(default: the example network)");
  flags.Count("--hits", hits, 1, 1'000'000, "(default: 10000)");
  flags.Count("--mixed", mixed, 0, 10'000'000, "(default: 100000)");
  if (!flags.Parse("./dev bench load", "Loads a server on loopback", "", {argv + 1, argv + argc})) return 0;
  carina::test::LoadBench bench(model);
  bench.Hits(hits);
  if (mixed > 0) bench.Mix(mixed);
  if (soak_seconds > 0) carina::test::Soak(std::chrono::seconds(soak_seconds), largest_bytes);
} catch (const std::exception& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
