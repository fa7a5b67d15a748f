#include "core/hardware/assemble/hazards.h"

#include <algorithm>

#include "core/hardware/command/footprint.h"

namespace carina {
namespace {

bool ReadsAsConstants(const Kernel& kernel, const Span& span) {
  const auto overlaps = [&](const Span& stream) { return stream.Overlaps(span); };
  return std::ranges::any_of(kernel.weights, overlaps) || std::ranges::any_of(kernel.scales, overlaps) ||
         std::ranges::any_of(kernel.tables, [&](Range bytes) { return overlaps({Region::kTables, bytes}); });
}

bool DmaReads(const Dma& dma, const Span& span) {
  return dma.source.Overlaps(span) || (dma.index && dma.index->indices.Overlaps(span));
}

// Waits until the newest task that conflicts has left the queue, and at most `at_most` tasks remain.
template <typename Task, typename Conflicts>
void WaitFor(std::deque<const Task*>& in_flight, Wait::Queue queue, size_t at_most, Conflicts conflicts,
             std::vector<Wait>& waits) {
  const auto newest =
      std::find_if(in_flight.rbegin(), in_flight.rend(), [&](const Task* task) { return conflicts(*task); });
  const size_t remaining = std::min<size_t>(newest - in_flight.rbegin(), at_most);
  if (remaining == in_flight.size()) return;
  waits.push_back({queue, static_cast<int>(remaining)});
  in_flight.erase(in_flight.begin(), in_flight.end() - static_cast<std::ptrdiff_t>(remaining));
}

}  // namespace

Hazards::Precautions Hazards::Issue(const Kernel& kernel) {
  Precautions precautions;
  WaitFor(dmas_, Wait::Queue::kDma, SIZE_MAX, [&](const Dma& dma) { return Conflict(kernel, dma); }, precautions.waits);
  // Issuing waits for a place in the queue, so only the newest kernel can still be running.
  if (kernels_.size() == kKernelQueue) kernels_.pop_front();
  // BLOCKDEP is only known to hold back feature maps.
  const auto writes_constants = [&](const Kernel& previous) {
    return std::ranges::any_of(BoundsOf(previous.output),
                               [&](const Span& span) { return ReadsAsConstants(kernel, span); });
  };
  WaitFor(kernels_, Wait::Queue::kKernel, SIZE_MAX, writes_constants, precautions.waits);
  // An operation without a table takes the table's banks as buffers.
  const bool takes_table_banks = accelerator_.shram.tables_share_buffers() && used_table_ && kernel.tables[0].empty();
  used_table_ = !kernel.tables[0].empty();
  precautions.blockdep = takes_table_banks ? 0
                                           : LargestBlockdep(kernels_.empty() ? nullptr : kernels_.back(), kernel,
                                                             accelerator_, max_blockdep_);
  kernels_.push_back(&kernel);
  return precautions;
}

Hazards::Precautions Hazards::Issue(const Dma& dma) {
  Precautions precautions;
  WaitFor(
      kernels_, Wait::Queue::kKernel, SIZE_MAX, [&](const Kernel& kernel) { return Conflict(kernel, dma); },
      precautions.waits);
  const auto races = [&](const Dma& other) {
    return other.destination.Overlaps(dma.destination) || DmaReads(other, dma.destination) ||
           DmaReads(dma, other.destination);
  };
  // A full queue would stall the stream anyway, but only a wait is known to retire a transfer.
  WaitFor(dmas_, Wait::Queue::kDma, accelerator_.dma_queue - 1, races, precautions.waits);
  dmas_.push_back(&dma);
  return precautions;
}

bool Hazards::Conflict(const Kernel& kernel, const Dma& dma) const {
  const Span& written = dma.destination;
  if (written.region == Region::kTables && accelerator_.shram.tables_share_buffers()) return true;
  return ReadsAsConstants(kernel, written) ||
         std::ranges::any_of(kernel.inputs, [&](const FeatureMap& map) { return MayOverlap(map, written); }) ||
         std::ranges::any_of(BoundsOf(kernel.output),
                             [&](const Span& span) { return span.Overlaps(written) || DmaReads(dma, span); });
}

}  // namespace carina
