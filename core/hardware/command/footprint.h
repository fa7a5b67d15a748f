#pragma once

// The bytes that commands touch.

#include <vector>

#include "core/hardware/command/command.h"

namespace carina {

// The least spans that hold the rows before and after a map's wrap. The second is empty if it does not wrap.
std::array<Span, 2> BoundsOf(const FeatureMap& map);

// Judged by bounds, so maps that interleave count as overlapping.
bool MayOverlap(const FeatureMap& map, const Span& span);
bool MayOverlap(const FeatureMap& a, const FeatureMap& b);

// The exact bytes of a part of a map, in address order. Bricks count whole, padding lanes included.
using ByteSet = std::vector<Range>;
ByteSet BytesOf(const FeatureMap& map, const npu::Box& box);
bool Intersect(const ByteSet& a, const ByteSet& b);

}  // namespace carina
