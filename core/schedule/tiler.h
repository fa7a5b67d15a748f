#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "core/hardware/timing/cost.h"
#include "core/schedule/usage.h"

namespace carina {

// A kernel's best tiling, and what it then costs.
struct Tiled {
  Tiling tiling;
  double body = 0, latency = 0;  // The latency is fill and drain.
  double weight_cycles = 0;      // For which reading the weights alone would take.
  double external_load = 0;
  int64_t weight_bytes = 0;  // Estimated, with the scales.
};

// Searches block shapes, micro-blocks, traversals and weight formats by the cost model. Thread-safe.
class Tiler {
 public:
  Tiler(const Usage& usage, const Machine& machine);

  struct Request {
    int64_t step = 0, rows = 0, depth = 0;
    bool weights_in_sram = false;
    uint32_t rolling_maps = 0;  // Bit 0 for the output and bits 1 on for the inputs: in SRAM even if spilled.
  };
  // Remembered for each kind of layer and request.
  Tiled Best(const Request& request) const;

  // The best block for a kernel that has its weights, and so must keep its tiling's depth, micro-block and format.
  Tiling Reblock(const Kernel& kernel) const;

 private:
  struct Kind {
    FilterStatistics statistics;
    std::once_flag analysed;
    std::mutex mutex;
    std::map<std::array<int64_t, 3>, Tiled> known;
  };

  Kernel Probe(const Request& request) const;

  const Usage& usage_;
  const Machine& machine_;
  std::vector<size_t> kind_of_step_;
  mutable std::vector<Kind> kinds_;
};

inline constexpr int64_t kScaleRecordBytes = 10;

// Whether a layer reads a record for each channel.
bool HasScaleRecords(const npu::Layer& layer);

}  // namespace carina
