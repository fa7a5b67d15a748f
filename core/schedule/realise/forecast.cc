#include "core/schedule/realise/forecast.h"

#include <algorithm>
#include <cmath>

namespace carina {
namespace {

// A late load stalls the NPU for certain, where one that is merely not early may cost nothing.
constexpr double kLatenessWeight = 8;

}  // namespace

Forecast::Forecast(const std::vector<Command>& commands, const Machine& machine, Region sram)
    : commands_(commands), machine_(machine), sram_(sram), idle_{{0, HUGE_VAL}} {}

double Forecast::Delay(const Need& need, int64_t free_from) {
  const double free = StartOf(free_from) + machine_.ports[kExternalPort].read_latency;
  const double begin = std::max(free, std::ranges::upper_bound(idle_, free, {}, &Interval::end)->begin);
  const double arrival = begin + static_cast<double>(need.bytes()) * machine_.DmaCyclesPerByte();
  return begin + kLatenessWeight * std::max(arrival - StartOf(need.users.front()), 0.0);
}

bool Forecast::Book(const Need& need, std::span<const FreeSram::Stretch> stretches) {
  IdleTimes idle = idle_;
  double arrival = 0;
  for (const FreeSram::Stretch& stretch : stretches) {
    const double from = StartOf(stretch.free_from) + machine_.ports[kExternalPort].read_latency;
    arrival =
        std::max(arrival, Spend(idle, from, static_cast<double>(stretch.bytes.size()) * machine_.DmaCyclesPerByte()));
  }
  double& start = StartOf(need.users.front());
  if (arrival > start && need.users.size() == 1 && BookOwnRead(need, arrival)) return false;
  idle_ = std::move(idle);
  start = std::max(start, arrival);
  return true;
}

void Forecast::ForgetBefore(int64_t command) {
  while (idle_.front().end <= StartOf(command)) idle_.pop_front();
}

double& Forecast::StartOf(int64_t command) {
  while (std::ssize(starts_) <= command) {
    const Cost cost =
        std::visit([&](const auto& work) { return CostOf(work, machine_); }, commands_[starts_.size() - 1].work);
    starts_.push_back(starts_.back() + cost.body + cost.fill);
  }
  return starts_[command];
}

double Forecast::Spend(IdleTimes& idle, double from, double cycles) {
  auto interval = std::ranges::upper_bound(idle, from, {}, &Interval::end);
  if (interval->begin < from) {
    const Interval before{interval->begin, from};
    interval->begin = from;
    interval = idle.insert(interval, before) + 1;
  }
  while (interval->end - interval->begin <= cycles) {
    cycles -= interval->end - interval->begin;
    interval = idle.erase(interval);
  }
  return interval->begin += cycles;
}

// Books that the kernel reads from region 0, if it and the engine are then both done sooner.
bool Forecast::BookOwnRead(const Need& need, double arrival) {
  Kernel kernel = std::get<Kernel>(commands_[need.users.front()].work);
  const Cost own_read = CostOf(kernel, machine_);
  Redirect(kernel, need.sources, sram_, 0);
  const double done_with_load = arrival + CostOf(kernel, machine_).alone();

  // Where the two channels together want more than the port has, the engine loses the excess.
  const double engine_share = machine_.ports[kExternalPort].cycles_per_byte / machine_.DmaCyclesPerByte();
  const double excess = std::max(own_read.load[kExternalPort] / own_read.body + engine_share - 1, 0.0);
  const double engine_delay = excess * own_read.body / engine_share;
  const double start = StartOf(need.users.front());
  if (start + own_read.alone() >= done_with_load || idle_.back().begin + engine_delay > arrival) return false;
  Spend(idle_, start, engine_delay);
  return true;
}

}  // namespace carina
