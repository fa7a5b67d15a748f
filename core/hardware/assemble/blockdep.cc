#include <algorithm>

#include "core/base/math.h"
#include "core/hardware/assemble/hazards.h"
#include "core/hardware/command/footprint.h"
#include "core/hardware/command/tiling.h"

namespace carina {
namespace {

// A part of the layer's result. Blocks run through the depth first, then along the width, then down.
npu::Box BlockAt(const Kernel& kernel, const Hwc& grid, int64_t index) {
  const auto cut = [&](int axis, int64_t position, int64_t size) -> Range {
    const int64_t begin = kernel.box[axis].begin + position * size;
    return {begin, std::min(begin + size, kernel.box[axis].end)};
  };
  const Hwc& block = kernel.tiling.block;
  return {cut(0, index / (grid.width * grid.depth), block.height), cut(1, index / grid.depth % grid.width, block.width),
          cut(2, index % grid.depth, block.depth)};
}

npu::Box RelativeTo(npu::Box box, const npu::Box& whole) {
  for (int axis = 0; axis < 3; ++axis)
    box[axis] = {box[axis].begin - whole[axis].begin, box[axis].end - whole[axis].begin};
  return box;
}

ByteSet Written(const Kernel& kernel, const npu::Box& block) {
  return BytesOf(kernel.output, RelativeTo(block, kernel.box));
}

bool OverwritesInputOf(const Kernel& previous, const Kernel& next) {
  const auto overwritten = [&](const auto& input) { return MayOverlap(next.output, input); };
  return std::ranges::any_of(previous.inputs, overwritten) || std::ranges::any_of(previous.weights, overwritten) ||
         std::ranges::any_of(previous.scales, overwritten);
}

// The least i + j for which job i of `next` touches a byte that `previous` writes j blocks before its last.
int NearestTouch(const Kernel& previous, const Kernel& next, const Accelerator& accelerator, int limit) {
  const Hwc previous_grid = GridOf(previous), grid = GridOf(next);
  std::vector<ByteSet> unwritten;  // By j, filled as far as it is needed.
  const auto nearest = [&](const ByteSet& touched, int job) {
    for (int j = 0; job + j < limit && j < previous_grid.volume(); ++j) {
      if (j == std::ssize(unwritten))
        unwritten.push_back(Written(previous, BlockAt(previous, previous_grid, previous_grid.volume() - 1 - j)));
      if (Intersect(touched, unwritten[j])) limit = job + j;
    }
  };

  const npu::Layer& layer = *next.layer;
  const bool reduces = npu::ReducesDepth(next.function());
  const int64_t slice = SliceDepth(next, accelerator), slices = reduces ? CeilDiv(next.ifm_depth(), slice) : 1;
  // A U85 may keep the input for all depth blocks of a position, so they count as one.
  const int64_t block_step = reduces && accelerator.family() == Family::kU85 ? grid.depth : 1;
  for (int job = 0; job < limit && job / slices * block_step < grid.volume(); ++job) {
    npu::Box block = BlockAt(next, grid, job / slices * block_step);
    if (block_step > 1) block[2] = next.box[2];
    next.ForEachInput([&](const npu::Stage& stage, const npu::Input& input, const FeatureMap& map) {
      if (!MayOverlap(map, previous.output)) return;
      npu::Box part = RelativeTo(InputBox(layer, stage, input, block), InputBox(layer, stage, input, next.box));
      // A resize may fetch the next row and column even where it gives them no weight.
      if (npu::IsResize(stage.function)) {
        part[0].end = std::min(part[0].end + 1, map.shape.height);
        part[1].end = std::min(part[1].end + 1, map.shape.width);
      }
      if (reduces) part[2] = {job % slices * slice, std::min((job % slices + 1) * slice, next.ifm_depth())};
      nearest(BytesOf(map, part), job);
    });
    if (MayOverlap(next.output, previous.output)) nearest(Written(next, block), job);
  }
  return limit;
}

}  // namespace

int LargestBlockdep(const Kernel* previous, const Kernel& next, const Accelerator& accelerator, int limit) {
  const bool is_u85 = accelerator.family() == Family::kU85;
  if (next.layer->stages.size() > 1) return 0;
  if (previous == nullptr) return limit;

  // Results leave the pipeline in order, so overwriting the previous inputs is safe. That is unproven only where a
  // U85's elementwise unit could overtake its MAC array.
  if (is_u85 && npu::IsElementwise(next.function()) && npu::UsesMacs(previous->function()) &&
      OverwritesInputOf(*previous, next))
    return 0;

  const bool rewrites = MayOverlap(next.output, previous->output);
  bool reads = false, reads_out_of_step = false;
  next.ForEachInput([&](const npu::Stage& stage, const npu::Input& input, const FeatureMap& map) {
    if (!MayOverlap(map, previous->output)) return;
    reads = true;
    reads_out_of_step |= npu::IsElementwise(stage.function) ? map.shape != next.shape() : &input != stage.inputs.data();
  });
  if (!reads && !rewrites) return limit;
  if (reads_out_of_step || Reorders(*previous->layer) || (rewrites && Reorders(*next.layer))) return 0;
  return NearestTouch(*previous, next, accelerator, limit);
}

}  // namespace carina
