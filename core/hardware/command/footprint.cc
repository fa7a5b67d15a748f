#include "core/hardware/command/footprint.h"

#include <algorithm>

#include "core/base/math.h"
#include "core/hardware/isa/fields.h"

namespace carina {
namespace {

// Within a row, a box is `count` runs of `bytes`, `stride` apart.
struct RowRuns {
  int64_t first, count, stride, bytes;
};

RowRuns RunsOf(const FeatureMap& map, const npu::Box& box) {
  const int64_t element = SizeOf(map.type), width = box[1].size();
  if (map.bricks) {
    const int64_t brick = box[2].begin / isa::kBrickDepth;
    return {box[1].begin * map.stride_x + brick * map.stride_c, CeilDiv(box[2].end, isa::kBrickDepth) - brick,
            map.stride_c, width * map.stride_x};
  }
  const int64_t first = box[1].begin * map.stride_x + box[2].begin * element, pixel = box[2].size() * element;
  return map.stride_x == pixel ? RowRuns{first, 1, 0, width * pixel} : RowRuns{first, width, map.stride_x, pixel};
}

}  // namespace

std::array<Span, 2> BoundsOf(const FeatureMap& map) {
  const RowRuns runs = RunsOf(map, npu::WholeOf(map.shape));
  const int64_t across = (runs.count - 1) * runs.stride;
  const auto bounds = [&](int64_t first_row, int64_t end_row) -> Span {
    if (end_row <= first_row) return {};
    const int64_t first = map.RowAddress(first_row), last = map.RowAddress(end_row - 1);
    return {map.region,
            {std::min(first, last) + std::min<int64_t>(across, 0),
             std::max(first, last) + std::max<int64_t>(across, 0) + runs.bytes}};
  };
  return {bounds(0, std::min(map.wrap_row, map.shape.height)), bounds(map.wrap_row, map.shape.height)};
}

bool MayOverlap(const FeatureMap& map, const Span& span) {
  return map.region == span.region &&
         std::ranges::any_of(BoundsOf(map), [&](const Span& part) { return part.Overlaps(span); });
}

bool MayOverlap(const FeatureMap& a, const FeatureMap& b) {
  return a.region == b.region &&
         std::ranges::any_of(BoundsOf(b), [&](const Span& part) { return MayOverlap(a, part); });
}

ByteSet BytesOf(const FeatureMap& map, const npu::Box& box) {
  const RowRuns runs = RunsOf(map, box);
  ByteSet bytes;
  bytes.reserve(box[0].size() * runs.count);
  for (int64_t y = box[0].begin; y < box[0].end; ++y) {
    for (int64_t k = 0, at = map.RowAddress(y) + runs.first; k < runs.count; ++k, at += runs.stride) {
      bytes.push_back({at, at + runs.bytes});
    }
  }
  if (!std::ranges::is_sorted(bytes)) std::ranges::sort(bytes);
  return bytes;
}

bool Intersect(const ByteSet& a, const ByteSet& b) {
  // All runs of a set have one length, so their ends are in order too.
  if (a.empty() || b.empty() || a.back().end <= b.front().begin || b.back().end <= a.front().begin) return false;
  for (auto i = a.begin(), j = b.begin(); i != a.end() && j != b.end();) {
    if (i->Overlaps(*j)) return true;
    ++(i->end <= j->begin ? i : j);
  }
  return false;
}

}  // namespace carina
