#include "core/driver/back.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "core/base/math.h"
#include "core/driver/names.h"
#include "core/driver/peak.h"
#include "core/emit/package/package.h"
#include "core/hardware/target/features.h"
#include "core/layers/ports/ports.h"
#include "core/layers/program/sharing.h"
#include "core/schedule/front.h"
#include "core/schedule/scheduler.h"

namespace carina {
namespace {

std::string OverBudgetMessage(const Source& source, std::span<const LoweredSubgraph> lowered, const BuiltModel& built,
                              const CompileOptions& options) {
  std::string message = fmt::format("the model needs at least {} bytes of SRAM, and the budget is {}", built.sram_bytes,
                                    options.sram_budget_bytes.value());
  const auto largest = std::ranges::max_element(
      built.subgraphs, {}, [](const BuiltSubgraph& subgraph) { return subgraph.schedule.sram_bytes(); });
  const auto index = static_cast<int>(largest - built.subgraphs.begin());
  if (const npu::Program& program = lowered[index].program; !program.steps.empty())
    message += ". " + DescribePeak(Names(source, index, program), program, largest->schedule);
  // A U55 cannot write through its external port.
  if (options.target.accelerator->product != Product::kU55) {
    message +=
        ". With a dedicated-SRAM memory mode such as Dedicated_Sram, on a system with DRAM, the arena lies "
        "outside SRAM and any budget fits";
  }
  return message;
}

void PreparePorts(npu::Program& program, const CompileOptions& options, PassRunner& runner) {
  const auto run = [&](std::string_view pass, const std::function<std::string()>& work) {
    const auto verified = [&] {
      std::string changes = work();
      Verify(program);
      return changes;
    };
    runner.Run(pass, verified, [&] { return ToString(program); });
  };
  const int alignment = FeaturesOf(*options.target.accelerator).dma_alignment;
  if (options.separate_io_regions) {
    run("separate-io", [&] {
      SeparateIoRegions(program, options.format == ArtifactFormat::kTflite, alignment);
      return std::string();
    });
  }
  if (options.target.mode == MemoryMode::kDedicatedSram)
    run("stage", [&] { return fmt::format("{} tensors may pass through SRAM", OfferStaging(program, alignment)); });
}

ScheduleOptions ScheduleOptionsOf(const CompileOptions& options, const PassRunner& runner) {
  return {.freedoms = {.cascades = runner.IsEnabled("cascade"),
                       .prefetches = runner.IsEnabled("prefetch"),
                       .fast_weights = runner.IsEnabled("fast-weights"),
                       .in_place = runner.IsEnabled("in-place")},
          .tensor_alignment = options.tensor_alignment,
          .max_blockdep = options.max_block_dependency,
          .dedicated_bytes = options.sram_budget_bytes};
}

Front FrontOf(const std::deque<Scheduler>& schedulers, const CompileOptions& options) {
  std::vector<std::vector<Offer>> offers;
  for (const Scheduler& scheduler : schedulers) {
    offers.emplace_back();
    for (const Scheduler::Candidate& candidate : scheduler.candidates())
      offers.back().push_back({candidate.budget_bytes, candidate.price.cycles});
  }
  return {offers, options.target.mode == MemoryMode::kDedicatedSram, options.tensor_alignment};
}

size_t Pick(const Front& front, const CompileOptions& options) {
  // A dedicated SRAM serves nothing else, so there is nothing to gain by leaving it empty.
  if (options.optimise == Optimise::kSize && options.target.mode != MemoryMode::kDedicatedSram)
    return front.Frugal(options.sram_budget_bytes);
  return options.sram_budget_bytes ? front.Fastest(*options.sram_budget_bytes) : front.Balanced();
}

void AddSubgraph(const npu::Program& program, Schedule schedule, const CompileOptions& options, BuiltModel& built) {
  Verify(schedule, program);
  BuiltSubgraph& subgraph = built.subgraphs.emplace_back(std::move(schedule));
  subgraph.arena_offset = RoundUp(built.arena_bytes, options.tensor_alignment);
  built.arena_bytes = subgraph.arena_offset + subgraph.schedule.arena_bytes;
  built.sram_bytes = subgraph.schedule.sram == Region::kFast ? std::max(built.sram_bytes, subgraph.schedule.fast_bytes)
                                                             : built.arena_bytes;
  subgraph.layers_before = {0};
  for (int64_t step = 0; step < std::ssize(program.steps); ++step)
    subgraph.layers_before.push_back(subgraph.layers_before.back() +
                                     (IsDropped(program, subgraph.schedule.storage, step) ? 0 : 1));
}

}  // namespace

BuiltModel Build(const Source& source, std::span<LoweredSubgraph> lowered, const CompileOptions& options,
                 Executor& executor, PassRunner& runner) {
  for (LoweredSubgraph& subgraph : lowered) PreparePorts(subgraph.program, options, runner);

  BuiltModel built;
  ConstantEncoder encoder(*options.target.accelerator, executor);
  ConstantPool pool;
  const auto schedule = [&] {
    std::deque<Scheduler> schedulers;
    for (LoweredSubgraph& subgraph : lowered) {
      ShareEqualWeights(subgraph.program);
      schedulers.emplace_back(subgraph.program, options.target, ScheduleOptionsOf(options, runner), encoder, executor,
                              runner.stop());
    }
    const Front front = FrontOf(schedulers, options);
    for (const Offer& point : front.points()) built.front.push_back({point.sram_bytes, point.cycles});
    const std::vector<size_t> picks = front.OffersOf(Pick(front, options));
    for (size_t k = 0; k < picks.size(); ++k)
      AddSubgraph(lowered[k].program, schedulers[k].ScheduleOf(picks[k], pool), options, built);
    return fmt::format("{} bytes of SRAM, from a front of {} schedules", built.sram_bytes, built.front.size());
  };
  runner.Run("schedule", schedule, [&] {
    std::string text;
    for (const BuiltSubgraph& subgraph : built.subgraphs) text += ToString(subgraph.schedule);
    return text;
  });
  if (built.sram_bytes > options.sram_budget_bytes.value_or(INT64_MAX)) {
    const std::string message = OverBudgetMessage(source, lowered, built, options);
    if (!options.budget_is_advisory) throw OverBudget("{}", message);
    runner.Diagnose(Severity::kWarning, message);
  }

  runner.Run("emit", [&] {
    const Machine machine(options.target, options.max_block_dependency);
    size_t words = 0;
    for (BuiltSubgraph& subgraph : built.subgraphs) {
      subgraph.streams = EmitStreams(subgraph.schedule, machine);
      for (const Stream& stream : subgraph.streams) words += stream.words.size();
    }
    built.constants = pool.Contents();
    return fmt::format("{} words of commands, {} bytes of constants", words, built.constants.size());
  });
  return built;
}

}  // namespace carina
