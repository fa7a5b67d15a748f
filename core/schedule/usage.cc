#include "core/schedule/usage.h"

#include <algorithm>
#include <numeric>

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
  const int64_t depth = buffer.shape.depth;
  return buffer.shape.width >= 3 && (depth > 2 * isa::kBrickDepth || depth == 2 * isa::kBrickDepth);
}

}  // namespace

Usage::Usage(const npu::Program& program, const Target& target)
    : program_(program),
      sram_(target.mode == MemoryMode::kDedicatedSram ? Region::kFast : Region::kArena),
      buffers_(program.buffers.size()),
      stripeable_(program.steps.size()) {
  for (size_t id = 0; id < buffers_.size(); ++id) {
    buffers_[id].bricks = program.buffers[id].role == Role::kInternal && GainsFromBricks(program.buffers[id]);
  }
  std::vector<int64_t> calls_before = {0};
  for (int64_t step = 0; step < steps(); ++step) {
    for (const npu::BufferId id : npu::ReadsOf(program.steps[step]))
      Include(buffers_[static_cast<size_t>(id)].live, step);
    for (const npu::BufferId id : npu::WritesOf(program.steps[step])) {
      Include(buffers_[static_cast<size_t>(id)].live, step);
      Include(buffers_[static_cast<size_t>(id)].written, step);
    }
    if (const npu::Layer* layer = program.layer(step)) Record(step, *layer);
    calls_before.push_back(calls_before.back() + (program.layer(step) == nullptr ? 1 : 0));
  }

  for (size_t id = 0; id < buffers_.size(); ++id) {
    const npu::Buffer& buffer = program.buffers[id];
    BufferUse& use = buffers_[id];
    // The fast scratch belongs to the driver, and keeps nothing from one run to the next.
    use.in_sram = sram_ == Region::kArena ||
                  (buffer.role == Role::kInternal && calls_before[use.live.begin] == calls_before[use.live.end]);
    if (buffer.role == Role::kInput || buffer.role == Role::kVariable) Include(use.live, 0);
    // Past the last step, so that it never counts as dying.
    const bool outlives =
        buffer.role == Role::kVariable || std::ranges::count(program.output_tensors, buffer.tensor) > 0;
    if (outlives && !use.live.empty()) Include(use.live, steps());
    if (buffer.role == Role::kConstant || buffer.size_bytes() == 0) use.live = {};
    use.bytes = use.live.empty() ? 0 : StoredBytes(buffer, {.bricks = use.bricks});
  }
  SumSram();
}

void Usage::Record(int64_t step, const npu::Layer& layer) {
  const bool reorders = layer.order != npu::kSameOrder || layer.reversed_axis;
  const bool is_plain = !npu::IsDma(layer.function()) && !reorders;
  const auto record = [&](const npu::Map& map, bool is_write, bool may_use_bricks) {
    const npu::Buffer& buffer = program_[map.buffer];
    BufferUse& use = buffers_[static_cast<size_t>(map.buffer)];
    ++use.accesses;
    use.by_rows &= IsByRows(map, buffer);
    use.bricks &= may_use_bricks && SuitsBricks(map, buffer, is_write);
  };
  layer.ForEachRead([&](const npu::Stage& stage, const npu::Input& input) {
    record(input.map, false, !npu::IsDma(stage.function) && stage.function != Function::kReduceSum);
  });
  record(layer.output, true, is_plain);
  const npu::Buffer& output = program_[layer.output.buffer];
  stripeable_[step] = layer.function() < Function::kGather && layer.order[0] == 0 && layer.reversed_axis != 0 &&
                      output.role != Role::kVariable && IsByRows(layer.output, output);
}

Storage Usage::WholeStorage(npu::BufferId id) const {
  const BufferUse& use = (*this)[id];
  const Region outside = program_[id].role == Role::kConstant ? Region::kConstants : Region::kArena;
  return {.region = use.in_sram && outside == Region::kArena ? sram_ : outside, .bricks = use.bricks, .live = use.live};
}

std::optional<npu::BufferId> Usage::InPlaceInput(int64_t step) const {
  const npu::Layer* layer = program_.layer(step);
  if (layer == nullptr || layer->order != npu::kSameOrder || layer->reversed_axis) return std::nullopt;
  const bool copies = (layer->function() == Function::kSumPool || layer->function() == Function::kMaxPool) &&
                      layer->window == Window{} && !layer->upscales;
  const BufferUse& result = (*this)[layer->output.buffer];
  if ((!copies && !npu::IsElementwise(layer->function())) || result.live.begin != step ||
      program_[layer->output.buffer].role == Role::kVariable) {
    return std::nullopt;
  }
  const FeatureMap written = Locate(layer->output, program_[layer->output.buffer], WholeStorage(layer->output.buffer));
  for (const npu::Input& input : layer->stages.front().inputs) {
    if (input.source != npu::Input::Source::kMemory) continue;
    const npu::BufferId id = input.map.buffer;
    const FeatureMap read = Locate(input.map, program_[id], WholeStorage(id));
    bool suits = (*this)[id].live.end == step + 1 && (*this)[id].bytes == result.bytes &&
                 SizeOf(read.type) == SizeOf(written.type) &&
                 std::tie(read.region, read.bricks, read.shape, read.base, read.stride_y, read.stride_x,
                          read.stride_c) == std::tie(written.region, written.bricks, written.shape, written.base,
                                                     written.stride_y, written.stride_x, written.stride_c);
    layer->ForEachRead([&](const npu::Stage& stage, const npu::Input& other) {
      suits &= other.map.buffer != id || (other.map == input.map && &stage == layer->stages.data());
    });
    if (suits) return id;
  }
  return std::nullopt;
}

void Usage::Spill(const std::vector<npu::BufferId>& ids) {
  for (const npu::BufferId id : ids) buffers_[static_cast<size_t>(id)].in_sram = false;
  SumSram();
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
