#pragma once

#include <optional>
#include <stop_token>
#include <vector>

#include "core/schedule/realise/placement.h"

namespace carina {

struct ScheduleOptions {
  Freedoms freedoms;
  int64_t tensor_alignment = 16;
  std::optional<int> max_blockdep;
  // With dedicated SRAM, its size. Schedules that need more are then not made. The others are the same as without it.
  std::optional<int64_t> dedicated_bytes;
};

// Makes schedules of one program for many sizes of SRAM, and prices each. Which schedules those are depends on the
// program and the target alone: not on a budget, the clock or the executor. A budget only picks among them.
class Scheduler {
 public:
  // The program and the encoder must outlive the scheduler and its schedules.
  Scheduler(const npu::Program& program, const Target& target, const ScheduleOptions& options, ConstantEncoder& encoder,
            Executor& executor, const std::stop_token& stop);
  Scheduler(const Scheduler&) = delete;

  struct Candidate {
    Price price;
    int64_t budget_bytes = 0;  // The least budget that can have it: its SRAM, or rarely a little more.
    int64_t size_bytes = 0;    // That it was made for.
    Placement placement;
  };
  // Never empty. With dedicated SRAM, one takes none.
  const std::vector<Candidate>& candidates() const { return candidates_; }

  // Makes a candidate's schedule again, since keeping them all would take much memory. In an empty pool it has exactly
  // the candidate's price. In a used one it takes the same SRAM.
  Schedule ScheduleOf(size_t candidate, ConstantPool& pool) const;

  const Machine& machine() const { return machine_; }

 private:
  Candidate CandidateFor(const PathFinder& finder, int64_t size_bytes) const;

  Machine machine_;
  Usage usage_;
  Tiler tiler_;
  Workshop workshop_;
  std::vector<Candidate> candidates_;
};

}  // namespace carina
