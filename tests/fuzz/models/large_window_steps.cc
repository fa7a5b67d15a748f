// Steps whose windows are beyond the registers, or faster in stages.

#include <algorithm>

#include "tests/fuzz/models/network.h"

namespace carina::fuzz {
namespace {

// The map itself, or its pixels as one row or one column.
int MapOrSequence(Network& n, int x) {
  x = n.AsMap(x);
  const Shape s = n.ShapeOf(x);
  if (n.OneIn(2)) return x;
  return n.Reshape(x, n.OneIn(2) ? Shape{s[0], 1, s[1] * s[2], s[3]} : Shape{s[0], s[1] * s[2], 1, s[3]});
}

std::optional<int> Dilated(Network& n, int x) {
  x = MapOrSequence(n, x);
  const Shape s = n.ShapeOf(x);
  if (s[3] > 200) return {};
  tflite::WindowSpec window{s[1] == 1 ? 1 : n.Pick({1, 2, 3, 3, 5}), s[2] == 1 ? 1 : n.Pick({1, 2, 3, 3, 5})};
  window.dilation_height = n.Between(1, std::min<int64_t>(s[1] + 2, 70));
  window.dilation_width = n.Between(1, std::min<int64_t>(s[2] + 2, 70));
  window.stride_height = n.Pick({1, 1, 1, 1, 2, 4});
  window.stride_width = n.Pick({1, 1, 1, 1, 2, 4});
  const bool fits =
      (window.height - 1) * window.dilation_height < s[1] && (window.width - 1) * window.dilation_width < s[2];
  window.padding = fits && n.OneIn(2) ? tflite::kValid : tflite::kSame;
  return n.OneIn(2) ? n.Depthwise(x, window) : n.Conv(x, n.Between(1, s[3] + 2), window);
}

std::optional<int> LargeWindow(Network& n, int x) {
  x = n.AsMap(x);
  const Shape s = n.ShapeOf(x);
  tflite::WindowSpec window{n.Between(1, std::min<int64_t>(s[1], 13)), n.Between(1, std::min<int64_t>(s[2], 13))};
  window.stride_height = n.Pick<int64_t>({1, 2, 4, window.height});
  window.stride_width = n.Pick<int64_t>({1, 2, 4, window.width});
  window.padding = n.OneIn(2) ? tflite::kValid : tflite::kSame;
  return n.OneIn(3) ? n.Depthwise(x, window) : n.Pool(n.Pick({"MAX_POOL_2D", "AVERAGE_POOL_2D"}), x, window);
}

std::optional<int> LongReduction(Network& n, int x) {
  const int64_t elements = n[x].elements(), outer = n[x].shape[0], inner = elements / outer % 3 == 0 ? 3 : 1;
  const int rows = n.Reshape(x, {outer, elements / outer / inner, inner});
  return n.Reduce(n.Pick({"MEAN", "SUM", "REDUCE_MAX"}), rows, {1});
}

}  // namespace

std::span<const Step> LargeWindowSteps() {
  static constexpr Step kSteps[] = {{3, Dilated}, {2, LargeWindow}, {1, LongReduction}};
  return kSteps;
}

}  // namespace carina::fuzz
