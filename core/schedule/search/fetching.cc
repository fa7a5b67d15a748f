#include "core/schedule/search/fetching.h"

#include <algorithm>
#include <cmath>

#include "core/base/math.h"

namespace carina {
namespace {

// The words of a DMA's commands that are not hidden behind the kernel before it: a quarter of its eight.
constexpr double kExposedDmaWords = 2;

}  // namespace

FetchModel::FetchModel(const Machine& machine)
    : cycles_per_byte_(machine.DmaCyclesPerByte()),
      port_cycles_per_byte_(machine.ports[kExternalPort].cycles_per_byte),
      dma_latency_(machine.ports[kExternalPort].read_latency + machine.ports[kSramPort].write_latency),
      dma_command_cycles_(kExposedDmaWords * machine.CyclesPerWord()) {}

FetchModel::Outcome FetchModel::Run(const Work& work, double credit_bytes) const {
  const auto weights = static_cast<double>(work.weight_bytes), free = static_cast<double>(work.free_bytes);
  const double credit = std::min(credit_bytes, free);
  const double missing = std::max(weights - credit, 0.0);
  const double fetch_cycles = missing * cycles_per_byte_;
  const auto wait_for = [&](double bytes) {
    return bytes > credit ? (bytes - credit) * cycles_per_byte_ + dma_latency_ : 0;
  };

  Outcome outcome{work.effort.cycles};
  double held_bytes = weights;
  if (work.weight_bytes > 0) {
    outcome.slices = SliceCount(work, fetch_cycles);
    const auto slices = static_cast<double>(outcome.slices);
    held_bytes = weights / slices;
    const double busy = work.effort.cycles + (slices - 1) * work.slice_cycles;
    // Either the work sets the pace once the first slice is there, or the fetch does until the last one is.
    outcome.cycles = std::max(wait_for(held_bytes) + busy, wait_for(weights) + busy / slices) + dma_command_cycles_;
  }

  const double kept_credit = std::max(credit - weights, 0.0);
  const double most_credit = std::min(std::max(free - held_bytes, 0.0), static_cast<double>(work.later_bytes));
  outcome.cycles += ContentionCycles(work.effort, missing + std::max(most_credit - kept_credit, 0.0));

  // The bytes that can be fetched meanwhile are bounded by the DMA engine's spare time, and by the port's.
  const double spare_bytes = std::min((outcome.cycles - fetch_cycles) / cycles_per_byte_,
                                      (outcome.cycles - work.effort.external_load) / port_cycles_per_byte_ - missing);
  outcome.credit_bytes = std::min(kept_credit + std::max(spare_bytes, 0.0), most_credit);
  return outcome;
}

// What some work loses while the engine fetches beside it. Where the two want more than the external port has, the work
// gets half of it, or all that the engine leaves.
double FetchModel::ContentionCycles(const Effort& effort, double fetched_bytes) const {
  const double granted_share = std::max(0.5, 1 - port_cycles_per_byte_ / cycles_per_byte_);
  const double slowed_cycles = effort.external_load / granted_share;
  if (slowed_cycles <= effort.cycles) return 0;
  const double fetching_cycles = fetched_bytes * port_cycles_per_byte_ / (1 - granted_share);
  return (slowed_cycles - effort.cycles) * std::min(fetching_cycles / slowed_cycles, 1.0);
}

int64_t FetchModel::SliceCount(const Work& work, double fetch_cycles) const {
  if (work.max_slices == 1) return 1;
  // Enough that two fit together.
  int64_t slices = work.weight_bytes <= work.free_bytes ? 1 : CeilDiv(2 * work.weight_bytes, work.free_bytes);
  // With n slices, the work can begin when 1/n of the weights are there, and it grows by n - 1 times `slice_cycles`.
  // The sum is least at this square root.
  if (fetch_cycles > 0)
    slices = std::max<int64_t>(slices,
                               std::llround(std::sqrt(std::min(fetch_cycles, work.effort.cycles) / work.slice_cycles)));
  return std::min(slices, work.max_slices);
}

}  // namespace carina
