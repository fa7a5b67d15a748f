#include "core/hardware/timing/machine.h"

#include <algorithm>

#include "core/base/math.h"

namespace carina {
namespace {

ReadWindows WindowsOf(const Accelerator& accelerator) {
  if (accelerator.product == Product::kU55) return {64, 128, 256, 512, 512, 256, 256};
  if (accelerator.product == Product::kU65) {
    const double weights = 1024.0 * accelerator.cores;
    return {128, 256, 2048, 2048, 2048, weights, weights};
  }
  // By size: DMA and streamed inputs, block inputs, weights, fast weights.
  constexpr double kBuffers[][4] = {{1024, 1664, 2048, 2048},
                                    {1664, 2048, 2048, 2048},
                                    {2048, 2048, 4096, 4096},
                                    {4096, 4096, 6656, 3328},
                                    {4096, 4096, 8192, 4096}};
  constexpr double kUsable = 0.6;
  const auto& size = kBuffers[BitLength(accelerator.macs / 256)];
  return {96, 256, size[0] * kUsable, size[0] * kUsable, size[1] * kUsable, size[2] * kUsable, size[3] * kUsable};
}

PortModel PortModelOf(const Memory& memory, int64_t beat_bytes) {
  const auto slot_cycles = [&](int latency, int slots) {
    return slots == 0 ? 0 : static_cast<double>(latency) / (slots * memory.ports_used);
  };
  return {.cycles_per_byte = 1 / (static_cast<double>(beat_bytes) * memory.ports_used * memory.clock_scale),
          .read_latency = static_cast<double>(memory.read_latency),
          .write_latency = static_cast<double>(memory.write_latency),
          .read_slot_cycles = slot_cycles(memory.read_latency, memory.max_reads),
          .write_slot_cycles = slot_cycles(memory.write_latency, memory.max_writes)};
}

template <typename T>
T ByProduct(const Accelerator& accelerator, T u55, T u65, T u85) {
  return std::array{u55, u65, u85}[static_cast<int>(accelerator.product)];
}

}  // namespace

Machine::Machine(const Target& target, std::optional<int> blockdep_limit)
    : accelerator(*target.accelerator),
      arena_is_external(target.mode == MemoryMode::kDedicatedSram),
      beat_bytes(accelerator.bus_bytes()),
      burst_bytes(ByProduct(accelerator, 64, 128, 256)),
      blend(ByProduct(accelerator, 8, 12, 5)),
      start_cycles(ByProduct(accelerator, 30, 30, 120)),
      windows(WindowsOf(accelerator)),
      ports{PortModelOf(target.sram, beat_bytes), PortModelOf(target.external, beat_bytes)},
      max_blockdep(std::min(ByProduct(accelerator, 3, 3, 7), blockdep_limit.value_or(INT32_MAX))) {}

double Machine::CyclesPerWord() const {
  const PortModel& port = ports[kExternalPort];
  return 4 * std::max(port.cycles_per_byte, port.read_latency / windows.commands);
}

double Machine::DmaCyclesPerByte() const {
  const PortModel &from = ports[kExternalPort], &to = ports[kSramPort];
  const auto burst = static_cast<double>(burst_bytes);
  return std::max({from.cycles_per_byte, from.read_slot_cycles / burst, from.read_latency / windows.dma,
                   to.cycles_per_byte, to.write_slot_cycles / burst});
}

void Transfer::Add(double runs, int64_t run_bytes, int64_t alignment) {
  if (run_bytes == 0) return;
  // The units that a run touches, on average over where it may start. Units are powers of two.
  const auto touched = [&](int64_t unit) {
    const int64_t step = (alignment | unit) & -(alignment | unit);
    return static_cast<double>((run_bytes - 1) & -step) / static_cast<double>(unit) + 1;
  };
  bytes_ += runs * touched(machine_->beat_bytes) * static_cast<double>(machine_->beat_bytes);
  bursts_ += runs * touched(machine_->burst_bytes);
}

double Transfer::Cycles() const { return std::max(port_cycles(), slot_cycles()); }

double Transfer::Cycles(double window_bytes) const {
  return std::max(Cycles(), (bytes_ - window_bytes) * latency() / window_bytes);
}

void PortLoad::Add(const Transfer& transfer) {
  data_[transfer.port()] += transfer.port_cycles();
  (transfer.is_write() ? write_slots_ : read_slots_)[transfer.port()] += transfer.slot_cycles();
}

std::array<double, 2> PortLoad::Cycles() const {
  return {std::max({data_[0], read_slots_[0], write_slots_[0]}), std::max({data_[1], read_slots_[1], write_slots_[1]})};
}

}  // namespace carina
