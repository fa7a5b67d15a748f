#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "server/base/metrics.h"

namespace carina::server {

// Bytes that the tenants share. Each may hold no more than it leaves free. So one tenant gets half at most, two get a
// third each, and there is always room for the next. Thread-safe.
class Budget {
 public:
  // What one user holds, until it is destroyed.
  class Share {
   public:
    Share() = default;  // Of no budget, so without a limit.
    Share(Budget& budget, std::string tenant) : budget_(&budget), tenant_(std::move(tenant)) {}
    Share(Share&& other) noexcept;
    Share& operator=(Share&& other) noexcept;
    ~Share();

    // Throws StatusError if there is no room, with a time to wait if there can be later.
    void Add(int64_t bytes);
    void GrowTo(int64_t bytes) { Add(std::max<int64_t>(0, bytes - bytes_)); }

   private:
    Budget* budget_ = nullptr;
    std::string tenant_;
    int64_t bytes_ = 0;
  };

  // `name` stands in messages, as in "memory".
  Budget(std::string name, int64_t capacity_bytes, Metrics& metrics);

  Share Take(const std::string& tenant, int64_t bytes);

 private:
  const std::string name_;
  const int64_t capacity_bytes_;
  prometheus::Gauge& gauge_;
  std::mutex mutex_;
  std::map<std::string, int64_t> held_bytes_;  // By tenant.
  int64_t total_bytes_ = 0;
};

}  // namespace carina::server
