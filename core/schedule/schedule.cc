#include "core/schedule/schedule.h"

#include <fmt/format.h>

#include "core/base/math.h"
#include "core/hardware/isa/fields.h"

namespace carina {

int64_t RowPitch(const npu::Buffer& buffer, bool bricks) {
  return bricks ? buffer.shape.width * RoundUp(buffer.shape.depth, isa::kBrickDepth) * SizeOf(buffer.type)
                : buffer.row_bytes();
}

int64_t StoredBytes(const npu::Buffer& buffer, const Storage& storage) {
  return RoundUp((storage.ring_rows > 0 ? storage.ring_rows : buffer.shape.height) * RowPitch(buffer, storage.bricks),
                 16);
}

FeatureMap Locate(const npu::Map& map, const npu::Buffer& buffer, const Storage& storage) {
  const int64_t element = SizeOf(map.type), pitch = RowPitch(buffer, storage.bricks);
  FeatureMap located{storage.region, map.type,     storage.bricks, map.shape,
                     map.offset,     map.stride_y, map.stride_x,   element};
  if (storage.bricks) {
    const int64_t in_row = map.offset % buffer.row_bytes(), channel = in_row % buffer.pixel_bytes() / element;
    located.stride_x = isa::kBrickDepth * element;
    located.stride_c = buffer.shape.width * located.stride_x;
    located.stride_y = std::max<int64_t>(map.stride_y / buffer.row_bytes(), 1) * pitch;
    located.base = map.offset / buffer.row_bytes() * pitch + in_row / buffer.pixel_bytes() * located.stride_x +
                   channel / isa::kBrickDepth * located.stride_c;
  }
  if (storage.ring_rows > 0) {
    const int64_t ring = storage.ring_rows * pitch;
    located.base %= ring;
    located.wrap_row = CeilDiv(ring - located.base, located.stride_y);
    located.wrapped_base = storage.offset + located.base + located.wrap_row * located.stride_y - ring;
  }
  located.base += storage.offset;
  return located;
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
  for (const Group& group : schedule.groups) {
    text += fmt::format("group of {} stripes\n", group.stripes.size());
    for (int64_t step = group.steps.begin; step < group.steps.end && !group.stripes.empty(); ++step) {
      const LayerPlan& plan = schedule.plans[step];
      const Tiling& tiling = plan.tiling;
      text += fmt::format("  {}: block {}x{}x{} slices of {}{}{}{}{}\n", step, tiling.block.height, tiling.block.width,
                          tiling.block.depth, plan.slice_depth, plan.buffers_weights ? " buffered" : "",
                          tiling.part_kernel_first ? " part-kernel-first" : "", tiling.fast_weights ? " fast" : "",
                          tiling.sparse ? " sparse" : "");
    }
  }
  return text;
}

}  // namespace carina
