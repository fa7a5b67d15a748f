#include "core/schedule/path.h"

#include <algorithm>
#include <cmath>

#include "core/base/math.h"

namespace carina {
namespace {

constexpr size_t kMaxLabels = 4;
constexpr double kDmaWords = 8;

// A path up to some step.
struct Label {
  double cycles = 0;
  double credit_bytes = 0;  // Of later weights, already in SRAM.
  const Choice* choice = nullptr;
  size_t previous = 0;  // Among the labels of the step at which the choice begins.
  int64_t slices = 1;
};

// The paths to one step that no other beats: by rising cycles and rising credit.
class Labels {
 public:
  const boost::container::static_vector<Label, kMaxLabels + 1>& all() const { return labels_; }

  void Add(const Label& label, double cycles_per_byte) {
    // Credit is worth at most the cycles that fetching it would take.
    const auto beats = [&](const Label& a, const Label& b) {
      return a.cycles + std::max(b.credit_bytes - a.credit_bytes, 0.0) * cycles_per_byte <= b.cycles;
    };
    if (std::ranges::any_of(labels_, [&](const Label& other) { return beats(other, label); })) return;
    labels_.erase(
        std::remove_if(labels_.begin(), labels_.end(), [&](const Label& other) { return beats(label, other); }),
        labels_.end());
    labels_.insert(std::ranges::upper_bound(labels_, label.cycles, {}, &Label::cycles), label);
    if (labels_.size() <= kMaxLabels) return;
    size_t closest = 1;
    const auto gap = [&](size_t k) { return labels_[k].credit_bytes - labels_[k - 1].credit_bytes; };
    for (size_t k = 2; k + 1 < labels_.size(); ++k) closest = gap(k) < gap(closest) ? k : closest;
    labels_.erase(labels_.begin() + static_cast<std::ptrdiff_t>(closest));
  }

 private:
  boost::container::static_vector<Label, kMaxLabels + 1> labels_;
};

// Enough slices that two fit, and as many more as pay by letting the work begin before all the weights are there.
int64_t SliceCount(const Choice& choice, int64_t free_bytes, double missing_cycles, int64_t finer) {
  const int64_t to_fit = choice.weight_bytes <= free_bytes ? 1 : CeilDiv(2 * choice.weight_bytes, free_bytes);
  const int64_t to_overlap = std::lround(std::sqrt(std::min(missing_cycles, choice.cycles) / choice.slice_cycles));
  return std::min(std::max({to_fit, to_overlap, finer}), CeilDiv(choice.weight_bytes, choice.least_slice_bytes));
}

class PathSearch {
 public:
  PathSearch(const Machine& machine, int64_t budget_bytes, const Outlook& outlook)
      : outlook_(outlook),
        budget_bytes_(budget_bytes),
        cycles_per_byte_(machine.DmaCyclesPerByte()),
        port_cycles_per_byte_(machine.ports[kExternalPort].cycles_per_byte),
        dma_latency_(machine.ports[kExternalPort].read_latency + machine.ports[kSramPort].write_latency),
        dma_commands_(kDmaWords * machine.CyclesPerWord()) {}

  double cycles_per_byte() const { return cycles_per_byte_; }

  Label Follow(const Label& from, const Choice& choice, double later_weight_bytes) const {
    const int64_t free = budget_bytes_ - choice.map_bytes;
    const auto weights = static_cast<double>(choice.weight_bytes);
    const double credit = std::min(from.credit_bytes, static_cast<double>(free));
    const double missing = std::max(weights - credit, 0.0), fetch = missing * cycles_per_byte_;
    Label to{.choice = &choice};
    double cycles = choice.cycles, held = weights;
    if (choice.stripe_rows > 0) {
      cycles += fetch + (missing > 0 ? dma_latency_ : 0);
    } else if (choice.buffered != 0) {
      // Finer slices slip into smaller gaps, but each must take much longer to fetch than it adds.
      constexpr double kLeastFetchOverCost = 12;
      const auto worthwhile =
          static_cast<int64_t>(weights * cycles_per_byte_ / (kLeastFetchOverCost * choice.slice_cycles));
      const int64_t finer = outlook_.slices_in_free > 2
                                ? std::min(CeilDiv(outlook_.slices_in_free * choice.weight_bytes, free), worthwhile)
                                : 1;
      to.slices = SliceCount(choice, free, fetch, finer);
      const auto slices = static_cast<double>(to.slices);
      held = weights / slices;
      const double work = cycles + (slices - 1) * choice.slice_cycles;
      const double wait = held > credit ? (held - credit) * cycles_per_byte_ + dma_latency_ : 0;
      cycles = std::max(wait + work, fetch + (missing > 0 ? dma_latency_ : 0) + work / slices) + dma_commands_ / 4;
    }
    const double spare = std::min((cycles - fetch) / cycles_per_byte_,
                                  (cycles - choice.external_load) / port_cycles_per_byte_ - missing);
    to.cycles = from.cycles + cycles;
    to.credit_bytes =
        std::min({std::max(credit - weights, 0.0) + std::max(spare, 0.0),
                  outlook_.usable_share * std::max(static_cast<double>(free) - held, 0.0), later_weight_bytes});
    // Nothing is fetched across a step on the CPU.
    if (choice.cycles == 0) to.credit_bytes = 0;
    return to;
  }

 private:
  Outlook outlook_;
  int64_t budget_bytes_;
  double cycles_per_byte_, port_cycles_per_byte_, dma_latency_, dma_commands_;
};

}  // namespace

std::vector<int64_t> LeastSram(const Choices& choices) {
  std::vector<int64_t> least(choices.size() + 1, INT64_MAX);
  least[0] = 0;
  for (const std::vector<Choice>& ending : choices) {
    for (const Choice& choice : ending) {
      least[choice.steps.end] =
          std::min(least[choice.steps.end], std::max(least[choice.steps.begin], choice.least_sram_bytes()));
    }
  }
  return least;
}

std::optional<Path> FastestPath(const Choices& choices, const Machine& machine, int64_t budget_bytes,
                                const Outlook& outlook) {
  std::vector<double> later_weight_bytes(choices.size() + 1);
  for (size_t step = choices.size(); step-- > 0;) {
    const auto whole = std::ranges::find_if(
        choices[step], [](const Choice& choice) { return choice.stripe_rows == 0 && choice.buffered != 0; });
    later_weight_bytes[step] =
        later_weight_bytes[step + 1] + (whole == choices[step].end() ? 0 : static_cast<double>(whole->weight_bytes));
  }
  const PathSearch search(machine, budget_bytes, outlook);
  std::vector<Labels> labels(choices.size() + 1);
  labels[0].Add({}, 0);
  for (size_t end = 1; end <= choices.size(); ++end) {
    for (const Choice& choice : choices[end - 1]) {
      if (choice.least_sram_bytes() > budget_bytes) continue;
      const auto& starts = labels[choice.steps.begin].all();
      for (size_t k = 0; k < starts.size(); ++k) {
        if (!labels[end].all().empty() &&
            starts[k].cycles + choice.cycles >=
                labels[end].all().front().cycles + static_cast<double>(budget_bytes) * search.cycles_per_byte())
          break;
        Label label = search.Follow(starts[k], choice, later_weight_bytes[end]);
        label.previous = k;
        labels[end].Add(label, search.cycles_per_byte());
      }
    }
  }
  if (labels.back().all().empty()) return std::nullopt;
  const Label* label = &labels.back().all().front();
  Path path{.cycles = label->cycles};
  for (; label->choice != nullptr; label = &labels[label->choice->steps.begin].all()[label->previous])
    path.legs.push_back({*label->choice, label->slices});
  std::ranges::reverse(path.legs);
  return path;
}

}  // namespace carina
