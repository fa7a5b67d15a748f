#include "core/schedule/sizes.h"

#include <algorithm>
#include <cmath>

#include "core/base/math.h"

namespace carina {
namespace {

// Dedicated sizes double from the first of these to the second, and then also take the half steps, such as 384 KiB.
constexpr int64_t kLeastDedicatedBytes = 16 * 1024, kHalfStepsFromBytes = 64 * 1024;

// The sizes among which the estimates look for `Size`, as percentages of the least.
constexpr int64_t kFrugalPercents[] = {100, 102, 105, 110, 116, 124, 135, 150, 175};
// The gains are taken to end where the estimate is within this share of its best. So many halvings find the place
// roughly, and so many find a cliff to a few bytes.
constexpr double kEndOfGains = 0.005;
constexpr int kRoughHalvings = 5, kExactHalvings = 12;

// Each trial takes about a tenth of a compilation's time. They are made two at a time, for two cores.
constexpr size_t kMaxTrials = 12, kTrialsAtOnce = 2;
// A budget between two trials may lose this share of the cycles against the larger. Far from the fewest cycles that
// would take too many trials, so it may also lose a part of what the larger loses itself.
constexpr double kToleratedLoss = 0.005, kToleratedPartOfExcess = 0.5;
// Sizes that differ by less than this share are one to a user, unless the cycles fall off a cliff between them.
constexpr double kLeastWidth = 0.03;
// A cliff loses at least this share of the cycles within at most this share of the size.
constexpr double kCliffLoss = 0.1, kCliffWidth = 0.12;

int64_t Between(int64_t low, int64_t high) {
  const double middle = std::sqrt(static_cast<double>(std::max<int64_t>(low, 16)) * static_cast<double>(high));
  return std::clamp(RoundUp(static_cast<int64_t>(middle), 16), low, high);
}

int64_t EstimatedFrugalSize(const PathFinder& finder, Executor& executor) {
  std::vector<int64_t> sizes;
  for (const int64_t percent : kFrugalPercents)
    sizes.push_back(std::min(RoundUp(finder.least_bytes() * percent / 100, 16), finder.whole_bytes()));
  sizes.erase(std::unique(sizes.begin(), sizes.end()), sizes.end());
  std::vector<double> scores(sizes.size());
  executor.ForEach(sizes.size(),
                   [&](size_t k) { scores[k] = SizeScore(sizes[k], std::llround(finder.Fastest(sizes[k]).cycles)); });
  return sizes[std::ranges::min_element(scores) - scores.begin()];
}

// The least of some sizes at which the estimate is within `cycles`, if the largest is.
int64_t LeastSizeWithin(const PathFinder& finder, Range sizes, double cycles, int halvings) {
  for (int k = 0; k < halvings && sizes.size() > 16; ++k) {
    const int64_t middle = Between(sizes.begin, sizes.end);
    (finder.Fastest(middle).cycles <= cycles ? sizes.end : sizes.begin) = middle;
  }
  return sizes.end;
}

int64_t EstimatedEndOfGains(const PathFinder& finder) {
  const double enough = (1 + kEndOfGains) * finder.Fastest(finder.ample_bytes()).cycles;
  return LeastSizeWithin(finder, {finder.least_bytes(), finder.ample_bytes()}, enough, kRoughHalvings);
}

// The cycles that a budget gets from the trials. It must not be below all of them.
double CyclesWithin(const std::vector<Trial>& trials, int64_t budget_bytes) {
  int64_t cycles = INT64_MAX;
  for (const Trial& trial : trials) {
    if (trial.result.sram_bytes <= budget_bytes) cycles = std::min(cycles, trial.result.cycles);
  }
  return static_cast<double>(std::max<int64_t>(cycles, 1));
}

// The budgets between two neighbouring trials.
struct Gap {
  Range sizes;
  double urgency = 0;
  bool is_cliff = false;
};

// Those in which a budget loses more than is tolerated, the worst first. The trials are in order of size.
std::vector<Gap> LossyGaps(const std::vector<Trial>& trials) {
  const double fewest = CyclesWithin(trials, INT64_MAX);
  std::vector<Gap> gaps;
  for (size_t k = 1; k < trials.size(); ++k) {
    const Trial &lower = trials[k - 1], &upper = trials[k];
    const Range sizes{std::max(lower.size_bytes, lower.result.sram_bytes),
                      std::min(upper.size_bytes, upper.result.sram_bytes)};
    if (sizes.size() <= 32) continue;
    const double width = static_cast<double>(sizes.size()) / static_cast<double>(sizes.end);
    const double fast = CyclesWithin(trials, upper.result.sram_bytes);
    const double loss = CyclesWithin(trials, sizes.begin) / fast - 1;
    const double tolerated = kToleratedLoss + kToleratedPartOfExcess * (fast / fewest - 1);
    const bool is_cliff = loss > kCliffLoss && width < kCliffWidth;
    if (loss > tolerated && (width > kLeastWidth || is_cliff))
      gaps.push_back({sizes, loss / tolerated * width, is_cliff});
  }
  std::ranges::stable_sort(gaps, std::greater<>(), &Gap::urgency);
  return gaps;
}

// The middle of the gap, or the foot of its cliff if the estimates show one.
int64_t SizeToTry(const PathFinder& finder, const Gap& gap) {
  if (!gap.is_cliff) return Between(gap.sizes.begin, gap.sizes.end);
  const double halfway = (finder.Fastest(gap.sizes.begin).cycles + finder.Fastest(gap.sizes.end).cycles) / 2;
  return LeastSizeWithin(finder, gap.sizes, halfway, kExactHalvings);
}

}  // namespace

std::vector<int64_t> DedicatedSizes(int64_t ample_bytes, std::optional<int64_t> dedicated_bytes) {
  std::vector<int64_t> sizes = {0};
  for (int64_t size = kLeastDedicatedBytes;
       sizes.back() < std::min(ample_bytes, dedicated_bytes.value_or(INT64_MAX));) {
    sizes.push_back(std::min(size, ample_bytes));
    if (size < kHalfStepsFromBytes) {
      size *= 2;
    } else {
      size = IsPow2(size) ? size / 2 * 3 : size / 3 * 4;
    }
  }
  return sizes;
}

std::vector<int64_t> FirstSharedSizes(const PathFinder& finder, Executor& executor) {
  std::vector<int64_t> sizes = {finder.least_bytes(), 0, 0, finder.ample_bytes()};
  executor.ForEach(2, [&](size_t k) {
    sizes[k + 1] = k == 0 ? EstimatedFrugalSize(finder, executor) : EstimatedEndOfGains(finder);
  });
  std::ranges::sort(sizes);
  sizes.erase(std::unique(sizes.begin(), sizes.end()), sizes.end());
  return sizes;
}

std::vector<int64_t> NextSharedSizes(const PathFinder& finder, std::vector<Trial> trials) {
  std::ranges::sort(trials, {}, &Trial::size_bytes);
  std::vector<int64_t> sizes;
  for (const Gap& gap : LossyGaps(trials)) {
    if (sizes.size() == kTrialsAtOnce || trials.size() + sizes.size() == kMaxTrials) break;
    const int64_t size = SizeToTry(finder, gap);
    if (size > gap.sizes.begin && size < gap.sizes.end) sizes.push_back(size);
  }
  return sizes;
}

}  // namespace carina
