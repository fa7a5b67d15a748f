#include "core/schedule/result/schedule.h"

#include <fmt/format.h>

#include <cmath>

#include "core/hardware/command/footprint.h"
#include "core/hardware/isa/fields.h"

namespace carina {
namespace {

std::string ToString(const Span& span) {
  constexpr std::string_view kNames[] = {"constants", "arena", "fast", "inputs", "outputs", "tables"};
  return fmt::format("{}[{}:{}]", kNames[static_cast<int>(span.region)], span.bytes.begin, span.bytes.end);
}

std::string ToString(const Kernel& kernel) {
  const auto& [rows, columns, channels] = kernel.box;
  const Tiling& tiling = kernel.tiling;
  std::string text =
      fmt::format("{} rows {}:{} channels {}:{} block {}x{}x{}", npu::NameOf(kernel.function()), rows.begin, rows.end,
                  channels.begin, channels.end, tiling.block.height, tiling.block.width, tiling.block.depth);
  if (tiling.part_kernel_first) text += " part-kernel-first";
  if (tiling.fast_weights) text += " fast";
  if (tiling.sparse) text += " sparse";
  for (const FeatureMap& input : kernel.inputs) text += " from " + ToString(BoundsOf(input)[0]);
  for (const Span& stream : kernel.weights) text += " weights " + ToString(stream);
  return text + " to " + ToString(BoundsOf(kernel.output)[0]);
}

std::string ToString(const Dma& dma) {
  return fmt::format("dma {} to {}", ToString(dma.source), ToString(dma.destination));
}

}  // namespace

bool IsUnstaged(const npu::Program& program, const std::vector<Storage>& storage, npu::BufferId id) {
  return program[id].staged_port && storage[Index(id)].region != Region::kFast;
}

bool IsDropped(const npu::Program& program, const std::vector<Storage>& storage, int64_t step) {
  const npu::Layer* layer = program.layer(step);
  if (layer == nullptr || layer->function() != npu::Function::kTransfer) return false;
  const npu::BufferId from = layer->ifm().buffer, to = layer->output.buffer;
  return (program[to].staged_port == from && IsUnstaged(program, storage, to)) ||
         (program[from].staged_port == to && IsUnstaged(program, storage, from));
}

Price PriceOf(const Schedule& schedule, const Machine& machine) {
  Price price{0, schedule.sram_bytes(), schedule.arena_bytes, schedule.constant_bytes};
  for (const Run& run : schedule.runs) {
    const Stream stream = Assemble(run.commands, machine);
    price.cycles += std::llround(stream.cycles);
    price.flash_bytes += 4 * std::ssize(stream.words);
    price.fits_driver &= std::ssize(stream.words) <= isa::kMaxStreamWords;
  }
  return price;
}

std::string ToString(const Schedule& schedule) {
  std::string text;
  for (size_t id = 0; id < schedule.storage.size(); ++id) {
    const Storage& storage = schedule.storage[id];
    if (storage.live.empty()) continue;
    text += fmt::format("b{}: region {} at {} {}{} steps {}..{}\n", id, static_cast<int>(storage.region),
                        storage.offset, storage.bricks ? "NHCWB16" : "NHWC",
                        storage.ring_rows > 0 ? fmt::format(" ring of {}", storage.ring_rows) : "", storage.live.begin,
                        storage.live.end - 1);
  }
  for (const Run& run : schedule.runs) {
    text += fmt::format("run of steps {}..{}\n", run.steps.begin, run.steps.end - 1);
    for (const Command& command : run.commands) {
      text +=
          fmt::format("  {}: {}; {:.0f} cycles\n", command.step,
                      std::visit([](const auto& work) { return ToString(work); }, command.work), command.cost.alone());
    }
  }
  return text;
}

}  // namespace carina
