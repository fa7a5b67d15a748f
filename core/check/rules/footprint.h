#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/check/sim/operation.h"

namespace carina::rules {

// Table memory, as a region after the real ones.
inline constexpr int kTableRegion = isa::kRegionCount;

// A set of bytes in any regions.
class Footprint {
 public:
  Footprint() = default;
  explicit Footprint(const sim::Extent& extent);
  // The extents may come in any order and overlap.
  explicit Footprint(std::vector<sim::Extent> extents);

  // The elements of a box. Empty for a map that is not in memory.
  static Footprint OfElements(const sim::FeatureMap& map, const sim::Box& box);
  // The same with the lanes that fill the last brick, which a write may touch too.
  static Footprint OfWrite(const sim::FeatureMap& map, sim::Box box);

  // In order, and apart from each other.
  const std::vector<sim::Extent>& extents() const { return extents_; }
  int64_t size_bytes() const;

  void Add(const Footprint& other);
  // The first bytes that are in both.
  std::optional<sim::Extent> Meet(const Footprint& other) const;

 private:
  std::vector<sim::Extent> extents_;
};

// As in "byte 96 of region 1".
std::string StartOf(const sim::Extent& extent);

}  // namespace carina::rules
