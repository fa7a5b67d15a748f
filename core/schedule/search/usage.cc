#include "core/schedule/search/usage.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "core/hardware/isa/fields.h"

namespace carina {
namespace {

using npu::Function;
using Role = npu::Buffer::Role;

void Include(Range& range, int64_t step) {
  range = range.empty() ? Range{step, step + 1} : Range{std::min(range.begin, step), std::max(range.end, step + 1)};
}

bool IsByRows(const npu::Map& map, const npu::Buffer& buffer) {
  const int64_t row = buffer.row_bytes();
  if (map.stride_y <= 0 || map.stride_x < 0) return false;
  if (map.stride_y % row == 0 || map.shape.height == 1) return map.offset % row + map.row_span() <= row;
  return row % map.stride_y == 0 && map.offset % map.stride_y + map.row_span() <= map.stride_y;
}

// A write fills the rest of its last brick with rubbish, so that must be nobody's data.
bool SuitsBricks(const npu::Map& map, const npu::Buffer& buffer, bool is_write) {
  const int64_t first = map.offset % buffer.pixel_bytes() / SizeOf(buffer.type), end = first + map.shape.depth;
  return SizeOf(map.type) == SizeOf(buffer.type) && IsByRows(map, buffer) &&
         (map.shape.height == 1 || map.stride_y % buffer.row_bytes() == 0) &&
         (map.shape.width == 1 || map.stride_x == buffer.pixel_bytes()) && first % isa::kBrickDepth == 0 &&
         end <= buffer.shape.depth && (!is_write || end % isa::kBrickDepth == 0 || end == buffer.shape.depth);
}

// Bricks let a block move long runs although it takes only some channels. They gain nothing where blocks take all the
// channels, or where rows are too short, and there NHWC also saves the padding.
bool GainsFromBricks(const npu::Buffer& buffer) {
  return buffer.shape.width >= 3 && buffer.shape.depth >= 2 * isa::kBrickDepth;
}

bool IsRepeatOf(const npu::Layer& layer, const npu::Layer& before) {
  const auto weights_of = [](const npu::Layer& of) { return of.weights ? of.weights->tensor.bytes().data() : nullptr; };
  const int64_t rows_end = before.output.offset + before.output.shape.height * before.output.stride_y;
  return layer.output.buffer == before.output.buffer && layer.output.offset >= rows_end &&
         layer.shape == before.shape && layer.function() == before.function() && layer.window == before.window &&
         weights_of(layer) == weights_of(before) && layer.stages[0].requant == before.stages[0].requant &&
         layer.ifm().buffer == before.ifm().buffer;
}

}  // namespace

Usage::Usage(const npu::Program& program, MemoryMode mode, const Freedoms& freedoms)
    : program_(program),
      freedoms_(freedoms),
      sram_(mode == MemoryMode::kDedicatedSram ? Region::kFast : Region::kArena),
      buffers_(program.buffers.size()) {
  // The constants are in SRAM already.
  if (mode == MemoryMode::kSramOnly) freedoms_.prefetches = false;
  for (size_t id = 0; id < buffers_.size(); ++id)
    buffers_[id].bricks = program.buffers[id].role == Role::kInternal && GainsFromBricks(program.buffers[id]);
  for (int64_t step = 0; step < steps(); ++step) {
    for (const npu::BufferId id : npu::ReadsOf(program.steps[step])) Include(buffers_[Index(id)].live, step);
    for (const npu::BufferId id : npu::WritesOf(program.steps[step])) {
      Include(buffers_[Index(id)].live, step);
      buffers_[Index(id)].last_write = step;
    }
    if (const npu::Layer* layer = program.layer(step)) RecordAccesses(*layer);
  }
  SettleBuffers();
  for (int64_t step = 0; step < steps(); ++step) {
    const npu::Layer* layer = program.layer(step);
    steps_.push_back(layer != nullptr ? Describe(step, *layer) : StepUse{});
  }
  SumSram();
}

void Usage::RecordAccesses(const npu::Layer& layer) {
  const auto record = [&](const npu::Map& map, bool is_write, bool may_use_bricks) {
    const npu::Buffer& buffer = program_[map.buffer];
    BufferUse& use = buffers_[Index(map.buffer)];
    ++use.accesses;
    use.by_rows &= IsByRows(map, buffer);
    use.bricks &= may_use_bricks && SuitsBricks(map, buffer, is_write);
  };
  layer.ForEachRead([&](const npu::Stage& stage, const npu::Input& input) {
    record(input.map, false, !npu::IsDma(stage.function) && stage.function != Function::kReduceSum);
  });
  for (const npu::Input& stream : layer.written_weights) {
    BufferUse& use = buffers_[Index(stream.map.buffer)];
    use.by_rows = use.bricks = false;
  }
  record(layer.output, true, !npu::IsDma(layer.function()) && !Reorders(layer));
}

void Usage::SettleBuffers() {
  std::vector<int64_t> run_begin = {0};  // For each step, the one after the last CPU step before it.
  for (int64_t step = 0; step < steps(); ++step)
    run_begin.push_back(program_.layer(step) == nullptr ? step + 1 : run_begin.back());
  const std::set<int> outputs(program_.output_tensors.begin(), program_.output_tensors.end());

  for (size_t id = 0; id < buffers_.size(); ++id) {
    const npu::Buffer& buffer = program_.buffers[id];
    BufferUse& use = buffers_[id];
    if (buffer.role == Role::kConstant) {
      use.residence = Residence::kFar;
    } else if (sram_ == Region::kFast) {
      // The fast scratch belongs to the driver: the CPU cannot see it, and it keeps nothing from one run to the next.
      const bool is_within_one_run = run_begin[use.live.begin] == run_begin[use.live.end];
      use.residence = buffer.role == Role::kInternal && is_within_one_run ? Residence::kEither : Residence::kFar;
    }
    // A tensor that several runs fill is an output of the first already, and no output may hold a brick's rubbish. So
    // the part that is still to be written serves nothing else during that run.
    const bool is_filled_by_several = run_begin[use.last_write] > use.live.begin && program_.layer(use.live.begin);
    if (buffer.role != Role::kInternal && is_filled_by_several) Include(use.live, run_begin[use.live.begin]);
    if (buffer.role == Role::kInput || buffer.role == Role::kVariable) Include(use.live, 0);
    // Past the last step, so that it never counts as dying.
    const bool outlives = buffer.role == Role::kVariable || outputs.contains(buffer.tensor);
    if (outlives && !use.live.empty()) Include(use.live, steps());
    if (buffer.role == Role::kConstant || buffer.size_bytes() == 0 || buffer.is_left_to_runtime) use.live = {};
    use.bytes = use.live.empty() || buffer.fixed_place ? 0 : StoredBytes(buffer, {.bricks = use.bricks});
  }
}

Usage::StepUse Usage::Describe(int64_t step, const npu::Layer& layer) const {
  const npu::Buffer& output = program_[layer.output.buffer];
  const npu::Layer* before = step > 0 ? program_.layer(step - 1) : nullptr;
  const bool keeps_row_order = layer.order[0] == 0 && layer.reversed_axis != 0;
  return {.is_stripeable = freedoms_.cascades && layer.function() < Function::kGather && keeps_row_order &&
                           output.role != Role::kVariable && IsByRows(layer.output, output),
          .repeats = before != nullptr && IsRepeatOf(layer, *before),
          .far_maps = MapsWhere(layer, [&](npu::BufferId id) { return (*this)[id].residence == Residence::kFar; }),
          .in_place_input = freedoms_.in_place ? FindInPlaceInput(step, layer) : std::nullopt};
}

std::optional<npu::BufferId> Usage::FindInPlaceInput(int64_t step, const npu::Layer& layer) const {
  const bool copies = (layer.function() == Function::kSumPool || layer.function() == Function::kMaxPool) &&
                      layer.window == Window{} && !layer.upscales;
  const BufferUse& result = (*this)[layer.output.buffer];
  if (!(copies || npu::IsElementwise(layer.function())) || Reorders(layer)) return std::nullopt;
  if (result.live.begin != step || result.bytes == 0 || program_[layer.output.buffer].role == Role::kVariable)
    return std::nullopt;

  // All that decides the address of each element, if both buffers begin at the same byte.
  const auto addressing = [&](const npu::Map& map) {
    const FeatureMap at = Locate(map, program_[map.buffer], {.bricks = (*this)[map.buffer].bricks});
    return std::tuple(SizeOf(at.type), at.bricks, at.shape, at.base, at.stride_y, at.stride_x, at.stride_c);
  };
  for (const npu::Input& input : layer.stages.front().inputs) {
    if (input.source != npu::Input::Source::kMemory) continue;
    const BufferUse& use = (*this)[input.map.buffer];
    bool suits = use.live.end == step + 1 && use.bytes == result.bytes && use.residence == result.residence &&
                 addressing(input.map) == addressing(layer.output);
    // No other operand may read the buffer at other elements, or later.
    layer.ForEachRead([&](const npu::Stage& stage, const npu::Input& other) {
      suits &= other.map.buffer != input.map.buffer || (other.map == input.map && &stage == layer.stages.data());
    });
    if (suits) return input.map.buffer;
  }
  return std::nullopt;
}

void Usage::SumSram() {
  born_before_.assign(steps() + 2, 0);
  dead_before_.assign(steps() + 2, 0);
  for (const BufferUse& use : buffers_) {
    if (use.live.empty()) continue;
    born_before_[use.live.begin + 1] += use.sram_bytes();
    dead_before_[use.live.end] += use.sram_bytes();
  }
  std::partial_sum(born_before_.begin(), born_before_.end(), born_before_.begin());
  std::partial_sum(dead_before_.begin(), dead_before_.end(), dead_before_.begin());
}

}  // namespace carina
