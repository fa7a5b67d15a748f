#include "core/check/rules/footprint.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/base/math.h"
#include "core/check/sim/fault.h"

namespace carina::rules {
namespace {

using sim::Extent;

// Each piece takes memory here, and a few registers can describe billions.
constexpr int64_t kMaxPieces = int64_t{1} << 24;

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

// A run of bytes that repeats `count` times, `stride` bytes apart.
struct Repeat {
  int64_t count, stride;
};

// Adds a run that repeats in two directions. Runs that meet become one, so a dense map costs the same at any size.
void AddLattice(std::vector<Extent>& extents, Extent run, Repeat inner, Repeat outer) {
  if (run.bytes.empty() || inner.count <= 0 || outer.count <= 0) return;
  for (Repeat* repeat : {&inner, &outer}) {
    if (repeat->stride >= 0) continue;
    const int64_t back = (repeat->count - 1) * repeat->stride;
    run.bytes = {run.bytes.begin + back, run.bytes.end + back};
    repeat->stride = -repeat->stride;
  }
  if (inner.stride > outer.stride) std::swap(inner, outer);
  for (Repeat* repeat : {&inner, &outer}) {
    if (repeat->stride > run.bytes.size()) continue;
    run.bytes.end += (repeat->count - 1) * repeat->stride;
    repeat->count = 1;
  }
  sim::Require(std::ssize(extents) + inner.count * outer.count <= kMaxPieces, sim::Rule::kLimit,
               "it touches a feature map in more than {} separate pieces", kMaxPieces);
  for (int64_t j = 0; j < outer.count; ++j) {
    for (int64_t i = 0; i < inner.count; ++i) {
      const int64_t shift = j * outer.stride + i * inner.stride;
      Extend(extents, {run.region, {run.bytes.begin + shift, run.bytes.end + shift}});
    }
  }
}

// Adds a box that lies within one tile of the map.
void AddTile(std::vector<Extent>& extents, const sim::FeatureMap& map, const sim::Box& box) {
  const auto run = [&](int64_t channel, int64_t elements) -> Extent {
    const int64_t address = map.Address(box.y.begin, box.x.begin, channel);
    return {map.region, {address, address + elements * map.element_bytes}};
  };
  const Repeat rows{box.y.size(), map.stride_y};
  if (!map.bricks) return AddLattice(extents, run(box.c.begin, box.c.size()), {box.x.size(), map.stride_x}, rows);

  // Whole bricks lie side by side along a row. The box may also take a part of one brick before them and after them.
  const int64_t first_whole = std::min(RoundUp(box.c.begin, isa::kBrickDepth), box.c.end);
  const int64_t end_whole = std::max(RoundDown(box.c.end, isa::kBrickDepth), first_whole);
  AddLattice(extents, run(first_whole, box.x.size() * isa::kBrickDepth),
             {(end_whole - first_whole) / isa::kBrickDepth, map.stride_c}, rows);
  for (const Range part : {Range{box.c.begin, first_whole}, Range{end_whole, box.c.end}})
    AddLattice(extents, run(part.begin, part.size()), {box.x.size(), isa::kBrickDepth * map.element_bytes}, rows);
}

// The parts of a range before a position, and from it on.
std::array<Range, 2> SplitAt(Range range, int64_t position) {
  return {Range{range.begin, std::min(range.end, position)}, Range{std::max(range.begin, position), range.end}};
}

}  // namespace

Footprint::Footprint(const Extent& extent) { Extend(extents_, extent); }

Footprint::Footprint(std::vector<Extent> extents) {
  if (!std::ranges::is_sorted(extents, StartsBefore)) std::ranges::stable_sort(extents, StartsBefore);
  extents_.reserve(extents.size());
  for (const Extent& extent : extents) Extend(extents_, extent);
}

Footprint Footprint::OfElements(const sim::FeatureMap& map, const sim::Box& box) {
  if (!map.in_memory()) return {};
  std::vector<Extent> extents;
  for (const Range columns : SplitAt(box.x, map.width0)) {
    for (const Range rows : SplitAt(box.y, columns.begin < map.width0 ? map.height0 : map.height1)) {
      if (!columns.empty() && !rows.empty() && !box.c.empty()) AddTile(extents, map, {rows, columns, box.c});
    }
  }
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
