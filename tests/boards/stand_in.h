#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "core/check/verify/payload.h"
#include "core/hardware/target/target.h"
#include "tests/boards/driver/pmu_ethosu.h"

namespace carina::test {

// Arm's driver and an NPU, with the simulator behind them. It refuses what the driver refuses, and what would harm a
// board. The driver's functions call the one that exists.
struct StandIn {
  explicit StandIn(const Target& system, size_t fast_memory_bytes = 0);
  StandIn(const StandIn&) = delete;
  StandIn& operator=(const StandIn&) = delete;
  ~StandIn();

  Target target;
  ethosu_driver driver;
  // Called before each stream with its commands, which it may change to make the NPU misbehave.
  std::function<void(std::vector<uint32_t>& words)> tamper;

  int reservations = 0, runs = 0;
  std::vector<std::string> complaints;  // One for each call that failed.

  // The first event counter. It counts twice the modelled cycles, so that the two can be told apart.
  struct Counter {
    bool has_power = false, is_enabled = false, counts_activity = false;
    uint32_t value = 0;
  } counter;
};

}  // namespace carina::test
