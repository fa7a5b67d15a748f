#include "core/schedule/realise/needs.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/base/math.h"
#include "core/hardware/command/footprint.h"

namespace carina {
namespace {

// The words of a DMA that follows another from the same region to the same region.
constexpr double kLoadWords = 6;

// The bytes of all the streams, if they are in region 0.
template <typename Spans>
std::optional<Range> InRegionZero(const Spans& streams) {
  if (streams.empty() || streams.front().region != Region::kConstants) return std::nullopt;
  return Range{streams.front().bytes.begin, streams.back().bytes.end};
}

void RedirectSource(Kernel& kernel, Range source, Region sram, int64_t offset) {
  const int64_t shift = offset - source.begin;
  const auto redirect = [&](auto& streams) {
    if (InRegionZero(streams) != source) return;
    for (Span& stream : streams) stream = {sram, {stream.bytes.begin + shift, stream.bytes.end + shift}};
  };
  redirect(kernel.weights);
  redirect(kernel.scales);
  for (FeatureMap& map : kernel.inputs) {
    if (map.region != Region::kConstants) continue;
    if (const Range bytes = BoundsOf(map)[0].bytes; bytes.begin < source.begin || bytes.end > source.end) continue;
    map.region = sram;
    map.base += shift;
  }
}

}  // namespace

Need::Sources CoefficientsOf(const Kernel& kernel) {
  Need::Sources sources;
  for (const std::optional<Range>& bytes : {InRegionZero(kernel.scales), InRegionZero(kernel.weights)}) {
    if (bytes) sources.push_back(*bytes);
  }
  return sources;
}

void Redirect(Kernel& kernel, const Need::Sources& sources, Region sram, int64_t offset) {
  for (const Range source : sources) {
    RedirectSource(kernel, source, sram, offset);
    offset += source.size();
  }
}

std::vector<Need> FindNeeds(std::span<const Command> commands, Range group, std::span<const LayerPlan> plans,
                            const Workshop& workshop) {
  const Machine& machine = workshop.machine;
  std::vector<Need> needs;
  std::vector<double> gains;  // In cycles, by need.
  std::map<Need::Sources, size_t> positions;
  const auto note = [&](const Need::Sources& sources, int64_t user, double gain, std::optional<int64_t> room_offset) {
    const auto [position, is_new] = positions.try_emplace(sources, needs.size());
    if (is_new) {
      needs.push_back({sources, {}, room_offset});
      gains.push_back(0);
    }
    needs[position->second].users.push_back(user);
    gains[position->second] += gain;
  };
  for (int64_t user = group.begin; user < group.end; ++user) {
    const auto* kernel = std::get_if<Kernel>(&commands[user].work);
    if (kernel == nullptr) continue;
    const LayerPlan& plan = plans[commands[user].step];
    // The search has found that these gain.
    if (const Need::Sources sources = CoefficientsOf(*kernel); plan.request.weights_in_sram && !sources.empty())
      note(sources, user, HUGE_VAL, plan.room_offset);
    for (const FeatureMap& map : kernel->inputs) {
      if (map.region != Region::kConstants) continue;
      const Range bytes = BoundsOf(map)[0].bytes;
      const Need::Sources sources = {{RoundDown(bytes.begin, 16), RoundUp(bytes.end, 16)}};
      Kernel loaded = *kernel;
      Redirect(loaded, sources, workshop.usage.sram(), 0);
      note(sources, user, CostOf(*kernel, machine).alone() - CostOf(loaded, machine).alone(), std::nullopt);
    }
  }

  std::vector<Need> worthwhile;
  for (size_t k = 0; k < needs.size(); ++k) {
    double price =
        kLoadWords * machine.CyclesPerWord() + static_cast<double>(needs[k].bytes()) * machine.DmaCyclesPerByte();
    // Nothing hides the load for the stream's first kernel.
    if (needs[k].users.front() == 0) price += machine.ports[kExternalPort].read_latency;
    if (gains[k] > price) worthwhile.push_back(std::move(needs[k]));
  }
  return worthwhile;
}

}  // namespace carina
