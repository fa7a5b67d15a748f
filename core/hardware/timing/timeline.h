#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "core/hardware/timing/cost.h"

namespace carina {

// Plays a stream's commands against the clock: the command processor, the kernel engine and the DMA engine, which
// share the two memory ports. It is small, so a scheduler can copy it to try a command out.
class Timeline {
 public:
  struct Interval {
    double begin = 0, done = 0;
  };
  // For each queue, when its tasks ran, in the order of issue.
  using Log = std::array<std::vector<Interval>, 2>;

  explicit Timeline(const Machine& machine);

  // Tasks are recorded there as they end. Null, as at first, records nothing.
  void set_log(Log* log) { log_ = log; }

  // The time that the command processor has reached.
  double now() const { return now_; }

  // Each takes the words that follow the previous command, its own included.
  void Issue(Wait::Queue queue, const Cost& cost, int64_t words, int blockdep = 0);
  void Await(const Wait& wait, int64_t words = 1);
  void Stop(int64_t words = 1);

  // When the newest task of a queue will have ended its body, if nothing more is issued; and when it will be done.
  struct Outlook {
    double end, done;
  };
  Outlook Foresee(Wait::Queue queue) const;

 private:
  struct Task {
    double body = 0, fill = 0, drain = 0, tail = 0, output = 0, block_period = 0, job_period = 0;
    std::array<double, 2> load{};
    bool uses_macs = false;
    int blockdep = 0;
    double issued = 0, begin = 0, left = 0, end = 0, output_end = 0, done = 0;
  };

  // Tasks are numbered from 1. Those up to `ended` have ended their body, and those up to `retired` have left the
  // queue.
  struct Engine {
    std::array<Task, 5> ring{};
    int64_t issued = 0, ended = 0, retired = 0;

    Task& operator[](int64_t number) { return ring[number % ring.size()]; }
    Task* head() { return ended < issued ? &(*this)[ended + 1] : nullptr; }
  };

  Engine& engine(Wait::Queue queue) { return engines_[static_cast<int>(queue)]; }
  void Fetch(int64_t words);
  void Retire(Wait::Queue queue, int remaining);
  void SleepUntil(double time);
  // Advances to the next start or end of a body, but not past `limit`.
  void Advance(double limit);
  void End(Wait::Queue queue);
  void PlanHead(Wait::Queue queue);

  const Machine* machine_;
  Log* log_ = nullptr;
  std::array<Engine, 2> engines_{};
  double now_ = 0;
  double fetched_;  // When the words so far had arrived.
  int64_t uncharged_words_ = 0;
};

}  // namespace carina
