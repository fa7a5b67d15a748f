#pragma once

#include <compare>
#include <cstdint>

namespace carina {

// A size or a position in the three axes that the hardware knows.
struct Hwc {
  int64_t height = 0, width = 0, depth = 0;

  constexpr int64_t area() const { return height * width; }
  constexpr int64_t volume() const { return height * width * depth; }
  auto operator<=>(const Hwc&) const = default;
};

// The integers from `begin` up to, but not including, `end`.
struct Range {
  int64_t begin = 0, end = 0;

  constexpr int64_t size() const { return end - begin; }
  constexpr bool empty() const { return end <= begin; }
  constexpr bool Overlaps(const Range& other) const { return begin < other.end && other.begin < end; }
  auto operator<=>(const Range&) const = default;
};

}  // namespace carina
