#include "core/driver/back.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/base/math.h"
#include "core/driver/names.h"
#include "core/schedule/scheduler.h"

namespace carina {
namespace {

std::string OverBudgetMessage(const Names& names, const npu::Program& program, const Schedule& schedule, Range steps,
                              int64_t taken_bytes, int64_t budget) {
  std::vector<std::pair<int64_t, std::string>> live;
  for (uint32_t id = 0; id < schedule.storage.size(); ++id) {
    const Storage& storage = schedule.storage[id];
    if (storage.region == schedule.sram && storage.live.Overlaps(steps))
      live.emplace_back(StoredBytes(program.buffers[id], storage), names.OfBuffer(npu::BufferId{id}));
  }
  std::ranges::stable_sort(live, std::greater<>(), &decltype(live)::value_type::first);
  std::vector<std::string> largest;
  for (size_t k = 0; k < std::min<size_t>(live.size(), 3); ++k)
    largest.push_back(fmt::format("'{}' ({} bytes)", live[k].second, live[k].first));
  const OperatorNote layer = names.OfStep(steps.begin);
  return fmt::format(
      "the model needs at least {} bytes of SRAM, and the budget is {}. The peak is at op {} {} '{}', where {} {} "
      "live. With a dedicated-SRAM "
      "memory mode such as Dedicated_Sram, on a system with DRAM, the arena lies outside SRAM and any budget fits",
      schedule.sram_limit + taken_bytes, budget, layer.index, layer.type, layer.name, fmt::join(largest, ", "),
      largest.size() == 1 ? "is" : "are");
}

// Each run's inputs go into one region and its outputs into another, packed from 0.
void SeparateIoRegions(const npu::Program& program, Schedule& schedule) {
  std::array<int64_t, 2> ends{};
  std::vector<int64_t> writing_run(program.buffers.size(), -1);
  int64_t run = 0;
  for (int64_t step = 0; step < std::ssize(program.steps); ++step) {
    if (program.layer(step) == nullptr) {
      ++run;
      continue;
    }
    for (const npu::BufferId id : npu::ReadsOf(program.steps[step])) {
      const int64_t writer = writing_run[static_cast<size_t>(id)];
      if (program[id].tensor >= 0 && program[id].role != npu::Buffer::Role::kVariable && writer >= 0 && writer != run) {
        throw InputError(
            "separate I/O regions cannot hold a tensor that one NPU run gives to the CPU and a later run reads");
      }
    }
    writing_run[static_cast<size_t>(program.layer(step)->output.buffer)] = run;
  }
  for (size_t id = 0; id < program.buffers.size(); ++id) {
    const npu::Buffer& buffer = program.buffers[id];
    if (buffer.tensor < 0 || buffer.role == npu::Buffer::Role::kVariable) continue;
    const bool is_output = writing_run[id] >= 0;
    Storage& storage = schedule.storage[id];
    storage.region = is_output ? Region::kOutputs : Region::kInputs;
    storage.offset = std::exchange(ends[is_output ? 1 : 0], ends[is_output ? 1 : 0] + StoredBytes(buffer, storage));
  }
}

std::string ScheduleSummary(const Schedule& schedule) {
  const auto cascades =
      std::ranges::count_if(schedule.groups, [](const Group& group) { return group.stripes.size() > 1; });
  return fmt::format("{} groups, {} of them in stripes; {} bytes of feature maps in SRAM", schedule.groups.size(),
                     cascades, schedule.sram == Region::kFast ? schedule.fast_bytes : schedule.arena_bytes);
}

NpuRun NpuRunOf(const npu::Program& program, const Run& run) {
  NpuRun result{run.stream.words};
  const auto add = [](std::vector<int>& tensors, int tensor) {
    if (tensor >= 0 && std::ranges::count(tensors, tensor) == 0) tensors.push_back(tensor);
  };
  for (int64_t step = run.steps.begin; step < run.steps.end; ++step) {
    for (const npu::BufferId id : npu::ReadsOf(program.steps[step])) {
      if (std::ranges::count(result.outputs, program[id].tensor) == 0) add(result.inputs, program[id].tensor);
    }
    const npu::Buffer& written = program[program.layer(step)->output.buffer];
    add(written.role == npu::Buffer::Role::kVariable ? result.inputs : result.outputs, written.tensor);
  }
  return result;
}

}  // namespace

BuiltSubgraph Backend::Build(const npu::Program& program, int subgraph, int64_t taken_bytes) const {
  const bool is_dedicated = options.target.mode == MemoryMode::kDedicatedSram;
  ScheduleOptions wanted{.least_sram = options.optimise == Optimise::kSize,
                         .tensor_alignment = options.tensor_alignment,
                         .may_stripe = runner.IsEnabled("cascade"),
                         .may_buffer = runner.IsEnabled("prefetch")};
  if (options.sram_budget_bytes) wanted.budget_bytes = std::max<int64_t>(*options.sram_budget_bytes - taken_bytes, 0);
  // The entry subgraph comes last, and gets what the others leave.
  wanted.least_sram |= subgraph > 0 && options.sram_budget_bytes && !is_dedicated;

  BuiltSubgraph built;
  std::optional<Scheduler> scheduler;
  const auto schedule = [&] {
    scheduler.emplace(program, options.target, wanted, executor, runner.stop());
    built.schedule = scheduler->Choose([&](const Schedule& candidate) {
      const PlacedConstants constants = EstimateConstants(program, candidate, *options.target.accelerator);
      double cycles = 0;
      for (const Run& run : GenerateRuns(program, candidate, constants, scheduler->tiler(), scheduler->machine()))
        cycles += run.stream.cycles;
      return cycles;
    });
    built.front = scheduler->Front();
    Verify(built.schedule, program);
    return ScheduleSummary(built.schedule);
  };
  runner.Run("schedule", schedule, [&] { return ToString(built.schedule); });
  if (subgraph == 0 && options.sram_budget_bytes &&
      built.schedule.sram_limit + taken_bytes > *options.sram_budget_bytes) {
    const std::string message = OverBudgetMessage(Names(source, subgraph, program), program, built.schedule,
                                                  scheduler->Bottleneck(), taken_bytes, *options.sram_budget_bytes);
    if (!options.budget_is_advisory) throw OverBudget("{}", message);
    runner.Diagnose(Severity::kWarning, message);
  }
  if (options.separate_io_regions) SeparateIoRegions(program, built.schedule);

  runner.Run("encode", [&] {
    built.constants = PlaceConstants(program, built.schedule, *options.target.accelerator, pool, executor);
    return fmt::format("{} bytes of constants", pool.size_bytes());
  });
  runner.Run("generate", [&] {
    built.runs = GenerateRuns(program, built.schedule, built.constants, scheduler->tiler(), scheduler->machine());
    size_t commands = 0, words = 0;
    for (const Run& run : built.runs) commands += run.commands.size(), words += run.stream.words.size();
    return fmt::format("{} commands in {} words", commands, words);
  });

  built.arena_bytes = built.schedule.arena_bytes;
  built.fast_bytes = built.schedule.fast_bytes;
  int64_t& sram_bytes = is_dedicated ? built.fast_bytes : built.arena_bytes;
  for (const Run& run : built.runs) {
    for (const Run::WeightBuffer& buffer : run.weight_buffers) sram_bytes = std::max(sram_bytes, buffer.bytes.end);
  }
  return built;
}

CompiledSubgraph Package(const LoweredSubgraph& lowered, const BuiltSubgraph& built, int64_t arena_offset) {
  const npu::Program& program = lowered.program;
  CompiledSubgraph compiled{.folded_tensors = program.folded_tensors,
                            .nchw_tensors = lowered.nchw_tensors,
                            .scratch_offset = arena_offset,
                            .scratch_bytes = built.arena_bytes,
                            .fast_scratch_bytes = built.fast_bytes};
  for (size_t id = 0; id < program.buffers.size(); ++id) {
    const Storage& storage = built.schedule.storage[id];
    if (program.buffers[id].tensor < 0 || storage.live.empty()) continue;
    compiled.arena_offsets[program.buffers[id].tensor] =
        storage.offset + (storage.region == Region::kArena ? arena_offset : 0);
  }
  auto run = built.runs.begin();
  for (int64_t step = 0; step < std::ssize(program.steps);) {
    if (const auto* call = std::get_if<npu::HostCall>(&program.steps[step])) {
      compiled.steps.emplace_back(KeptOperator{call->source_operator});
      ++step;
    } else {
      compiled.steps.emplace_back(NpuRunOf(program, *run));
      step = (run++)->steps.end;
    }
  }
  return compiled;
}

}  // namespace carina
