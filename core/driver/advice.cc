#include "core/driver/advice.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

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

// Cycles that a layer loses for one reason.
struct Loss {
  std::string_view what;
  int64_t cycles = 0;
  std::vector<std::string_view> remedies;
};

// All the layers that lose cycles for one reason. The remedies are those of the worst.
struct Cause {
  int64_t cycles = 0;
  int layers = 0, worst_layer = -1;
  Loss worst;
};

class Adviser {
 public:
  Adviser(const Report& report, const CompileOptions& options)
      : report_(report), options_(options), accelerator_(*options.target.accelerator) {
    // A budget is within reach if the device's SRAM also holds what the runtime adds.
    const int64_t most_bytes =
        options.sram_size_bytes.value_or(INT64_MAX) - std::max<int64_t>(report.total_sram_bytes - report.sram_bytes, 0);
    for (const FrontPoint& point : report.front) {
      if (point.sram_bytes <= report.sram_bytes) here_ = point;
      if (point.sram_bytes > report.sram_bytes && point.sram_bytes <= most_bytes) larger_.push_back(point);
    }
    if (here_.cycles == 0) here_ = {report.sram_bytes, report.cycles};
  }

  std::vector<Advice> Advise() && {
    OnLayers();
    OnMoreSram();
    OnLessSram();
    const auto share = [&](const Advice& item) {
      return static_cast<double>(item.cycles_at_stake) / static_cast<double>(std::max<int64_t>(report_.cycles, 1)) +
             static_cast<double>(item.bytes_at_stake) / static_cast<double>(std::max<int64_t>(report_.sram_bytes, 1));
    };
    std::ranges::stable_sort(advice_, std::greater<>(), share);
    return std::move(advice_);
  }

 private:
  // What the fastest schedule within reach would save, or 0 if that is not worth saying.
  int64_t CyclesThatSramWouldSave() const {
    const bool is_held_back = options_.optimise == Optimise::kSize || options_.sram_budget_bytes;
    const int64_t gain = is_held_back && !larger_.empty() ? here_.cycles - larger_.back().cycles : 0;
    return gain * kLeastShare > here_.cycles ? gain : 0;
  }

  Loss LossOf(const LayerReport& layer) const {
    const int64_t waiting = layer.cycles - layer.compute_cycles, unused = layer.cycles - layer.macs / accelerator_.macs;
    const std::vector<int64_t>& shape = layer.output_shape;
    const bool has_ragged_depth = shape.size() == 3 && shape[2] % 16 != 0;
    const bool has_odd_side = shape.size() == 3 && std::ranges::any_of(std::span(shape).first(2), [](int64_t side) {
                                return side > 1 && side % 2 == 1;
                              });
    const bool sram_helps = CyclesThatSramWouldSave() > 0;
    Loss loss;
    const auto offer = [&](bool applies, std::string_view remedy) {
      if (applies) loss.remedies.push_back(remedy);
    };
    if (layer.bound == "weights") {
      loss = {"wait for weights", waiting};
      offer(true, "prune or cluster the weights so that they compress better");
      offer(options_.target.mode != MemoryMode::kSramOnly, "keep them in faster memory");
      offer(sram_helps, "allow more SRAM");
    } else if (layer.bound == "memory") {
      loss = {"wait for feature maps", waiting};
      offer(has_ragged_depth, "use depths that are multiples of 16");
      offer(layer.source_type == "TRANSPOSE", "avoid transposes");
      offer(sram_helps && layer.external.feature_map_read_bytes + layer.external.feature_map_write_bytes > 0,
            "allow enough SRAM to keep the maps there");
    } else if (layer.bound == "latency") {
      loss = {"are too small to hide the latency of commands and memory", waiting};
      offer(report_.layers.size() > 1, "merge small layers or batch them; a larger NPU will not help");
    } else if (layer.bound == "output") {
      loss = {"are limited by the output unit", unused};
      offer(layer.macs == 0, "use fewer elementwise operators and pools on large maps");
    } else if (layer.operation.starts_with("depthwise")) {
      loss = {"are depthwise, and use an eighth of the MAC array at most", unused};
      offer(layer.source_type.starts_with("DEPTHWISE"),
            "an ordinary convolution costs little more where the map is shallow");
    } else if (layer.macs > 0 && layer.mac_utilisation < 0.5) {
      loss = {"leave most of the MAC array idle", unused};
      offer(has_ragged_depth, "use depths that are multiples of 16");
      offer(has_odd_side, "use even heights and widths");
      offer(HasSmallerSibling(), "choose a smaller NPU");
    }
    return loss;
  }

  bool HasSmallerSibling() const {
    return std::ranges::any_of(Accelerators(), [&](const Accelerator& other) {
      return other.product == accelerator_.product && other.macs < accelerator_.macs;
    });
  }

  void OnLayers() {
    std::map<std::string_view, Cause> causes;
    for (int index = 0; index < std::ssize(report_.layers); ++index) {
      Loss loss = LossOf(report_.layers[index]);
      if (loss.cycles <= 0 || loss.remedies.empty()) continue;
      Cause& cause = causes[loss.what];
      cause.cycles += loss.cycles;
      ++cause.layers;
      if (loss.cycles <= cause.worst.cycles) continue;
      cause.worst = std::move(loss);
      cause.worst_layer = index;
    }
    for (const auto& [what, cause] : causes) {
      if (cause.cycles * kLeastShare < report_.cycles) continue;
      advice_.push_back(
          {fmt::format("{}% of the cycles are lost in layers that {} ({} of them, above all '{}'): {}",
                       100 * cause.cycles / report_.cycles, what, cause.layers,
                       Shortened(report_.layers[cause.worst_layer].name), fmt::join(cause.worst.remedies, ", or ")),
           cause.worst_layer, cause.cycles});
    }
  }

  void OnMoreSram() {
    const int64_t gain = CyclesThatSramWouldSave();
    if (gain == 0) return;
    // The last quarter of the gain often takes most of the SRAM.
    const FrontPoint& most = *std::ranges::find_if(
        larger_, [&](const FrontPoint& point) { return here_.cycles - point.cycles >= gain * 3 / 4; });
    advice_.push_back({fmt::format("{}a budget of {} bytes of SRAM would save about {}% of the cycles",
                                   options_.optimise == Optimise::kSize ? "with --optimise Performance, " : "",
                                   most.sram_bytes, 100 * (here_.cycles - most.cycles) / here_.cycles),
                       -1, here_.cycles - most.cycles});
  }

  void OnLessSram() {
    if (report_.front.empty() || here_.cycles == 0) return;
    const FrontPoint& smallest = report_.front.front();
    if (const int64_t spare = report_.sram_bytes - smallest.sram_bytes; spare * kLeastShare > report_.sram_bytes) {
      advice_.push_back({fmt::format("it would also run in a budget of about {} bytes of SRAM, with {}% more cycles",
                                     smallest.sram_bytes, 100 * (smallest.cycles - here_.cycles) / here_.cycles),
                         -1, 0, spare});
      return;
    }
    // With dedicated SRAM no tensor has to be there.
    if (options_.target.mode == MemoryMode::kDedicatedSram) return;
    const auto in_sram = [](const BufferReport& buffer) {
      return buffer.in_sram && buffer.purpose != "weights" ? buffer.size_bytes : 0;
    };
    const auto largest = std::ranges::max_element(report_.buffers, {}, in_sram);
    if (largest == report_.buffers.end() || in_sram(*largest) == 0) return;
    advice_.push_back(
        {fmt::format(
             "the largest tensor in SRAM is '{}', of {} bytes: lower the resolution or the depth there to need less",
             Shortened(largest->name), largest->size_bytes),
         largest->first_layer, 0, largest->size_bytes});
  }

  const Report& report_;
  const CompileOptions& options_;
  const Accelerator& accelerator_;
  FrontPoint here_;                 // The point of the front that was compiled.
  std::vector<FrontPoint> larger_;  // The faster ones that the device has room for.
  std::vector<Advice> advice_;
};

}  // namespace

std::vector<Advice> Advise(const Report& report, const CompileOptions& options) {
  return Adviser(report, options).Advise();
}

}  // namespace carina
