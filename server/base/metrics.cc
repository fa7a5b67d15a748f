#include "server/base/metrics.h"

#include <prometheus/text_serializer.h>

namespace carina::server {
namespace {

auto& Counters(prometheus::Registry& registry, const std::string& name, const std::string& help) {
  return prometheus::BuildCounter().Name("carina_" + name + "_total").Help(help).Register(registry);
}

auto& Gauges(prometheus::Registry& registry, const std::string& name, const std::string& help) {
  return prometheus::BuildGauge().Name("carina_" + name).Help(help).Register(registry);
}

auto& Histograms(prometheus::Registry& registry, const std::string& name, const std::string& help) {
  return prometheus::BuildHistogram().Name("carina_" + name + "_seconds").Help(help).Register(registry);
}

prometheus::Histogram::BucketBoundaries TimeBuckets() {
  return {0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100};
}

}  // namespace

Metrics::Metrics()
    : requests(Counters(registry, "requests", "Finished calls, by method and gRPC status code")),
      request_seconds(Histograms(registry, "request_duration", "The time that calls took, by method")),
      pass_seconds(Counters(registry, "pass_seconds", "The time spent in each pass of the compiler")),
      compilations(Counters(registry, "compilations", "The times that the compiler really ran").Add({})),
      merged_requests(Counters(registry, "merged_requests", "Requests that joined an identical job").Add({})),
      queue_depth(Gauges(registry, "queue_depth", "Jobs that wait for a worker").Add({})),
      queue_wait_seconds(Histograms(registry, "queue_wait", "The time that jobs waited").Add({}, TimeBuckets())),
      running_jobs(Gauges(registry, "running_jobs", "Jobs that have a worker").Add({})),
      workers(Gauges(registry, "workers", "Worker processes").Add({})),
      worker_restarts(Counters(registry, "worker_restarts", "Workers that were replaced, by reason")),
      cache_hits(Counters(registry, "cache_hits", "Requests answered from the cache").Add({})),
      cache_misses(Counters(registry, "cache_misses", "Requests that needed a compilation").Add({})),
      cache_bytes(Gauges(registry, "cache_bytes", "The size of the cache, by tier")),
      store_errors(Counters(registry, "store_errors", "Failed uses of the disk, the job history or Redis")),
      damaged_entries(Counters(registry, "cache_damaged_entries", "Entries that failed their check").Add({})),
      reserved_bytes(Gauges(registry, "reserved_bytes", "What open calls hold of each budget")) {
  // A series that appears only with its first event hides that event from rate().
  for (const char* reason : {"crashed", "killed", "timeout", "memory", "cancelled"}) {
    worker_restarts.Add({{"reason", reason}});
  }
  for (const char* store : {"disk", "history", "redis"}) store_errors.Add({{"store", store}});
}

void Metrics::CountRequest(const std::string& method, Code code, double seconds) {
  requests.Add({{"method", method}, {"code", std::string(NameOf(code))}}).Increment();
  request_seconds.Add({{"method", method}}, TimeBuckets()).Observe(seconds);
}

void Metrics::CountPass(const std::string& name, double seconds) {
  pass_seconds.Add({{"pass", name}}).Increment(seconds);
}

std::string Metrics::Text() const { return prometheus::TextSerializer().Serialize(registry.Collect()); }

}  // namespace carina::server
