#pragma once

#include <optional>
#include <string>
#include <vector>

#include "carina/v1/report.pb.h"
#include "os/flags.h"

namespace carina::client {

// Limits that a build must keep. None is met by a figure that leaves out something which could break it.
class Gates {
 public:
  void Declare(Flags& flags);

  bool any() const {
    return max_cpu_operators_ || max_latency_seconds_ || max_npu_latency_seconds_ || max_sram_bytes_ ||
           max_flash_bytes_;
  }
  const std::optional<int64_t>& max_sram_bytes() const { return max_sram_bytes_; }
  // A sentence for each limit that is not met. Throws InputError if there are limits but no figures.
  std::vector<std::string> Misses(const v1::Report& report) const;

 private:
  std::optional<int64_t> max_cpu_operators_;
  std::optional<double> max_latency_seconds_, max_npu_latency_seconds_;
  std::optional<int64_t> max_sram_bytes_, max_flash_bytes_;
};

}  // namespace carina::client
