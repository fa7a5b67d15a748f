#include "core/emit/codegen/generate.h"

#include <algorithm>
#include <map>

#include "core/base/error.h"
#include "core/emit/codegen/unroll.h"
#include "core/hardware/isa/fields.h"

namespace carina {
namespace {

// A layer's plan suits its usual stripe and the place where its weights were meant to be. Other kernels search again.
void TileAndPrice(std::vector<Command>& commands, const Tiler& tiler, const Machine& machine) {
  std::map<std::array<int64_t, 4>, Tiling> known;
  for (Command& command : commands) {
    if (auto* kernel = std::get_if<Kernel>(&command.work)) {
      const std::array<int64_t, 4> key = {command.step, kernel->box[0].size(), kernel->box[2].size(),
                                          kernel->scales.empty() ? 0 : static_cast<int64_t>(kernel->scales[0].region)};
      const auto [found, is_new] = known.try_emplace(key);
      if (is_new) found->second = tiler.Reblock(*kernel);
      kernel->tiling = found->second;
    }
    command.cost = std::visit([&](const auto& work) { return CostOf(work, machine); }, command.work);
  }
}

Run GenerateRun(const npu::Program& program, const Schedule& schedule, const PlacedConstants& constants,
                std::span<const Group> groups, std::span<const size_t> residents, const Tiler& tiler,
                const Machine& machine) {
  Run run{.steps = {groups.front().steps.begin, groups.back().steps.end}};
  std::vector<Command> commands = Unroll(program, schedule, constants, groups, machine.accelerator);
  std::vector<Prefetch> table_loads = LoadTables(commands, constants, machine.accelerator);
  std::vector<Prefetch> sram_loads = LoadIntoSram(commands, program, schedule, residents, machine);
  for (const Prefetch& load : sram_loads) {
    const int64_t first = commands[load.release].step, user = commands[load.use.end - 1].step;
    run.weight_buffers.push_back({load.dma.destination.bytes, {std::min(first, user), user + 1}});
  }
  TileAndPrice(commands, tiler, machine);
  Interleave(commands, std::move(table_loads), std::move(sram_loads), machine);
  run.commands = std::move(commands);
  run.stream = Assemble(run.commands, machine);
  if (std::ssize(run.stream.words) > isa::kMaxStreamWords) {
    throw InputError("the model needs {} bytes of commands in a row, and the driver takes at most 16 MiB",
                     4 * run.stream.words.size());
  }
  return run;
}

}  // namespace

std::vector<Run> GenerateRuns(const npu::Program& program, const Schedule& schedule, const PlacedConstants& constants,
                              const Tiler& tiler, const Machine& machine) {
  const auto on_cpu = [](const Group& group) { return group.stripes.empty(); };
  const auto life_of = [&](size_t id) { return schedule.storage[id].live; };
  std::vector<size_t> unborn, residents;
  for (size_t id = 0; id < schedule.storage.size(); ++id) {
    if (schedule.storage[id].region == schedule.sram && !life_of(id).empty()) unborn.push_back(id);
  }
  std::ranges::sort(unborn, std::greater<>(), life_of);
  std::vector<Run> runs;
  for (auto end = schedule.groups.begin();;) {
    const auto begin = std::find_if_not(end, schedule.groups.end(), on_cpu);
    if (begin == schedule.groups.end()) return runs;
    end = std::find_if(begin, schedule.groups.end(), on_cpu);
    for (; !unborn.empty() && life_of(unborn.back()).begin < std::prev(end)->steps.end; unborn.pop_back())
      residents.push_back(unborn.back());
    std::erase_if(residents, [&](size_t id) { return life_of(id).end <= begin->steps.begin; });
    runs.push_back(GenerateRun(program, schedule, constants, {begin, end}, residents, tiler, machine));
  }
}

}  // namespace carina
