#include <algorithm>

#include "core/hardware/command/tiling.h"
#include "core/hardware/isa/fields.h"
#include "core/hardware/target/features.h"
#include "core/hardware/timing/machine.h"
#include "core/hardware/timing/units.h"
#include "core/layers/lower/lower.h"

namespace carina {
namespace {

constexpr size_t kMaxStages = 4, kMaxMemoryInputs = 3;
// Around each stage of a chain, all the registers of a map in memory must be written again.
constexpr double kWordsPerMap = 16;

// The input of `next` that is exactly the result of `head`, if there is just one.
npu::Input* FindLink(const npu::Layer& head, npu::Layer& next) {
  std::vector<npu::Input>& inputs = next.stages.front().inputs;
  const auto link = std::ranges::find_if(inputs, [&](const npu::Input& input) {
    return input.source == npu::Input::Source::kMemory && input.map == head.output;
  });
  return link == inputs.end() || head.shape != next.shape ? nullptr : &*link;
}

bool CanChain(const npu::Layer& head, const npu::Layer& next, const Accelerator& accelerator) {
  if (!npu::IsElementwise(next.function()) || npu::IsResize(head.function()) || npu::IsDma(head.function()) ||
      head.function() == npu::Function::kArgMax || head.order != npu::kSameOrder || head.reversed_axis ||
      head.stages.size() == kMaxStages || SizeOf(head.output.type) > 4) {
    return false;
  }
  // Each table is aligned to its size, so allow for the largest in every place.
  int64_t tables = 0, largest = 0;
  for (const npu::Layer* layer : {&head, &next}) {
    for (const npu::Stage& stage : layer->stages) {
      tables += stage.requant.table ? 1 : 0;
      largest = std::max(largest, TableBytes(stage, accelerator));
    }
  }
  return tables * largest <= isa::kTableMemoryBytes &&
         npu::ReadsOf(head).size() + npu::ReadsOf(next).size() - 1 <= kMaxMemoryInputs;
}

bool ChainPays(const npu::Layer& head, const npu::Layer& next, const Machine& machine) {
  const Accelerator& accelerator = machine.accelerator;
  const Kernel follower{
      .layer = &next, .box = npu::WholeOf(next.shape), .tiling = {.micro_block = accelerator.micro_blocks.front()}};
  const PortModel& sram = machine.ports[kSramPort];
  // Behind the MAC array the follower's work is hidden. Otherwise the gain is a write, a read and their latencies.
  const double traffic = 2 * static_cast<double>(next.shape.volume() * SizeOf(head.output.type)) * sram.cycles_per_byte;
  const double gain = (npu::UsesMacs(head.function()) ? OutputCycles(follower, accelerator) : traffic / 2) +
                      machine.start_cycles + sram.read_latency + sram.write_latency;
  const auto maps = static_cast<double>(npu::ReadsOf(next).size() - 1 +
                                        (head.stages.size() == 1 ? npu::ReadsOf(head).size() + 1 : 0));
  return gain > maps * kWordsPerMap * machine.CyclesPerWord();
}

}  // namespace

int FormChains(npu::Program& program, const Target& target) {
  if (!FeaturesOf(*target.accelerator).chains) return 0;
  const Machine machine(target);
  std::vector<int> accesses(program.buffers.size());
  for (const npu::Step& step : program.steps) {
    for (const auto& ids : {npu::ReadsOf(step), npu::WritesOf(step)}) {
      for (const npu::BufferId id : ids) ++accesses[static_cast<size_t>(id)];
    }
  }
  std::vector<npu::Step> steps;
  for (npu::Step& step : program.steps) {
    auto *head = steps.empty() ? nullptr : std::get_if<npu::Layer>(&steps.back()),
         *next = std::get_if<npu::Layer>(&step);
    npu::Input* link = head != nullptr && next != nullptr ? FindLink(*head, *next) : nullptr;
    if (link == nullptr || program[link->map.buffer].role != npu::Buffer::Role::kInternal ||
        accesses[static_cast<size_t>(link->map.buffer)] != 2 || !CanChain(*head, *next, *target.accelerator) ||
        !ChainPays(*head, *next, machine)) {
      steps.push_back(std::move(step));
      continue;
    }
    link->source = npu::Input::Source::kPreviousStage;
    head->stages.push_back(std::move(next->stages.front()));
    head->output = next->output;
    for (const int source : next->origin) {
      if (std::ranges::count(head->origin, source) == 0) head->origin.push_back(source);
    }
  }
  const auto joined = static_cast<int>(program.steps.size() - steps.size());
  program.steps = std::move(steps);
  return joined;
}

}  // namespace carina
