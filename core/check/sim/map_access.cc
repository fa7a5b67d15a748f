#include "core/check/sim/map_access.h"

namespace carina::sim {
namespace {

// Calls `use` with a value of the map's element type.
template <typename Use>
void WithElementType(const FeatureMap& map, const Use& use) {
  if (map.element_bytes == 1) return map.is_signed ? use(int8_t{}) : use(uint8_t{});
  if (map.element_bytes == 2) return map.is_signed ? use(int16_t{}) : use(uint16_t{});
  return map.element_bytes == 4 ? use(int32_t{}) : use(int64_t{});
}

}  // namespace

template <typename T>
std::vector<T> LoadMap(const FeatureMap& map, const Region& region) {
  std::vector<T> values(map.shape.volume());
  const auto zero_point = static_cast<T>(map.zero_point);
  WithElementType(map, [&]<typename Element>(Element) {
    map.ForEachRun(Box::Of(map.shape), [&](int64_t address, int64_t y, int64_t x, Range channels) {
      const uint8_t* from = region.Read({address, address + channels.size() * map.element_bytes}).data();
      T* to = &values[(y * map.shape.width + x) * map.shape.depth + channels.begin];
      for (int64_t i = 0; i < channels.size(); ++i) {
        to[i] = static_cast<T>(Load<Element>(from + i * sizeof(Element))) - zero_point;
      }
    });
  });
  return values;
}
template Elements LoadMap(const FeatureMap&, const Region&);
template Values LoadMap(const FeatureMap&, const Region&);

void StoreMap(const FeatureMap& map, const Values& values, const Region& region) {
  WithElementType(map, [&]<typename Element>(Element) {
    map.ForEachRun(Box::Of(map.shape), [&](int64_t address, int64_t y, int64_t x, Range channels) {
      const int64_t end = address + channels.size() * map.element_bytes;
      uint8_t* to = region.Write({address, end}).data();
      const int64_t* from = &values[(y * map.shape.width + x) * map.shape.depth + channels.begin];
      for (int64_t i = 0; i < channels.size(); ++i) Store(to + i * sizeof(Element), static_cast<Element>(from[i]));
      if (map.bricks && channels.size() < 16) region.Forget({end, address + 16 * map.element_bytes});
    });
  });
}

FeatureMap Dense(const FeatureMap& map) {
  FeatureMap dense{FeatureMap::Storage::kMemory, map.shape, map.element_bytes, map.is_signed, map.zero_point};
  dense.width0 = map.shape.width;
  dense.height0 = map.shape.height;
  dense.stride_x = map.shape.depth * map.element_bytes;
  dense.stride_y = map.shape.width * dense.stride_x;
  return dense;
}

Values Permute(const Operation& op, const Values& values) {
  using isa::u85::Reverse;
  const Hwc &shape = op.shape, &stored = op.ofm.shape;
  Values permuted(values.size());
  auto next = values.begin();
  for (int64_t h = 0; h < shape.height; ++h) {
    for (int64_t w = 0; w < shape.width; ++w) {
      for (int64_t c = 0; c < shape.depth; ++c) {
        const Hwc at = op.Stored({op.reverse == Reverse::kHeight ? shape.height - 1 - h : h,
                                  op.reverse == Reverse::kWidth ? shape.width - 1 - w : w,
                                  op.reverse == Reverse::kDepth ? shape.depth - 1 - c : c});
        permuted[(at.height * stored.width + at.width) * stored.depth + at.depth] = *next++;
      }
    }
  }
  return permuted;
}

}  // namespace carina::sim
