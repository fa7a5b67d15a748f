#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <vector>

#include "core/report.h"
#include "core/schedule/path.h"

namespace carina {

struct ScheduleOptions {
  bool least_sram = false;
  std::optional<int64_t> budget_bytes;
  int64_t tensor_alignment = 16;
  bool may_stripe = true, may_buffer = true;
};

// Searches the front of cycles against SRAM for one program, and picks from it. The search is bounded by counted steps,
// so its result depends on neither the clock nor the executor.
class Scheduler {
 public:
  Scheduler(const npu::Program& program, const Target& target, const ScheduleOptions& options, Executor& executor,
            std::stop_token stop);

  // Gives the cycles of a schedule's command streams. Called on several threads.
  using Judge = std::function<double(const Schedule&)>;

  // If nothing fits the budget, the smallest schedule. Its `sram_limit` is then above the budget.
  Schedule Choose(const Judge& judge) const;

  // Its first point is a budget that really fits, gaps between buffers included.
  std::vector<FrontPoint> Front() const;
  const Machine& machine() const { return machine_; }
  const Tiler& tiler() const { return tiler_; }

  // The steps that need the most SRAM even in the smallest schedule.
  Range Bottleneck() const;

 private:
  void List();
  void SpillUntilItFits(int64_t budget_bytes);
  void TraceFront();
  double CyclesWithin(int64_t budget_bytes) const;
  // The least SRAM up to `most_bytes` that comes within `tolerance` of the cycles there.
  int64_t Knee(int64_t most_bytes, double tolerance) const;
  // The least SRAM up to `most_bytes` that is not dearly bought.
  int64_t Frugal(int64_t most_bytes) const;
  std::optional<Schedule> Within(int64_t wanted_bytes, int64_t limit_bytes, const Outlook& outlook) const;
  // Of schedules for the sizes, the fastest; one that takes more SRAM must be faster by the share `worth`.
  std::optional<Schedule> BestOf(const std::vector<int64_t>& sizes, int64_t limit_bytes, double worth,
                                 const Judge& judge) const;

  ScheduleOptions options_;
  Executor& executor_;
  std::stop_token stop_;
  Machine machine_;
  Usage usage_;
  Tiler tiler_;
  Choices choices_;
  // The SRAM of the smallest schedule, of one without stripes, and beyond which more is of no use.
  int64_t least_bytes_ = 0, whole_bytes_ = 0, ample_bytes_ = 0;
  std::vector<FrontPoint> front_;
};

}  // namespace carina
