#include "tests/schedule/scheduler/programs.h"

#include <algorithm>

#include "core/base/math.h"
#include "core/config/config.h"
#include "core/layers/ports/ports.h"

namespace carina::test {
namespace {

using Role = npu::Buffer::Role;

npu::Program WithStaging(npu::Program program, const Target& target) {
  if (target.mode == MemoryMode::kDedicatedSram) OfferStaging(program, 1);
  Verify(program);
  return program;
}

}  // namespace

npu::BufferId ProgramBuilder::Input(Hwc shape) {
  const npu::BufferId id = AddBuffer(shape);
  Expose(id, Role::kInput);
  return id;
}

npu::BufferId ProgramBuilder::Conv(npu::BufferId input, int64_t depth, int64_t kernel, int64_t stride) {
  const Hwc from = ShapeOf(input), shape{CeilDiv(from.height, stride), CeilDiv(from.width, stride), depth};
  const TensorType type{DataType::kInt8, {depth, kernel, kernel, from.depth}};
  Bytes weights(type.size_bytes());
  for (uint8_t& weight : weights) weight = static_cast<uint8_t>(random_() % 101 - 50);
  const WindowAxis axis{.kernel = kernel, .stride = stride, .pad_before = kernel / 2};
  const npu::BufferId result = AddBuffer(shape);
  program_.steps.emplace_back(npu::Layer{.stages = {{npu::Function::kConv, {{MapOf(input)}}, {}, DataType::kInt8}},
                                         .shape = shape,
                                         .output = MapOf(result),
                                         .window = {axis, axis},
                                         .weights = npu::Weights{Tensor(type, std::move(weights))}});
  return result;
}

npu::BufferId ProgramBuilder::ConvLike(int64_t step, npu::BufferId input) {
  npu::Layer layer = *program_.layer(step);
  layer.stages[0].inputs[0].map = MapOf(input);
  layer.output = MapOf(AddBuffer(layer.shape));
  program_.steps.emplace_back(layer);
  return layer.output.buffer;
}

npu::BufferId ProgramBuilder::BatchConv(npu::BufferId input, int64_t items, int64_t depth) {
  const npu::BufferId result = Conv(input, depth, 3);
  npu::Layer item = std::get<npu::Layer>(program_.steps.back());
  program_.steps.pop_back();
  npu::Map& source = item.stages[0].inputs[0].map;
  source.shape.height = item.output.shape.height = item.shape.height /= items;
  for (int64_t k = 0; k < items; ++k) {
    program_.steps.emplace_back(item);
    for (npu::Map* map : {&source, &item.output}) map->offset += item.shape.height * map->stride_y;
  }
  return result;
}

npu::BufferId ProgramBuilder::Add(npu::BufferId a, npu::BufferId b) {
  const npu::BufferId result = AddBuffer(ShapeOf(a));
  program_.steps.emplace_back(
      npu::Layer{.stages = {{npu::Function::kAdd, {{MapOf(a)}, {MapOf(b)}}, {}, DataType::kInt8}},
                 .shape = ShapeOf(a),
                 .output = MapOf(result)});
  return result;
}

npu::BufferId ProgramBuilder::Call(npu::BufferId input) {
  const npu::BufferId result = AddBuffer(ShapeOf(input));
  Expose(input, Role::kHost);
  Expose(result, Role::kHost);
  program_.steps.emplace_back(npu::HostCall{0, {input}, {result}});
  return result;
}

npu::Program ProgramBuilder::Finish(const std::vector<npu::BufferId>& outputs) {
  for (const npu::BufferId id : outputs) {
    Expose(id, Role::kOutput);
    program_.output_tensors.push_back(program_[id].tensor);
  }
  return program_;
}

npu::BufferId ProgramBuilder::AddBuffer(Hwc shape) {
  program_.buffers.push_back({.shape = shape});
  return npu::BufferId{static_cast<uint32_t>(program_.buffers.size() - 1)};
}

void ProgramBuilder::Expose(npu::BufferId id, Role role) {
  npu::Buffer& buffer = program_.buffers[Index(id)];
  if (buffer.tensor >= 0) return;
  buffer.role = role;
  buffer.tensor = tensors_++;
}

npu::Map ProgramBuilder::MapOf(npu::BufferId id) const {
  const npu::Buffer& buffer = program_[id];
  return {id, buffer.type, buffer.shape, 0, buffer.row_bytes(), buffer.pixel_bytes()};
}

npu::Program RandomProgram(uint32_t seed) {
  std::mt19937 random(seed);
  const auto draw = [&](int64_t low, int64_t high) { return low + static_cast<int64_t>(random() % (high - low + 1)); };
  ProgramBuilder b;
  std::vector<npu::BufferId> made = {b.Input({draw(5, 70), draw(3, 50), draw(1, 20)})};
  for (int64_t steps = draw(2, 12); steps > 0; --steps) {
    const npu::BufferId last = made.back();
    const auto alike = std::ranges::find_if(made, [&](npu::BufferId id) { return b.ShapeOf(id) == b.ShapeOf(last); });
    const int64_t kind = draw(0, 9), depth = 8 * draw(1, 12), kernel = 1 + 2 * draw(0, 1);
    if (kind == 0) {
      made.push_back(b.Call(last));
    } else if (kind < 4 && *alike != last) {
      made.push_back(b.Add(*alike, last));
    } else {
      made.push_back(b.Conv(last, kind < 6 ? b.ShapeOf(last).depth : depth, kernel, kind == 9 ? 2 : 1));
    }
  }
  return b.Finish({made.back()});
}

Scheduled::Scheduled(npu::Program program, const std::string& accelerator, const std::string& memory_mode,
                     const ScheduleOptions& options, int threads)
    : target_(ResolveTarget({.accelerator = accelerator, .memory_mode = memory_mode}).target),
      program_(WithStaging(std::move(program), target_)),
      executor_(threads),
      encoder_(*target_.accelerator, executor_),
      scheduler_(program_, target_, options, encoder_, executor_, {}) {}

Schedule Scheduled::ScheduleOf(size_t candidate) const {
  ConstantPool pool;
  return scheduler_.ScheduleOf(candidate, pool);
}

Schedule Scheduled::Smallest() const {
  const auto& all = scheduler_.candidates();
  return ScheduleOf(std::ranges::min_element(all, {}, &Scheduler::Candidate::budget_bytes) - all.begin());
}

Schedule Scheduled::Fastest(int64_t budget_bytes) const {
  const auto& all = scheduler_.candidates();
  const auto cycles = [&](const Scheduler::Candidate& one) {
    return one.budget_bytes <= budget_bytes ? one.price.cycles : INT64_MAX;
  };
  return ScheduleOf(std::ranges::min_element(all, {}, cycles) - all.begin());
}

}  // namespace carina::test
