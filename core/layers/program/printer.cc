#include <fmt/format.h>

#include "core/layers/program/program.h"

namespace carina::npu {
namespace {

std::string HwcText(const Hwc& shape) { return fmt::format("{}x{}x{}", shape.height, shape.width, shape.depth); }

std::string BufferText(BufferId id) { return fmt::format("b{}", static_cast<uint32_t>(id)); }

std::string MapText(const Map& map) {
  return fmt::format("{}+{} {} {} by {},{}", BufferText(map.buffer), map.offset, NameOf(map.type), HwcText(map.shape),
                     map.stride_y, map.stride_x);
}

std::string InputText(const Input& input) {
  if (input.source == Input::Source::kMemory) return MapText(input.map);
  return input.source == Input::Source::kScalar ? std::to_string(input.scalar) : "chained";
}

std::string LayerText(const Layer& layer) {
  std::vector<std::string> stages;
  for (const Stage& stage : layer.stages) {
    std::vector<std::string> inputs;
    for (const Input& input : stage.inputs) inputs.push_back(InputText(input));
    stages.push_back(
        fmt::format("{}({}){}", NameOf(stage.function), fmt::join(inputs, "; "), stage.requant.table ? " table" : ""));
  }
  std::string text = fmt::format("{} = {}", MapText(layer.output), fmt::join(stages, " | "));
  if (const Window& window = layer.window; window != Window{}) {
    text +=
        fmt::format(" kernel {}x{} stride {}x{}", window.y.kernel, window.x.kernel, window.y.stride, window.x.stride);
  }
  if (layer.order != kSameOrder) text += fmt::format(" order {}", fmt::join(layer.order, ""));
  if (layer.reversed_axis) text += fmt::format(" reversed {}", *layer.reversed_axis);
  return text + fmt::format("  ; op {}", fmt::join(layer.origin, ","));
}

std::string CallText(const HostCall& call) {
  std::vector<std::string> reads, writes;
  for (const BufferId id : call.reads) reads.push_back(BufferText(id));
  for (const BufferId id : call.writes) writes.push_back(BufferText(id));
  return fmt::format("{} = host({})  ; op {}", fmt::join(writes, ", "), fmt::join(reads, ", "), call.source_operator);
}

}  // namespace

std::string ToString(const Program& program) {
  constexpr std::string_view kRoles[] = {"internal", "constant", "input", "output", "host", "variable"};
  std::string text;
  for (size_t id = 0; id < program.buffers.size(); ++id) {
    const Buffer& buffer = program.buffers[id];
    text += fmt::format("b{}: {} {} {}\n", id, kRoles[static_cast<int>(buffer.role)], NameOf(buffer.type),
                        HwcText(buffer.shape));
  }
  for (int64_t step = 0; step < std::ssize(program.steps); ++step) {
    const Layer* layer = program.layer(step);
    text += fmt::format("{}: {}\n", step,
                        layer != nullptr ? LayerText(*layer) : CallText(std::get<HostCall>(program.steps[step])));
  }
  return text;
}

}  // namespace carina::npu
