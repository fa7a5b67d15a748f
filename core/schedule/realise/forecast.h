#pragma once

#include <deque>
#include <span>
#include <vector>

#include "core/schedule/realise/free_sram.h"
#include "core/schedule/realise/needs.h"

namespace carina {

// A rough forecast of when a run's commands start and when the DMA engine is idle, made while its loads are placed.
// Needs must be booked in the order of their use. Cycles count from the start of the run.
class Forecast {
 public:
  Forecast(const std::vector<Command>& commands, const Machine& machine, Region sram);

  // How bad it is for a need to lie in bytes that are free from a command on: the first cycle in which the engine has
  // time to fill them, and much more for each cycle by which the need would then be late.
  double Delay(const Need& need, int64_t free_from);

  // Books the load of a need into its stretches of SRAM and returns true; unless the engine has fallen so far behind
  // that the kernel had better read the weights itself, on a channel of its own.
  bool Book(const Need& need, std::span<const FreeSram::Stretch> stretches);

  // Nothing is filled before this command any more.
  void ForgetBefore(int64_t command);

 private:
  struct Interval {
    double begin, end;
  };
  using IdleTimes = std::deque<Interval>;  // In order. The last never ends.

  double& StartOf(int64_t command);
  // Takes so many idle cycles from a time on, and returns when the last of them ends.
  static double Spend(IdleTimes& idle, double from, double cycles);
  bool BookOwnRead(const Need& need, double arrival);

  const std::vector<Command>& commands_;
  const Machine& machine_;
  Region sram_;
  std::vector<double> starts_ = {0};  // By command, as far as it has been asked.
  IdleTimes idle_;
};

}  // namespace carina
