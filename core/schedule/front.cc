#include "core/schedule/front.h"

#include <algorithm>
#include <cmath>

#include "core/base/math.h"

namespace carina {
namespace {

// More SRAM must save this share of the cycles to make a point of its own.
constexpr double kLeastGain = 0.001;
// Saving SRAM below this is worth no cycles to a user who has asked for neither `Size` nor a budget.
constexpr int64_t kFreeSramBytes = 64 * 1024;

// Square roots are exact to the last bit on every machine, which other powers are not.
double FourthRoot(double value) { return std::sqrt(std::sqrt(value)); }

template <typename Score>
size_t LeastBy(std::span<const Offer> points, Score score) {
  const auto best =
      std::ranges::min_element(points, {}, [&](const Offer& point) { return score(point.sram_bytes, point.cycles); });
  return best - points.begin();
}

}  // namespace

double SizeScore(int64_t sram_bytes, int64_t cycles) {
  return static_cast<double>(sram_bytes) * FourthRoot(static_cast<double>(cycles));
}

double PerformanceScore(int64_t sram_bytes, int64_t cycles) {
  return static_cast<double>(cycles) *
         FourthRoot(FourthRoot(static_cast<double>(std::max(sram_bytes, kFreeSramBytes))));
}

Front::Front(std::span<const std::vector<Offer>> subgraphs, bool shares_sram, int64_t alignment) : points_(1) {
  for (const std::vector<Offer>& offers : subgraphs) {
    std::vector<std::pair<Offer, Step>> sums;
    for (size_t previous = 0; previous < points_.size(); ++previous) {
      const Offer& before = points_[previous];
      for (size_t k = 0; k < offers.size(); ++k) {
        const int64_t sram_bytes = shares_sram ? std::max(before.sram_bytes, offers[k].sram_bytes)
                                               : RoundUp(before.sram_bytes, alignment) + offers[k].sram_bytes;
        sums.push_back({{sram_bytes, before.cycles + offers[k].cycles}, {previous, k}});
      }
    }
    std::ranges::stable_sort(sums, {},
                             [](const auto& sum) { return std::pair(sum.first.sram_bytes, sum.first.cycles); });
    points_.clear();
    std::vector<Step>& steps = steps_.emplace_back();
    for (const auto& [point, step] : sums) {
      const bool gains = points_.empty() || static_cast<double>(point.cycles) <
                                                (1 - kLeastGain) * static_cast<double>(points_.back().cycles);
      if (!gains) continue;
      points_.push_back(point);
      steps.push_back(step);
    }
  }
}

std::vector<size_t> Front::OffersOf(size_t point) const {
  std::vector<size_t> offers(steps_.size());
  for (size_t subgraph = steps_.size(); subgraph-- > 0;) {
    offers[subgraph] = steps_[subgraph][point].offer;
    point = steps_[subgraph][point].previous;
  }
  return offers;
}

size_t Front::Fastest(int64_t budget_bytes) const {
  return std::max<size_t>(std::ranges::upper_bound(points_, budget_bytes, {}, &Offer::sram_bytes) - points_.begin(),
                          1) -
         1;
}

size_t Front::Frugal(std::optional<int64_t> budget_bytes) const {
  return LeastBy(std::span(points_).first(Fastest(budget_bytes.value_or(INT64_MAX)) + 1), SizeScore);
}

size_t Front::Balanced() const { return LeastBy(points_, PerformanceScore); }

}  // namespace carina
