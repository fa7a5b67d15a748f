#include "core/driver/peak.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace carina {
namespace {

// The maps of a schedule that are in SRAM.
class SramMaps {
 public:
  SramMaps(const npu::Program& program, const Schedule& schedule) : program_(program), schedule_(schedule) {}

  int64_t BytesOf(size_t id) const {
    const Storage& storage = schedule_.storage[id];
    return storage.region == schedule_.sram && !storage.live.empty() ? StoredBytes(program_.buffers[id], storage) : 0;
  }

  std::vector<uint32_t> LiveAt(int64_t step) const {
    std::vector<uint32_t> live;
    for (uint32_t id = 0; id < schedule_.storage.size(); ++id) {
      if (BytesOf(id) > 0 && schedule_.storage[id].live.Overlaps({step, step + 1})) live.push_back(id);
    }
    return live;
  }

  // The step at which they cover the most bytes. A result can lie on its input, so the sum of their sizes only picks
  // the steps that are worth a closer look.
  int64_t PeakStep() const {
    constexpr size_t kStepsLookedAt = 256;
    std::vector<int64_t> sums(program_.steps.size() + 2), steps(program_.steps.size());
    for (size_t id = 0; id < schedule_.storage.size(); ++id) {
      sums[schedule_.storage[id].live.begin] += BytesOf(id);
      sums[schedule_.storage[id].live.end] -= BytesOf(id);
    }
    std::partial_sum(sums.begin(), sums.end(), sums.begin());
    std::iota(steps.begin(), steps.end(), 0);
    std::ranges::stable_sort(steps, std::greater<>(), [&](int64_t step) { return sums[step]; });
    steps.resize(std::min(steps.size(), kStepsLookedAt));
    return std::ranges::max(steps, {}, [this](int64_t step) { return BytesCoveredAt(step); });
  }

 private:
  int64_t BytesCoveredAt(int64_t step) const {
    std::vector<uint32_t> live = LiveAt(step);
    std::ranges::sort(live, {}, [this](uint32_t id) { return schedule_.storage[id].offset; });
    int64_t covered = 0, reached = 0;
    for (const uint32_t id : live) {
      const int64_t begin = std::max(schedule_.storage[id].offset, reached);
      reached = std::max(reached, schedule_.storage[id].offset + BytesOf(id));
      covered += reached - begin;
    }
    return covered;
  }

  const npu::Program& program_;
  const Schedule& schedule_;
};

}  // namespace

std::string DescribePeak(const Names& names, const npu::Program& program, const Schedule& schedule) {
  constexpr size_t kTensorsNamed = 3;
  const SramMaps maps(program, schedule);
  const auto sram_bytes = [&](size_t id) { return maps.BytesOf(id); };
  const int64_t peak = maps.PeakStep();
  std::vector<uint32_t> live = maps.LiveAt(peak);
  std::ranges::stable_sort(live, std::greater<>(), sram_bytes);
  live.resize(std::min(live.size(), kTensorsNamed));
  std::vector<std::string> largest;
  for (const uint32_t id : live)
    largest.push_back(fmt::format("'{}' ({} bytes)", names.OfBuffer(npu::BufferId{id}), sram_bytes(id)));
  const OperatorNote layer = names.OfStep(peak);
  return fmt::format("The peak is at op {} {} '{}', where {} {} live", layer.index, layer.type, layer.name,
                     fmt::join(largest, ", "), largest.size() == 1 ? "is" : "are");
}

}  // namespace carina
