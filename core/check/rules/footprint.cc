#include "core/check/rules/footprint.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/base/math.h"

namespace carina::rules {
namespace {

using sim::Extent;

bool StartsBefore(const Extent& a, const Extent& b) {
  return std::pair(a.region, a.bytes.begin) < std::pair(b.region, b.bytes.begin);
}

bool LiesBefore(const Extent& a, const Extent& b) {
  return std::pair(a.region, a.bytes.end) <= std::pair(b.region, b.bytes.begin);
}

// Joins `extent` to the last one if it starts in it or right after it.
void Extend(std::vector<Extent>& extents, const Extent& extent) {
  if (extent.bytes.empty()) return;
  if (!extents.empty()) {
    Extent& last = extents.back();
    if (last.region == extent.region && extent.bytes.begin >= last.bytes.begin &&
        extent.bytes.begin <= last.bytes.end) {
      last.bytes.end = std::max(last.bytes.end, extent.bytes.end);
      return;
    }
  }
  extents.push_back(extent);
}

}  // namespace

Footprint::Footprint(const Extent& extent) { Extend(extents_, extent); }

Footprint::Footprint(std::vector<Extent> extents) {
  if (!std::ranges::is_sorted(extents, StartsBefore)) std::ranges::sort(extents, StartsBefore);
  for (const Extent& extent : extents) Extend(extents_, extent);
}

Footprint Footprint::OfElements(const sim::FeatureMap& map, const sim::Box& box) {
  if (!map.in_memory()) return {};
  std::vector<Extent> extents;
  map.ForEachRun(box, [&](int64_t address, int64_t, int64_t, Range channels) {
    Extend(extents, {map.region, {address, address + channels.size() * map.element_bytes}});
  });
  return Footprint(std::move(extents));
}

Footprint Footprint::OfWrite(const sim::FeatureMap& map, sim::Box box) {
  if (map.bricks && box.c.end == map.shape.depth) box.c.end = RoundUp(box.c.end, isa::kBrickDepth);
  return OfElements(map, box);
}

int64_t Footprint::size_bytes() const {
  int64_t size = 0;
  for (const Extent& extent : extents_) size += extent.bytes.size();
  return size;
}

void Footprint::Add(const Footprint& other) {
  if (other.extents_.empty()) return;
  std::vector<Extent> both(extents_.size() + other.extents_.size());
  std::ranges::merge(extents_, other.extents_, both.begin(), StartsBefore);
  *this = Footprint(std::move(both));
}

std::optional<Extent> Footprint::Meet(const Footprint& other) const {
  auto a = extents_.begin(), b = other.extents_.begin();
  while (a != extents_.end() && b != other.extents_.end()) {
    if (LiesBefore(*a, *b)) {
      a = std::lower_bound(a, extents_.end(), *b, LiesBefore);
    } else if (LiesBefore(*b, *a)) {
      b = std::lower_bound(b, other.extents_.end(), *a, LiesBefore);
    } else {
      return Extent{a->region, {std::max(a->bytes.begin, b->bytes.begin), std::min(a->bytes.end, b->bytes.end)}};
    }
  }
  return std::nullopt;
}

std::string StartOf(const Extent& extent) {
  if (extent.region == kTableRegion) return fmt::format("byte {} of table memory", extent.bytes.begin);
  return fmt::format("byte {} of region {}", extent.bytes.begin, extent.region);
}

}  // namespace carina::rules
