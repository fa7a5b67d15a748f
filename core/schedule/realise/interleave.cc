#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "core/base/math.h"
#include "core/schedule/realise/loads.h"

namespace carina {
namespace {

// The typical number of words that set up a kernel. The real one is known only when the order of the commands is.
constexpr int64_t kKernelWords = 24;
// A load that is needed within so many commands is issued even if its words delay a kernel.
constexpr int64_t kImminentCommands = 2;

// The least piece of a load takes this many times as long to fetch as its commands and its latency do.
constexpr double kFetchOverOverhead = 6;
// A load that would make a table or a transfer late is cut short, but to no less than this.
constexpr int64_t kLeastChunkBytes = 1024;

bool IsTable(const Prefetch& load) { return load.dma.destination.region == Region::kTables; }

bool Continues(const Dma& first, const Dma& second) {
  return first.destination.region == second.destination.region && first.source.bytes.end == second.source.bytes.begin &&
         first.destination.bytes.end == second.destination.bytes.begin;
}

// The loads that are yet to be issued. They are numbered in the order of their use, so a lower number is more urgent.
class PendingLoads {
 public:
  PendingLoads(const std::vector<Prefetch>& table_loads, const std::vector<Prefetch>& sram_loads) {
    std::ranges::merge(table_loads, sram_loads, std::back_inserter(loads_),
                       [](const Prefetch& a, const Prefetch& b) { return a.use.begin < b.use.begin; });
    for (size_t number = 0; number < loads_.size(); ++number) {
      by_release_.push_back(number);
      blocked_[IsTable(loads_[number]) ? 1 : 0].insert(number);
    }
    std::ranges::stable_sort(by_release_, std::greater<>(), [&](size_t number) { return loads_[number].release; });
  }

  Prefetch& operator[](size_t number) { return loads_[number]; }

  // Those whose place is free when the current command comes next.
  const std::set<size_t>& ready() const { return ready_; }

  // Of the others, the most urgent table or the most urgent load into SRAM, if it is used before a command.
  const Prefetch* FirstBlocked(bool is_table, int64_t command) const {
    const std::set<size_t>& blocked = blocked_[is_table ? 1 : 0];
    return !blocked.empty() && loads_[*blocked.begin()].use.begin < command ? &loads_[*blocked.begin()] : nullptr;
  }

  void AdvanceTo(int64_t command) {
    for (; !by_release_.empty() && loads_[by_release_.back()].release <= command; by_release_.pop_back()) {
      const size_t number = by_release_.back();
      ready_.insert(blocked_[IsTable(loads_[number]) ? 1 : 0].extract(number));
    }
  }
  void Remove(size_t number) { ready_.erase(number); }

 private:
  std::vector<Prefetch> loads_;
  std::vector<size_t> by_release_;  // The blocked ones, the latest first.
  std::set<size_t> ready_;
  std::array<std::set<size_t>, 2> blocked_;  // Loads into SRAM, and tables.
};

struct PlacedLoad {
  int64_t before;  // The index of a command.
  Dma dma;
  Cost cost;
  int64_t step;
};

// Plays the commands on a timeline, and slips loads in where the command processor would be waiting anyway.
class Interleaver {
 public:
  Interleaver(const std::vector<Command>& commands, PendingLoads loads, const Machine& machine)
      : commands_(commands),
        machine_(machine),
        timeline_(machine),
        loads_(std::move(loads)),
        least_piece_bytes_(LeastPieceBytes(machine)),
        needed_dmas_(commands.size() + 1) {
    for (const Command& command : commands) {
      work_before_.push_back(work_before_.back() + command.cost.body + command.cost.fill / 2);
      kernels_before_.push_back(kernels_before_.back() + (std::holds_alternative<Kernel>(command.work) ? 1 : 0));
    }
  }

  std::vector<PlacedLoad> Run() {
    for (now_ = 0; now_ < std::ssize(commands_); ++now_) {
      // A place that the newest kernel frees cannot be filled until that is done. Other loads use the time till then.
      for (const int64_t released : {now_ - 1, now_}) {
        loads_.AdvanceTo(released);
        while (!loads_.ready().empty() && TryToIssue(*loads_.ready().begin())) {
        }
      }
      const Command& command = commands_[now_];
      AwaitLoads(timeline_);
      if (std::holds_alternative<Kernel>(command.work)) {
        timeline_.Issue(Wait::Queue::kKernel, command.cost, kKernelWords, 1);
      } else {
        timeline_.Await({Wait::Queue::kKernel, 0});
        timeline_.Issue(Wait::Queue::kDma, command.cost, kDmaWords);
        needed_dmas_[now_ + 1] = ++dmas_;
      }
    }
    return std::move(result_);
  }

 private:
  // Waits for the loads that the next command reads.
  void AwaitLoads(Timeline& timeline) const {
    const int64_t newer = std::min<int64_t>(dmas_ - needed_dmas_[now_], machine_.accelerator.dma_queue);
    timeline.Await({Wait::Queue::kDma, static_cast<int>(newer)}, 0);
  }

  // The latest time at which the next command can be issued without delay.
  double Deadline() const {
    Timeline future = timeline_;
    AwaitLoads(future);
    return std::max(timeline_.Foresee(Wait::Queue::kKernel).end - kKernelWords * machine_.CyclesPerWord(),
                    future.now());
  }

  // The bytes that a DMA can move from `start` until a later command is due, if the next one is due at `deadline`.
  int64_t BytesBefore(int64_t command, double start, double deadline) const {
    const double due = deadline + work_before_[command] - work_before_[now_];
    const double cycles = due - start - machine_.ports[kExternalPort].read_latency;
    return RoundDown(static_cast<int64_t>(cycles / machine_.DmaCyclesPerByte()), 16);
  }

  // How much of a load into SRAM to move before the DMA engine should turn to something more urgent. If that is about
  // to be issued, no more than there is time for.
  int64_t MostBytes(const Prefetch& load, double start, double deadline) {
    int64_t most = INT64_MAX;
    const auto stop_at = [&](int64_t command, int64_t least_bytes) {
      most = std::min(most, std::max(BytesBefore(command, start, deadline), least_bytes));
    };
    next_transfer_ = std::max(next_transfer_, now_);
    while (next_transfer_ < std::ssize(commands_) && std::holds_alternative<Kernel>(commands_[next_transfer_].work))
      ++next_transfer_;
    if (next_transfer_ < load.use.begin) stop_at(next_transfer_, kLeastChunkBytes);
    // A table is small, so it can wait until it is due. Weights should begin as soon as their place is free.
    if (const Prefetch* table = loads_.FirstBlocked(true, load.use.begin))
      stop_at(table->use.begin, table->use.begin == now_ ? 0 : kLeastChunkBytes);
    if (const Prefetch* weights = loads_.FirstBlocked(false, load.use.begin))
      stop_at(weights->release, weights->release == now_ ? 0 : least_piece_bytes_);
    return most;
  }

  // Issues a load, or the first part of it, if the next command needs it or is not held up by it.
  bool TryToIssue(size_t number) {
    const Prefetch load = loads_[number];
    Timeline trial = timeline_;
    const int64_t kernels_since_release = kernels_before_[now_] - kernels_before_[load.release];
    trial.Await({Wait::Queue::kKernel, static_cast<int>(std::min<int64_t>(kernels_since_release, kKernelQueue))}, 0);
    trial.Await({Wait::Queue::kDma, machine_.accelerator.dma_queue - 1}, 0);
    const double deadline = Deadline(), start = std::max(trial.now(), trial.Foresee(Wait::Queue::kDma).end);
    const bool is_due = load.use.begin <= now_;
    const bool is_in_time = trial.now() + kDmaWords * machine_.CyclesPerWord() <= deadline;
    // When even the commands cannot keep up, its words must be paid for at some time: best while the engine is idle.
    const bool needs_no_wait = now_ > 0 && trial.now() == timeline_.now();
    const bool is_opportune = needs_no_wait && (load.use.begin <= now_ + kImminentCommands || start == trial.now());
    if (!is_due && !is_in_time && !is_opportune) return false;

    const int64_t most = IsTable(load) ? INT64_MAX : MostBytes(load, start, deadline);
    if (most < std::min(load.dma.source.bytes.size(), kLeastChunkBytes)) return false;
    const Dma dma = Take(number, most, std::min(most, BytesBefore(load.use.begin, start, deadline)));

    const Cost cost = CostOf(dma, machine_);
    trial.Issue(Wait::Queue::kDma, cost, kDmaWords);
    timeline_ = trial;
    result_.push_back({now_, dma, cost, commands_[load.use.begin].step});
    return true;
  }

  // Takes about `most` bytes of a load at most. If that is all of it, takes along those that continue it, while they
  // are needed with it or all arrive in time because they fit in `spare` bytes.
  Dma Take(size_t number, int64_t most, int64_t spare) {
    const Prefetch first = loads_[number];
    Dma dma = first.dma;
    ++dmas_;
    if (dma.source.bytes.size() - kLeastChunkBytes > most) {
      loads_[number].dma.source.bytes.begin = dma.source.bytes.end = dma.source.bytes.begin + most;
      loads_[number].dma.destination.bytes.begin = dma.destination.bytes.end = dma.destination.bytes.begin + most;
      return dma;
    }
    // A few more bytes cost less than the commands of a DMA of their own.
    const auto cheap = static_cast<int64_t>(kDmaWords * machine_.CyclesPerWord() / machine_.DmaCyclesPerByte());
    while (true) {
      needed_dmas_[loads_[number].use.begin] = dmas_;
      loads_.Remove(number);
      const auto following = std::ranges::find_if(
          loads_.ready(), [&](size_t other) { return loads_[other].dma.destination.region == dma.destination.region; });
      if (following == loads_.ready().end()) return dma;
      number = *following;
      const Prefetch& next = loads_[number];
      const int64_t size = next.dma.source.bytes.size(), total = dma.source.bytes.size() + size;
      const bool is_needed_with_it = next.use.begin == first.use.begin && total - kLeastChunkBytes <= most;
      const bool needs_no_other_wait = next.release <= std::max(first.release, now_ - kKernelQueue);
      if (!Continues(dma, next.dma) || !needs_no_other_wait || !(total <= spare || size <= cheap || is_needed_with_it))
        return dma;
      dma.source.bytes.end += size;
      dma.destination.bytes.end += size;
    }
  }

  const std::vector<Command>& commands_;
  const Machine& machine_;
  Timeline timeline_;
  PendingLoads loads_;
  int64_t least_piece_bytes_;
  std::vector<double> work_before_ = {0};  // By command, in cycles.
  std::vector<int64_t> kernels_before_ = {0};
  std::vector<int64_t> needed_dmas_;  // For each command, how many DMAs must have finished.
  std::vector<PlacedLoad> result_;
  int64_t now_ = 0, dmas_ = 0, next_transfer_ = 0;
};

}  // namespace

int64_t LeastPieceBytes(const Machine& machine) {
  const double overhead = kDmaWords * machine.CyclesPerWord() + machine.ports[kExternalPort].read_latency;
  return RoundUp(std::llround(kFetchOverOverhead * overhead / machine.DmaCyclesPerByte()), 16);
}

void Interleave(std::vector<Command>& commands, const std::vector<Prefetch>& table_loads,
                const std::vector<Prefetch>& sram_loads, const Machine& machine) {
  const std::vector<PlacedLoad> loads = Interleaver(commands, {table_loads, sram_loads}, machine).Run();
  // In place and from the back, since the commands are the largest thing that a compilation holds.
  int64_t unmoved = std::ssize(commands);
  commands.resize(commands.size() + loads.size());
  auto filled = commands.end();
  for (const PlacedLoad& load : std::views::reverse(loads)) {
    filled = std::move_backward(commands.begin() + load.before, commands.begin() + unmoved, filled);
    *--filled = {load.dma, load.cost, load.step, true};
    unmoved = load.before;
  }
}

}  // namespace carina
