#include "core/schedule/result/storage.h"

#include <algorithm>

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

}  // namespace carina
