#include <algorithm>
#include <map>

#include "core/driver/reporting.h"

namespace carina {
namespace {

// Less than this share of the cycles or the SRAM is not worth the reader's time.
constexpr int64_t kLeastShare = 20;

// Converters join the names of all the operators that they fused. The first one's last part says the most.
std::string Shortened(const std::string& name) {
  constexpr size_t kMaxLength = 48;
  std::string first = name.substr(0, name.find(';'));
  const size_t part = first.size() > kMaxLength ? first.find('/', first.size() - kMaxLength) : std::string::npos;
  return part == std::string::npos ? first : "..." + first.substr(part);
}

// Layers that lose cycles for one reason.
struct Cause {
  int64_t cycles = 0, worst_cycles = 0;
  int layers = 0, worst_layer = -1;
};

struct Loss {
  std::string_view what, remedy;
  int64_t cycles;
};

std::optional<Loss> LossOf(const LayerReport& layer, const Accelerator& accelerator) {
  const int64_t idle = layer.cycles - layer.compute_cycles;
  if (layer.bound == "weights")
    return Loss{
        "wait for weights",
        "prune or cluster the weights so that they compress better, keep them in faster memory, or allow more SRAM",
        idle};
  if (layer.bound == "memory")
    return Loss{"wait for feature maps",
                "use depths that are multiples of 16, avoid transposes, or allow enough SRAM to keep the maps there",
                idle};
  if (layer.bound == "latency")
    return Loss{"are too small to hide the latency of commands and memory",
                "merge small layers or batch them; a larger NPU will not help", idle};
  if (layer.bound == "output")
    return Loss{"are limited by the output unit",
                "use fewer elementwise operators on large maps, or 8 bits in place of 16",
                layer.cycles - layer.macs / accelerator.macs};
  if (layer.operation.starts_with("depthwise"))
    return Loss{"are depthwise, and use an eighth of the MAC array at most",
                "an ordinary convolution costs little more where the map is shallow",
                layer.cycles - layer.macs / accelerator.macs};
  if (layer.macs > 0 && layer.mac_utilisation < 0.5)
    return Loss{"leave most of the MAC array idle",
                "use depths that are multiples of 16 and even heights and widths, or a smaller NPU",
                layer.cycles - layer.macs / accelerator.macs};
  return std::nullopt;
}

void AdviseOnLayers(const Report& report, const Accelerator& accelerator, std::vector<Advice>& advice) {
  std::map<std::pair<std::string_view, std::string_view>, Cause> causes;
  for (int index = 0; index < std::ssize(report.layers); ++index) {
    const std::optional<Loss> loss = LossOf(report.layers[index], accelerator);
    if (!loss || loss->cycles <= 0) continue;
    Cause& cause = causes[{loss->what, loss->remedy}];
    cause.cycles += loss->cycles;
    ++cause.layers;
    if (loss->cycles > cause.worst_cycles)
      std::tie(cause.worst_cycles, cause.worst_layer) = std::pair(loss->cycles, index);
  }
  for (const auto& [text, cause] : causes) {
    if (cause.cycles * kLeastShare < report.cycles) continue;
    advice.push_back({fmt::format("{}% of the cycles are lost in layers that {} ({} of them, above all '{}'): {}",
                                  100 * cause.cycles / report.cycles, text.first, cause.layers,
                                  Shortened(report.layers[cause.worst_layer].name), text.second),
                      cause.worst_layer, cause.cycles});
  }
}

void AdviseOnSram(const Report& report, std::vector<Advice>& advice) {
  if (report.front.empty()) return;
  const auto beyond = std::ranges::upper_bound(report.front, report.sram_bytes, {}, &FrontPoint::sram_bytes);
  const FrontPoint &here = beyond == report.front.begin() ? *beyond : *(beyond - 1), &fastest = report.front.back(),
                   &smallest = report.front.front();
  if (const int64_t gain = here.cycles - fastest.cycles; gain * kLeastShare > here.cycles) {
    const auto most = std::ranges::find_if(
        report.front, [&](const FrontPoint& point) { return here.cycles - point.cycles >= gain * 3 / 4; });
    advice.push_back({fmt::format("a budget of {} bytes of SRAM would save about {}% of the cycles", most->sram_bytes,
                                  100 * (here.cycles - most->cycles) / here.cycles),
                      -1, here.cycles - most->cycles});
  }
  if (const int64_t spare = report.sram_bytes - smallest.sram_bytes;
      spare * kLeastShare > report.sram_bytes && here.cycles > 0) {
    advice.push_back({fmt::format("it would also run in about {} bytes of SRAM, with {}% more cycles",
                                  smallest.sram_bytes, 100 * (smallest.cycles - here.cycles) / here.cycles),
                      -1, 0, spare});
    return;
  }
  const auto in_sram = [](const BufferReport& buffer) {
    return buffer.in_sram && buffer.purpose != "weights" ? buffer.size_bytes : 0;
  };
  const auto largest = std::ranges::max_element(report.buffers, {}, in_sram);
  if (largest == report.buffers.end() || in_sram(*largest) == 0) return;
  advice.push_back(
      {fmt::format(
           "the largest tensor in SRAM is '{}', of {} bytes: lower the resolution or the depth there to need less",
           Shortened(largest->name), largest->size_bytes),
       largest->first_layer, 0, largest->size_bytes});
}

}  // namespace

std::vector<Advice> Advise(const Report& report, const Target& target) {
  std::vector<Advice> advice;
  AdviseOnLayers(report, *target.accelerator, advice);
  AdviseOnSram(report, advice);
  const auto share = [&](const Advice& item) {
    return static_cast<double>(item.cycles_at_stake) / static_cast<double>(std::max<int64_t>(report.cycles, 1)) +
           static_cast<double>(item.bytes_at_stake) / static_cast<double>(std::max<int64_t>(report.sram_bytes, 1));
  };
  std::ranges::stable_sort(advice, std::greater<>(), share);
  return advice;
}

}  // namespace carina
