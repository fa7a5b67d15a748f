#include "core/schedule/scheduler.h"

#include <algorithm>
#include <cmath>

#include "core/base/error.h"
#include "core/base/math.h"
#include "core/schedule/realise.h"

namespace carina {
namespace {

constexpr int kFrontPoints = 16;
constexpr int kKneeSteps = 4;
constexpr int kAllocationAttempts = 8;
constexpr Outlook kOutlooks[] = {{1, 2}, {0.7, 5}};
// The share of the cycles that SRAM must buy: when nobody has named a budget, and when it is there to be used.
constexpr double kWorthSram = 0.01, kWorthBudget = 0.001;

}  // namespace

Scheduler::Scheduler(const npu::Program& program, const Target& target, const ScheduleOptions& options,
                     Executor& executor, std::stop_token stop)
    : options_(options),
      executor_(executor),
      stop_(std::move(stop)),
      machine_(target),
      usage_(program, target),
      tiler_(usage_, machine_) {
  options_.may_buffer &= target.mode != MemoryMode::kSramOnly;
  // A fast scratch serves nothing else, so there is nothing to gain by leaving it empty.
  options_.least_sram &= target.mode != MemoryMode::kDedicatedSram;
  List();
  if (target.mode == MemoryMode::kDedicatedSram && options.budget_bytes) SpillUntilItFits(*options.budget_bytes);
  TraceFront();
}

void Scheduler::List() {
  if (stop_.stop_requested()) throw Cancelled();
  choices_ = ListChoices(usage_, tiler_, machine_, options_.may_buffer, options_.may_stripe, executor_);
  least_bytes_ = LeastSram(choices_).back();
  int64_t maps = 0, weights = 0;
  for (const std::vector<Choice>& ending : choices_) {
    for (const Choice& choice : ending) {
      maps = std::max(maps, choice.stripe_rows == 0 ? choice.map_bytes : 0);
      weights += choice.stripe_rows == 0 ? choice.weight_bytes : 0;
    }
  }
  whole_bytes_ = maps;
  ample_bytes_ = RoundUp(maps + weights * 9 / 8, 16);
}

void Scheduler::SpillUntilItFits(int64_t budget_bytes) {
  const auto buffer_count = static_cast<uint32_t>(usage_.program().buffers.size());
  // Leave the allocator some slack, and the weights some room.
  const int64_t room = budget_bytes * 31 / 32;
  while (least_bytes_ > room) {
    // Follow the choices that fit as far as they go. There, spill the largest buffer, and start afresh.
    std::vector<npu::BufferId> spilled;
    std::vector<bool> reached(choices_.size() + 1);
    reached[0] = true;
    for (int64_t step = 0, furthest = 0; step < usage_.steps(); ++step) {
      for (const Choice& choice : choices_[step])
        reached[step + 1] = reached[step + 1] || (reached[choice.steps.begin] && choice.least_sram_bytes() <= room);
      if (reached[step + 1]) furthest = step + 1;
      constexpr int64_t kBeyondAnyCascade = 32;
      if (furthest == usage_.steps() || (step + 1 < usage_.steps() && step < furthest + kBeyondAnyCascade)) continue;
      npu::BufferId largest{};
      int64_t largest_bytes = 0;
      for (uint32_t id = 0; id < buffer_count; ++id) {
        const BufferUse& use = usage_[npu::BufferId{id}];
        if (use.live.Overlaps({furthest, furthest + 1}) && use.sram_bytes() > largest_bytes)
          std::tie(largest, largest_bytes) = std::pair(npu::BufferId{id}, use.sram_bytes());
      }
      spilled.push_back(largest);
      step = furthest++;
      reached[furthest] = true;
    }
    usage_.Spill(spilled);
    List();
  }
}

double Scheduler::CyclesWithin(int64_t budget_bytes) const {
  if (stop_.stop_requested()) throw Cancelled();
  return FastestPath(choices_, machine_, budget_bytes).value().cycles;
}

void Scheduler::TraceFront() {
  // Evenly spaced ratios, by repeated square roots.
  static_assert(kFrontPoints == 16);
  const auto low = static_cast<double>(std::max<int64_t>(least_bytes_, 16));
  const double ratio =
      std::sqrt(std::sqrt(std::sqrt(std::sqrt(std::max(static_cast<double>(ample_bytes_) / low, 1.0)))));
  std::vector<FrontPoint> points = {{least_bytes_, 0}};
  double bytes = low;
  for (int k = 0; k < kFrontPoints; ++k) {
    bytes *= ratio;
    if (const int64_t rounded = RoundUp(static_cast<int64_t>(bytes), 16); rounded > points.back().sram_bytes)
      points.push_back({rounded, 0});
  }
  executor_.ForEach(points.size(),
                    [&](size_t k) { points[k].cycles = std::llround(CyclesWithin(points[k].sram_bytes)); });
  for (const FrontPoint& point : points) {
    if (front_.empty() || point.cycles < front_.back().cycles) front_.push_back(point);
  }
}

int64_t Scheduler::Knee(int64_t most_bytes, double tolerance) const {
  const double enough =
      (1 + tolerance) *
      (most_bytes >= front_.back().sram_bytes ? static_cast<double>(front_.back().cycles) : CyclesWithin(most_bytes));
  int64_t low = least_bytes_, high = most_bytes;
  for (const FrontPoint& point : front_) {
    if (point.sram_bytes >= high) break;
    (static_cast<double>(point.cycles) <= enough ? high : low) = point.sram_bytes;
  }
  for (int k = 0; k < kKneeSteps && high - low > 16; ++k) {
    const int64_t middle = RoundDown((low + high) / 2, 16);
    (CyclesWithin(middle) <= enough ? high : low) = middle;
  }
  return high;
}

int64_t Scheduler::Frugal(int64_t most_bytes) const {
  std::vector<int64_t> sizes = {whole_bytes_};
  for (const int64_t percent : {100, 102, 105, 110, 116, 124, 135, 150, 175})
    sizes.push_back(RoundUp(least_bytes_ * percent / 100, 16));
  std::erase_if(sizes, [&](int64_t bytes) { return bytes > std::min(most_bytes, whole_bytes_); });
  std::ranges::sort(sizes);
  sizes.erase(std::unique(sizes.begin(), sizes.end()), sizes.end());
  std::vector<double> prices(sizes.size());
  executor_.ForEach(sizes.size(), [&](size_t k) {
    const auto bytes = static_cast<double>(sizes[k]);
    // Each 1% of SRAM that is saved may cost up to 4% of the cycles.
    prices[k] = bytes * std::sqrt(std::sqrt(CyclesWithin(sizes[k])));
  });
  return sizes.empty() ? least_bytes_ : sizes[std::ranges::min_element(prices) - prices.begin()];
}

std::optional<Schedule> Scheduler::Within(int64_t wanted_bytes, int64_t limit_bytes, const Outlook& outlook) const {
  for (int64_t attempt = 0, planned = wanted_bytes; attempt < kAllocationAttempts; ++attempt) {
    const Path path = FastestPath(choices_, machine_, planned, outlook).value();
    Schedule schedule = Realise(path, usage_, tiler_, wanted_bytes, options_.tensor_alignment);
    schedule.loads_constants = options_.may_buffer;
    if (schedule.sram_limit <= limit_bytes) return schedule;
    if (planned == least_bytes_) break;
    // The allocator left gaps. Plan for less than this path needed, by about their size.
    int64_t needed = 0;
    for (const Path::Leg& leg : path.legs) needed = std::max(needed, leg.choice.least_sram_bytes());
    planned = std::max(std::min(needed - 16, planned - (schedule.sram_limit - limit_bytes) * (attempt + 1) / 2),
                       least_bytes_);
  }
  return std::nullopt;
}

std::optional<Schedule> Scheduler::BestOf(const std::vector<int64_t>& sizes, int64_t limit_bytes, double worth,
                                          const Judge& judge) const {
  const size_t outlooks = options_.may_buffer ? std::size(kOutlooks) : 1;
  std::vector<std::optional<Schedule>> schedules(sizes.size() * outlooks);
  executor_.ForEach(schedules.size(), [&](size_t k) {
    if (stop_.stop_requested()) throw Cancelled();
    schedules[k] = Within(sizes[k / outlooks], limit_bytes, kOutlooks[k % outlooks]);
  });
  // To judge a schedule is to generate it, so that is left for those that have a rival.
  std::erase(schedules, std::nullopt);
  schedules.erase(std::unique(schedules.begin(), schedules.end()), schedules.end());
  std::vector<double> cycles(schedules.size());
  if (schedules.size() > 1) executor_.ForEach(schedules.size(), [&](size_t k) { cycles[k] = judge(*schedules[k]); });
  std::optional<size_t> best;
  for (size_t k = 0; k < schedules.size(); ++k) {
    const int64_t more_bytes = best ? schedules[k]->sram_limit - schedules[*best]->sram_limit : 0;
    const double handicap = more_bytes > 0 ? 1 + worth : more_bytes < 0 ? 1 / (1 + worth) : 1;
    if (!best || cycles[k] * handicap < cycles[*best]) best = k;
  }
  return best ? std::move(schedules[*best]) : std::nullopt;
}

Schedule Scheduler::Choose(const Judge& judge) const {
  constexpr double kAnyCycles = 1e9;
  const int64_t budget = RoundDown(options_.budget_bytes.value_or(INT64_MAX), 16);
  if (!options_.least_sram && budget >= least_bytes_) {
    // The front is an estimate, so try beyond its knee as well.
    const double worth = options_.budget_bytes ? kWorthBudget : kWorthSram;
    const int64_t most = std::min(budget, std::max(ample_bytes_, least_bytes_)), knee = Knee(most, worth);
    std::vector<int64_t> sizes = {knee, options_.budget_bytes ? most : std::min(RoundUp(knee * 4 / 3, 16), most)};
    sizes.erase(std::unique(sizes.begin(), sizes.end()), sizes.end());
    if (std::optional<Schedule> schedule = BestOf(sizes, budget, worth, judge)) return std::move(*schedule);
  }
  std::optional<Schedule> frugal =
      options_.least_sram ? BestOf({Frugal(budget)}, budget, kAnyCycles, judge) : std::nullopt;
  return frugal ? std::move(*frugal) : BestOf({least_bytes_}, INT64_MAX, kAnyCycles, judge).value();
}

std::vector<FrontPoint> Scheduler::Front() const {
  const int64_t fitting = Within(least_bytes_, INT64_MAX, kOutlooks[0]).value().sram_limit;
  std::vector<FrontPoint> front(std::ranges::upper_bound(front_, fitting, {}, &FrontPoint::sram_bytes) - 1,
                                front_.end());
  front.front().sram_bytes = fitting;
  return front;
}

Range Scheduler::Bottleneck() const {
  const Path path = FastestPath(choices_, machine_, least_bytes_).value();
  const auto leg = std::ranges::max_element(path.legs, {}, [](const Path::Leg& leg) { return leg.choice.map_bytes; });
  return leg == path.legs.end() ? Range{} : leg->choice.steps;
}

}  // namespace carina
