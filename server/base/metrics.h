#pragma once

#include <prometheus/counter.h>
#include <prometheus/family.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <string>
#include <string_view>

#include "proto/convert/status.h"
#include "server/base/clock.h"

namespace carina::server {

// All that /metrics shows. No label names a tenant, a model or a job. Thread-safe.
struct Metrics {
  Metrics();

  void CountRequest(const std::string& method, Code code, double seconds);
  void CountPass(const std::string& name, double seconds);

  // In Prometheus' text format.
  std::string Text() const;

  prometheus::Registry registry;
  prometheus::Family<prometheus::Counter>& requests;
  prometheus::Family<prometheus::Histogram>& request_seconds;
  prometheus::Family<prometheus::Counter>& pass_seconds;
  prometheus::Counter& compilations;
  prometheus::Counter& merged_requests;
  prometheus::Gauge& queue_depth;
  prometheus::Histogram& queue_wait_seconds;
  prometheus::Gauge& running_jobs;
  prometheus::Gauge& workers;
  prometheus::Family<prometheus::Counter>& worker_restarts;  // By "reason".
  prometheus::Counter& cache_hits;
  prometheus::Counter& cache_misses;
  prometheus::Family<prometheus::Gauge>& cache_bytes;     // By "tier".
  prometheus::Family<prometheus::Counter>& store_errors;  // By "store".
  prometheus::Counter& damaged_entries;
  prometheus::Family<prometheus::Gauge>& reserved_bytes;  // By the budget that they are "of".
};

}  // namespace carina::server
