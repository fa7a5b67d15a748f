#pragma once

// The figures of the cycle model for one target. Cycles are real numbers throughout. Only the four basic operations
// and square roots are used, so every machine computes the same costs and makes the same choices.

#include <array>
#include <cstdint>
#include <optional>

#include "core/hardware/command/command.h"
#include "core/hardware/target/target.h"

namespace carina {

enum PortIndex : uint8_t { kSramPort, kExternalPort };

struct PortModel {
  double cycles_per_byte = 0;
  double read_latency = 0, write_latency = 0;
  double read_slot_cycles = 0, write_slot_cycles = 0;  // For which one burst holds all the transaction slots.
};

// The bytes that each read channel keeps in flight.
struct ReadWindows {
  double commands, scales, dma, streamed_input, block_input, weights, fast_weights;
};

struct Machine {
  explicit Machine(const Target& target, std::optional<int> blockdep_limit = {});

  PortIndex PortOf(Region region) const {
    return region == Region::kFast || (region != Region::kConstants && !arena_is_external) ? kSramPort : kExternalPort;
  }
  // The pace at which commands arrive.
  double CyclesPerWord() const;
  // The pace at which a long DMA brings constants into SRAM.
  double DmaCyclesPerByte() const;

  const Accelerator& accelerator;
  bool arena_is_external;
  int64_t beat_bytes, burst_bytes;
  int blend;  // The exponent with which the units' times combine.
  double start_cycles;
  ReadWindows windows;
  std::array<PortModel, 2> ports;
  int max_blockdep;  // The most that the hardware takes, unless the user has set a lower limit.
};

// What one channel moves for one operation.
class Transfer {
 public:
  Transfer(const Machine& machine, Region region, bool is_write)
      : machine_(&machine), port_(machine.PortOf(region)), is_write_(is_write) {}

  // Adds runs of contiguous bytes that start at multiples of `alignment`.
  void Add(double runs, int64_t run_bytes, int64_t alignment = 16);

  PortIndex port() const { return port_; }
  bool is_write() const { return is_write_; }
  double bytes() const { return bytes_; }
  double latency() const { return is_write_ ? model().write_latency : model().read_latency; }
  double port_cycles() const { return bytes_ * model().cycles_per_byte; }
  double slot_cycles() const { return bursts_ * (is_write_ ? model().write_slot_cycles : model().read_slot_cycles); }
  // Alone on its port, without the first latency.
  double Cycles() const;
  double Cycles(double window_bytes) const;

 private:
  const PortModel& model() const { return machine_->ports[port_]; }

  const Machine* machine_;
  PortIndex port_;
  bool is_write_;
  double bytes_ = 0, bursts_ = 0;
};

// The cycles for which several transfers keep each port busy.
class PortLoad {
 public:
  void Add(const Transfer& transfer);
  std::array<double, 2> Cycles() const;

 private:
  std::array<double, 2> data_{}, read_slots_{}, write_slots_{};
};

}  // namespace carina
