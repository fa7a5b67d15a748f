#include <algorithm>
#include <deque>
#include <ranges>

#include "core/base/math.h"
#include "core/emit/codegen/loads.h"

namespace carina {
namespace {

// Typical lengths. The real ones are known only when the order is.
constexpr int64_t kKernelWords = 24, kDmaWords = 8;
constexpr int64_t kLeastChunkBytes = 1024;

bool Continues(const Dma& first, const Dma& second) {
  return first.source.bytes.end == second.source.bytes.begin &&
         first.destination.bytes.end == second.destination.bytes.begin;
}

struct PlacedLoad {
  int64_t before;  // The index of a command.
  Dma dma;
  Cost cost;
  int64_t step;
};

// Plays the commands on a timeline, and slips loads in where the command processor would be waiting anyway.
class Interleaver {
 public:
  Interleaver(const std::vector<Command>& commands, std::vector<Prefetch> table_loads, std::vector<Prefetch> sram_loads,
              const Machine& machine)
      : commands_(commands),
        machine_(machine),
        timeline_(machine),
        tables_(table_loads.begin(), table_loads.end()),
        weights_(sram_loads.begin(), sram_loads.end()),
        needed_dmas_(commands.size() + 1) {
    for (const Command& command : commands) {
      work_before_.push_back(work_before_.back() + command.cost.body + command.cost.fill / 2);
      kernels_before_.push_back(kernels_before_.back() + (std::holds_alternative<Kernel>(command.work) ? 1 : 0));
    }
  }

  std::vector<PlacedLoad> Run() {
    for (now_ = 0; now_ < std::ssize(commands_); ++now_) {
      while (IssueLoad()) {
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
  void AwaitLoads(Timeline& timeline) const {
    timeline.Await({Wait::Queue::kDma,
                    static_cast<int>(std::min<int64_t>(dmas_ - needed_dmas_[now_], machine_.accelerator.dma_queue))},
                   0);
  }

  // The latest time at which the next command can be issued without delay.
  double Deadline() const {
    Timeline future = timeline_;
    AwaitLoads(future);
    return std::max(timeline_.Foresee(Wait::Queue::kKernel).end - kKernelWords * machine_.CyclesPerWord(),
                    future.now());
  }

  // The next use of the DMA engine that a long load would hold up.
  int64_t NextOtherUse() {
    while (next_transfer_ < std::ssize(commands_) &&
           (next_transfer_ < now_ || std::holds_alternative<Kernel>(commands_[next_transfer_].work)))
      ++next_transfer_;
    return tables_.empty() ? next_transfer_ : std::min(next_transfer_, tables_.front().use.begin);
  }

  // Issues the most urgent load whose place is free, if the next command needs it or is not held up by it.
  bool IssueLoad() {
    const auto urgency = [&](const std::deque<Prefetch>& loads) {
      return loads.empty() || loads.front().release > now_ ? INT64_MAX : loads.front().use.begin;
    };
    std::deque<Prefetch>& loads = urgency(tables_) <= urgency(weights_) ? tables_ : weights_;
    if (urgency(loads) == INT64_MAX) return false;
    const Prefetch load = loads.front();

    Timeline trial = timeline_;
    trial.Await({Wait::Queue::kKernel, static_cast<int>(std::min<int64_t>(
                                           kernels_before_[now_] - kernels_before_[load.release], kKernelQueue))},
                0);
    trial.Await({Wait::Queue::kDma, machine_.accelerator.dma_queue - 1}, 0);
    const double deadline = Deadline(), start = std::max(trial.now(), trial.Foresee(Wait::Queue::kDma).end);
    // When even the commands cannot keep up, their words must be paid for at some time: best while the engine is idle.
    const bool in_time = trial.now() + kDmaWords * machine_.CyclesPerWord() <= deadline;
    const bool is_free =
        now_ > 0 && trial.now() == timeline_.now() && (load.use.begin <= now_ + 2 || start == trial.now());
    if (load.use.begin > now_ && !in_time && !is_free) return false;

    // The bytes that can arrive before a command is due.
    const auto bytes_before = [&](int64_t command) {
      if (command == std::ssize(commands_)) return INT64_MAX;
      const double cycles =
          deadline + work_before_[command] - work_before_[now_] - start - machine_.ports[kExternalPort].read_latency;
      return RoundDown(static_cast<int64_t>(cycles / machine_.DmaCyclesPerByte()), 16);
    };
    const int64_t other = &loads == &weights_ ? NextOtherUse() : std::ssize(commands_);
    const int64_t most = other < load.use.begin ? std::max(bytes_before(other), kLeastChunkBytes) : INT64_MAX;
    const Dma dma = TakeFront(loads, most, std::min({most, bytes_before(load.use.begin), bytes_before(other)}));

    const Cost cost = CostOf(dma, machine_);
    trial.Issue(Wait::Queue::kDma, cost, kDmaWords);
    timeline_ = trial;
    result_.push_back({now_, dma, cost, commands_[load.use.begin].step});
    return true;
  }

  // Takes at most `most` bytes of the first load, and those after it that continue it and are needed with it or fit in
  // `spare` bytes.
  Dma TakeFront(std::deque<Prefetch>& loads, int64_t most, int64_t spare) {
    const Prefetch first = loads.front();
    Dma dma = first.dma;
    ++dmas_;
    if (dma.source.bytes.size() - kLeastChunkBytes > most) {
      loads.front().dma.source.bytes.begin = dma.source.bytes.end = dma.source.bytes.begin + most;
      loads.front().dma.destination.bytes.begin = dma.destination.bytes.end = dma.destination.bytes.begin + most;
      return dma;
    }
    // A few more bytes cost less than the commands and the latency of a DMA of their own.
    const auto cheap = static_cast<int64_t>(kDmaWords * machine_.CyclesPerWord() / machine_.DmaCyclesPerByte());
    while (true) {
      needed_dmas_[loads.front().use.begin] = dmas_;
      loads.pop_front();
      if (loads.empty()) return dma;
      const Prefetch& next = loads.front();
      const int64_t size = next.dma.source.bytes.size(), total = dma.source.bytes.size() + size;
      const bool fits =
          total <= spare || size <= cheap || (next.use.begin == first.use.begin && total - kLeastChunkBytes <= most);
      if (!Continues(dma, next.dma) || next.release > std::max(first.release, now_ - kKernelQueue) || !fits) return dma;
      dma.source.bytes.end += size;
      dma.destination.bytes.end += size;
    }
  }

  const std::vector<Command>& commands_;
  const Machine& machine_;
  Timeline timeline_;
  std::deque<Prefetch> tables_, weights_;
  std::vector<double> work_before_ = {0};
  std::vector<int64_t> kernels_before_ = {0};
  std::vector<int64_t> needed_dmas_;  // For each command, how many DMAs must have finished.
  std::vector<PlacedLoad> result_;
  int64_t now_ = 0, dmas_ = 0, next_transfer_ = 0;
};

}  // namespace

void Interleave(std::vector<Command>& commands, std::vector<Prefetch> table_loads, std::vector<Prefetch> sram_loads,
                const Machine& machine) {
  const std::vector<PlacedLoad> loads =
      Interleaver(commands, std::move(table_loads), std::move(sram_loads), machine).Run();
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
