#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/base/hwc.h"
#include "core/hardware/isa/fields.h"

namespace carina::sim {

// A part of a feature map.
struct Box {
  Range y, x, c;

  static Box Of(const Hwc& shape) { return {{0, shape.height}, {0, shape.width}, {0, shape.depth}}; }
};

// Where an operation finds an input or puts its result.
struct FeatureMap {
  using Storage = isa::u85::Storage;

  Storage storage = Storage::kNone;
  Hwc shape;  // As stored: 1 along a broadcast axis, and after any transpose.
  int64_t element_bytes = 1;
  bool is_signed = false;
  int64_t zero_point = 0;
  int region = 0;  // Or the chaining buffer.
  bool bricks = false;
  std::array<int64_t, 4> bases{};
  int64_t width0 = 0, height0 = 0, height1 = 0;
  int64_t stride_y = 0, stride_x = 0, stride_c = 0;

  bool in_memory() const { return storage == Storage::kMemory; }
  bool chained() const { return storage == Storage::kChained; }

  int64_t Address(int64_t y, int64_t x, int64_t c) const {
    const bool right = x >= width0;
    const int64_t upper_height = right ? height1 : height0;
    const bool lower = y >= upper_height;
    const int64_t row = bases[(lower ? 2 : 0) + (right ? 1 : 0)] + (lower ? y - upper_height : y) * stride_y;
    const int64_t column = right ? x - width0 : x;
    return bricks ? row + (column * 16 + (c & 15)) * element_bytes + (c >> 4) * stride_c
                  : row + column * stride_x + c * element_bytes;
  }

  // Calls `visit(address, y, x, channels)` for channels that are adjacent in memory. A dense map goes by rising
  // address.
  template <typename Visit>
  void ForEachRun(const Box& box, const Visit& visit) const {
    for (int64_t y = box.y.begin; y < box.y.end; ++y) {
      for (int64_t c = box.c.begin; c < box.c.end;) {
        const Range channels{c, bricks ? std::min((c | 15) + 1, box.c.end) : box.c.end};
        for (int64_t x = box.x.begin; x < box.x.end; ++x) visit(Address(y, x, c), y, x, channels);
        c = channels.end;
      }
    }
  }
};

}  // namespace carina::sim
