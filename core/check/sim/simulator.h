#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <unordered_map>
#include <vector>

#include "core/check/sim/memory.h"
#include "core/check/sim/operation.h"
#include "core/hardware/target/accelerator.h"

namespace carina::sim {

// Computes what command streams compute, bit for bit. Commands take effect one after another, so missing waits go
// unseen: those are for the rule checker. Any stream is safe to run. Not thread-safe.
class Simulator {
 public:
  // All runs together may do about `max_steps` multiplications and element moves, which ends a stream that loops.
  explicit Simulator(const Accelerator& accelerator, int64_t max_steps = kDefaultMaxSteps)
      : accelerator_(accelerator), steps_left_(max_steps) {}

  static constexpr int64_t kDefaultMaxSteps = int64_t{1} << 40;

  // Runs one stream from reset. Throws Fault, which names the command, if the stream is malformed, leaves its regions,
  // computes with a byte that nothing has written, or does something whose result on hardware is unknown.
  void Run(std::span<const uint32_t> words, const Regions& regions);

  // Called after each operation with its OHWI weights, if it has any, and the elements that it stores, of which only
  // the low bits count. Equal weights have the same address for the simulator's life.
  using Observer =
      std::function<void(const Operation& op, std::span<const int16_t> weights, std::span<const int64_t> elements)>;
  void Observe(Observer observer) { observer_ = std::move(observer); }

 private:
  class Execution;

  // Stripes and later runs use the same weights again.
  struct DecodedFilter {
    WeightShape shape;
    std::vector<Bytes> streams;
    std::vector<int16_t> weights;
  };
  std::span<const int16_t> WeightsOf(const WeightShape& shape, std::span<const ByteView> streams);
  void Spend(int64_t steps);

  const Accelerator& accelerator_;
  int64_t steps_left_;
  Observer observer_;
  std::unordered_multimap<size_t, DecodedFilter> filters_;
};

}  // namespace carina::sim
