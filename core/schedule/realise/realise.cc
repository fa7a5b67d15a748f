#include "core/schedule/realise/realise.h"

#include <algorithm>

#include "core/schedule/realise/loads.h"
#include "core/schedule/realise/unroll.h"

namespace carina {
namespace {

template <typename Spans>
void AddStreams(const Constant* constant, ConstantPool& pool, Spans& spans) {
  if (constant == nullptr) return;
  int64_t at = pool.Add(*constant).bytes.begin;
  for (const int64_t size : constant->stream_bytes) {
    spans.push_back({Region::kConstants, {at, at + size}});
    at += size;
  }
}

// Constants stand in the order of their use, and the tables all together, so that one DMA can load several.
void PoolConstants(const Workshop& workshop, const Placement& placement, ConstantPool& pool, Schedule& schedule) {
  const npu::Program& program = workshop.usage.program();
  schedule.constants.resize(program.steps.size());
  for (int64_t step = 0; step < std::ssize(program.steps); ++step) {
    if (program.layer(step) == nullptr) continue;
    for (const npu::Stage& stage : program.layer(step)->stages) {
      const Constant* table = workshop.encoder.Table(stage);
      schedule.constants[step].tables.push_back(table != nullptr ? pool.Add(*table) : Span{});
    }
  }
  for (int64_t step = 0; step < std::ssize(program.steps); ++step) {
    const npu::Layer* layer = program.layer(step);
    if (layer == nullptr) continue;
    layer->ForEachRead([&](const npu::Stage&, const npu::Input& input) {
      if (const std::optional<Tensor>& map = program[input.map.buffer].constant)
        schedule.storage[Index(input.map.buffer)].offset = pool.Add(workshop.encoder.Map(*map)).bytes.begin;
    });
    auto& slices = schedule.constants[step].slices;
    if (!HasScaleRecords(*layer)) {
      slices.push_back({{0, layer->shape.depth}});
      continue;
    }
    const LayerPlan& plan = placement.plans[step];
    for (const EncodedSlice& encoded : workshop.encoder.Slices(*layer, plan.request.depth, plan.tiling)) {
      SliceConstants& slice = slices.emplace_back(encoded.channels);
      AddStreams(encoded.scales, pool, slice.scales);
      AddStreams(encoded.weights, pool, slice.weights);
    }
  }
}

// What a kernel turned out to be.
Tiler::Request RequestOf(const Kernel& kernel, int64_t step, const Machine& machine) {
  const auto is_far = [&](Region region) { return machine.PortOf(region) == kExternalPort; };
  Tiler::Request request{step, kernel.box[0].size(), kernel.box[2].size()};
  request.weights_in_sram = !kernel.scales.empty() && !is_far(kernel.scales[0].region);
  ForEachRegion(kernel, [&](MapSet map, Region region) { request.far_maps |= is_far(region) ? map : 0; });
  return request;
}

// A layer's plan suits its usual kernel. One that is shorter, thinner or reads from elsewhere gets a block of its own.
void TileAndPrice(std::vector<Command>& commands, const Workshop& workshop, const Placement& placement) {
  for (Command& command : commands) {
    if (auto* kernel = std::get_if<Kernel>(&command.work)) {
      const LayerPlan& plan = placement.plans[command.step];
      const Tiler::Request request = RequestOf(*kernel, command.step, workshop.machine);
      if (request != plan.request) kernel->tiling = workshop.tiler.Reblock(request, plan.tiling).tiling;
    }
    command.cost = std::visit([&](const auto& work) { return CostOf(work, workshop.machine); }, command.work);
  }
}

Run RealiseRun(const Workshop& workshop, const Placement& placement, const Schedule& schedule,
               const RunContext& context) {
  const Accelerator& accelerator = workshop.machine.accelerator;
  Run run{.steps = {context.groups.front().steps.begin, context.groups.back().steps.end},
          .commands = Unroll(workshop.usage.program(), schedule, placement.plans, context.groups, accelerator)};
  const std::vector<Prefetch> table_loads = LoadTables(run.commands, schedule.constants, accelerator);
  const std::vector<Prefetch> sram_loads = LoadIntoSram(run.commands, workshop, placement, context);
  for (const Prefetch& load : sram_loads) {
    const int64_t first = run.commands[load.release].step, last = run.commands[load.use.end - 1].step;
    run.rooms.push_back({load.dma.destination.bytes, {std::min(first, last), last + 1}});
  }
  TileAndPrice(run.commands, workshop, placement);
  Interleave(run.commands, table_loads, sram_loads, workshop.machine);
  return run;
}

void AddRuns(const Workshop& workshop, const Placement& placement, Schedule& schedule) {
  // A sweep through the maps, so that each run sees only its own.
  const std::vector<Rectangle> all_maps = MapsInSram(workshop.usage, placement);
  auto unborn = all_maps.begin();
  std::vector<Rectangle> maps;
  std::vector<const ResidentRoom*> residents;
  for (const ResidentRoom& room : placement.residents) residents.push_back(&room);
  const auto first_step_of = [](const ResidentRoom* room) { return room->steps.front(); };
  std::ranges::sort(residents, {}, first_step_of);

  const auto is_on_cpu = [&](const Group& group) {
    return workshop.usage.program().layer(group.steps.begin) == nullptr;
  };
  const auto last = placement.groups.end();
  for (auto begin = std::find_if_not(placement.groups.begin(), last, is_on_cpu); begin != last;) {
    const auto end = std::find_if(begin, last, is_on_cpu);
    const Range steps{begin->steps.begin, std::prev(end)->steps.end};
    while (unborn != all_maps.end() && unborn->time.begin < steps.end) maps.push_back(*unborn++);
    std::erase_if(maps, [&](const Rectangle& map) { return map.time.end <= steps.begin; });
    const std::span own_residents(std::ranges::lower_bound(residents, steps.begin, {}, first_step_of),
                                  std::ranges::lower_bound(residents, steps.end, {}, first_step_of));
    schedule.runs.push_back(RealiseRun(workshop, placement, schedule, {{begin, end}, maps, own_residents}));
    begin = std::find_if_not(end, last, is_on_cpu);
  }
}

}  // namespace

Schedule Realise(const Workshop& workshop, const Placement& placement, ConstantPool& pool) {
  Schedule schedule{.storage = placement.storage,
                    .groups = placement.groups,
                    .sram = workshop.usage.sram(),
                    .arena_bytes = placement.arena_bytes,
                    .fast_bytes = placement.fast_bytes};
  const int64_t pooled_before = pool.size_bytes();
  PoolConstants(workshop, placement, pool, schedule);
  schedule.constant_bytes = pool.size_bytes() - pooled_before;
  AddRuns(workshop, placement, schedule);
  int64_t& sram_bytes = schedule.sram == Region::kFast ? schedule.fast_bytes : schedule.arena_bytes;
  for (const Run& run : schedule.runs) {
    for (const Run::Room& room : run.rooms) sram_bytes = std::max(sram_bytes, room.bytes.end);
  }
  return schedule;
}

}  // namespace carina
