#include "core/schedule/staging.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "core/schedule/tiler.h"

namespace carina {
namespace {

constexpr double kTransferWords = 12;

// Calls visit(map, position) for the output, at 0, and the inputs in memory.
template <typename Visit>
void ForEachMap(npu::Layer& layer, Visit visit) {
  int position = 0;
  visit(layer.output, position++);
  for (npu::Stage& stage : layer.stages) {
    for (npu::Input& input : stage.inputs) {
      if (input.source == npu::Input::Source::kMemory) visit(input.map, position++);
    }
  }
}

// One run's use of a buffer in slow memory.
struct RunUse {
  std::vector<int64_t> steps;
  bool is_written = false, may_stage = true;
  double gain = 0;
};

npu::Layer TransferBetween(npu::BufferId from, npu::BufferId to, const npu::Buffer& buffer, Origin origin) {
  npu::Map map{from, DataType::kInt8,    {buffer.shape.height, 1, buffer.row_bytes()},
               0,    buffer.row_bytes(), buffer.row_bytes()};
  npu::Layer layer{.stages = {{npu::Function::kTransfer, {{map}}, {}, DataType::kInt8}},
                   .shape = map.shape,
                   .output = map,
                   .origin = std::move(origin)};
  layer.output.buffer = to;
  return layer;
}

// By the first step of the run, and the buffer.
std::map<std::pair<int64_t, npu::BufferId>, RunUse> FindVisits(npu::Program& program, const Target& target) {
  const Machine machine(target);
  const Usage usage(program, target);
  const Tiler tiler(usage, machine);
  std::map<std::pair<int64_t, npu::BufferId>, RunUse> visits;
  for (int64_t step = 0, run = 0; step < usage.steps(); ++step) {
    auto* layer = std::get_if<npu::Layer>(&program.steps[step]);
    if (layer == nullptr) {
      run = step + 1;
      continue;
    }
    const auto cycles = [&](uint32_t in_sram) {
      const Tiled tiled = tiler.Best({step, layer->shape.height, layer->shape.depth, true, in_sram});
      return tiled.body + tiled.latency;
    };
    ForEachMap(*layer, [&](const npu::Map& map, int position) {
      const npu::Buffer& buffer = program[map.buffer];
      if (buffer.tensor < 0 || buffer.role == npu::Buffer::Role::kVariable) return;
      RunUse& visit = visits[{run, map.buffer}];
      visit.steps.push_back(step);
      visit.is_written |= position == 0;
      // The copy goes back whole, so this run must be the only one that writes it.
      const Range written = usage[map.buffer].written;
      const auto is_on_npu = [&](int64_t other) { return program.layer(other) != nullptr; };
      visit.may_stage &=
          position > 0 || (written.begin >= run && std::ranges::all_of(std::views::iota(step, written.end), is_on_npu));
      visit.gain += cycles(0) - cycles(1U << position);
    });
  }
  for (auto& [key, visit] : visits) {
    const Span near{Region::kFast, {0, program[key.second].size_bytes()}}, far{Region::kArena, near.bytes};
    visit.gain -= CostOf(visit.is_written ? Dma{near, far} : Dma{far, near}, machine).alone() +
                  kTransferWords * machine.CyclesPerWord();
  }
  return visits;
}

}  // namespace

int StageThroughSram(npu::Program& program, const Target& target, std::optional<int64_t> budget_bytes) {
  std::map<int64_t, std::vector<npu::Step>> inserted;  // Before a step.
  int count = 0;
  for (const auto& [key, visit] : FindVisits(program, target)) {
    const npu::BufferId far = key.second, near{static_cast<uint32_t>(program.buffers.size())};
    const npu::Buffer buffer = program[far];
    // A copy that crowds the SRAM would cost more elsewhere, unless a cascade can keep just a few of its rows.
    const bool fits = visit.steps.size() == 1 ? buffer.row_bytes() <= budget_bytes.value_or(INT64_MAX) / 32
                                              : buffer.size_bytes() <= budget_bytes.value_or(INT64_MAX) / 3;
    if (visit.gain <= 0 || !visit.may_stage || !fits) continue;
    program.buffers.push_back({npu::Buffer::Role::kInternal, buffer.type, buffer.shape});
    int64_t last_write = 0;
    for (const int64_t step : visit.steps) {
      ForEachMap(std::get<npu::Layer>(program.steps[step]), [&](npu::Map& map, int position) {
        if (map.buffer != far) return;
        map.buffer = near;
        if (position == 0) last_write = step;
      });
    }
    if (visit.is_written) {
      inserted[last_write + 1].emplace(inserted[last_write + 1].begin(),
                                       TransferBetween(near, far, buffer, program.layer(last_write)->origin));
    } else {
      inserted[visit.steps.front()].emplace_back(
          TransferBetween(far, near, buffer, program.layer(visit.steps.front())->origin));
    }
    ++count;
  }
  std::vector<npu::Step> steps;
  for (int64_t step = 0; step <= std::ssize(program.steps); ++step) {
    if (const auto found = inserted.find(step); found != inserted.end())
      std::ranges::move(found->second, std::back_inserter(steps));
    if (step < std::ssize(program.steps)) steps.push_back(std::move(program.steps[step]));
  }
  program.steps = std::move(steps);
  return count;
}

}  // namespace carina
