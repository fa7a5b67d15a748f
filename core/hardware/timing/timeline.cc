#include "core/hardware/timing/timeline.h"

#include <algorithm>
#include <limits>

namespace carina {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();
constexpr Wait::Queue kQueues[] = {Wait::Queue::kKernel, Wait::Queue::kDma};

}  // namespace

Timeline::Timeline(const Machine& machine) : machine_(&machine), fetched_(machine.ports[kExternalPort].read_latency) {}

void Timeline::Issue(Wait::Queue queue, const Cost& cost, int64_t words, int blockdep) {
  Fetch(words);
  Retire(queue, (queue == Wait::Queue::kKernel ? kKernelQueue : machine_->accelerator.dma_queue) - 1);
  Engine& to = engine(queue);
  Task& task = to[++to.issued];
  task = {cost.body,       cost.fill, cost.drain,     cost.tail, cost.output, cost.block_period,
          cost.job_period, cost.load, cost.uses_macs, blockdep,  now_};
  task.load[kExternalPort] +=
      4 * static_cast<double>(uncharged_words_) * machine_->ports[kExternalPort].cycles_per_byte;
  uncharged_words_ = 0;
  task.left = task.body = std::max(task.body, task.load[kExternalPort]);
  if (to.head() == &task) PlanHead(queue);
}

void Timeline::Await(const Wait& wait, int64_t words) {
  Fetch(words);
  Retire(wait.queue, wait.remaining);
}

void Timeline::Stop(int64_t words) {
  Fetch(words);
  for (const Wait::Queue queue : kQueues) Retire(queue, 0);
}

Timeline::Outlook Timeline::Foresee(Wait::Queue queue) const {
  Timeline future = *this;
  future.log_ = nullptr;
  Engine& watched = future.engine(queue);
  while (watched.head() != nullptr) future.Advance(kNever);
  return {watched[watched.issued].end, watched[watched.issued].done};
}

void Timeline::Fetch(int64_t words) {
  const double per_word = machine_->CyclesPerWord();
  fetched_ =
      std::max(fetched_, now_ - machine_->windows.commands / 4 * per_word) + static_cast<double>(words) * per_word;
  uncharged_words_ += words;
  SleepUntil(std::max(now_ + static_cast<double>(words), fetched_));
}

void Timeline::Retire(Wait::Queue queue, int remaining) {
  Engine& from = engine(queue);
  while (from.issued - from.retired > remaining) {
    ++from.retired;
    while (from.ended < from.retired) Advance(kNever);
    SleepUntil(from[from.retired].done);
  }
}

void Timeline::SleepUntil(double time) {
  while (now_ < time) Advance(time);
}

void Timeline::Advance(double limit) {
  std::array<Task*, 2> running{};
  double next = limit;
  for (size_t k = 0; k < 2; ++k) {
    Task* head = engines_[k].head();
    if (head != nullptr && head->begin <= now_) running[k] = head;
    if (head != nullptr && head->begin > now_) next = std::min(next, head->begin);
  }
  // Two tasks that overload a port get half of it each, or all that the other leaves.
  std::array<double, 2> speed{1, 1};
  for (size_t port = 0; running[0] != nullptr && running[1] != nullptr && port < 2; ++port) {
    const std::array<double, 2> wants{speed[0] * running[0]->load[port] / running[0]->body,
                                      speed[1] * running[1]->load[port] / running[1]->body};
    for (size_t k = 0; wants[0] + wants[1] > 1 && k < 2; ++k) {
      speed[k] *= std::min(1.0, std::max(0.5, 1 - wants[1 - k]) / wants[k]);
    }
  }
  std::array<double, 2> ends{kNever, kNever};
  for (size_t k = 0; k < 2; ++k) {
    if (running[k] != nullptr) ends[k] = now_ + running[k]->left / speed[k];
  }
  next = std::min({next, ends[0], ends[1]});
  const double elapsed = next - now_;
  now_ = next;
  for (size_t k = 0; k < 2; ++k) {
    if (running[k] == nullptr) continue;
    running[k]->left -= elapsed * speed[k];
    if (ends[k] <= next) End(kQueues[k]);
  }
}

void Timeline::End(Wait::Queue queue) {
  Engine& owner = engine(queue);
  const double previous_output_end = owner[owner.ended].output_end;
  Task& task = owner[++owner.ended];
  task.end = now_;
  task.output_end = std::max(now_ + task.tail, previous_output_end + task.output);
  task.done = task.output_end + task.drain - task.tail;
  if (log_ != nullptr) (*log_)[static_cast<int>(queue)].push_back({task.begin, task.done});
  if (owner.head() != nullptr) PlanHead(queue);
}

void Timeline::PlanHead(Wait::Queue queue) {
  Engine& owner = engine(queue);
  const Task& previous = owner[owner.ended];
  Task& task = *owner.head();
  if (queue == Wait::Queue::kDma) {
    task.begin = std::max(previous.end, task.issued + task.fill);
    return;
  }
  const double overlap = task.blockdep * std::min(previous.block_period, task.job_period);
  task.begin = std::max(std::max(task.issued, previous.done - overlap) + task.fill,
                        task.uses_macs ? previous.end : previous.output_end);
}

}  // namespace carina
