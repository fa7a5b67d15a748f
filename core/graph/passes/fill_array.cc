#include <algorithm>
#include <utility>

#include "core/base/math.h"
#include "core/graph/passes/passes.h"

namespace carina {
namespace {

// The array takes eight input channels at a time, so a convolution of one channel leaves seven eighths of it idle. With
// the kernel's width as depth they all work. Padding along x must then be in memory, which costs a copy of the input.
std::optional<ValueId> FoldWidth(Rewriter& graph, const Conv& conv, const TensorType& type) {
  const TensorType input = graph.type(conv.input);
  const WindowAxis &y = conv.window.y, &x = conv.window.x;
  if (conv.folds_width || conv.groups != 1 || x.kernel == 1 || x.dilation != 1 || input.depth() > 4 ||
      !graph.graph()[conv.weights].constant || y.stride > kMaxStride || x.stride > kMaxStride ||
      y.dilation > kMaxDilation || y.extent() > kMaxConvHeight || y.extent() * x.kernel > kMaxConvArea) {
    return std::nullopt;
  }
  // Rough cycles for one output pixel. Each row of its window is now a short read of its own.
  constexpr int64_t kCyclesOfShortRead = 6, kCyclesOfOperation = 250, kOutputCost = 64;
  const int64_t macs = graph.accelerator().macs, outputs = RoundUp(type.depth(), 8),
                pixels = type.elements() / type.depth();
  const auto mac_cycles = [&](int64_t taps, int64_t depth) {
    return pixels * RoundUp(taps, 4) * RoundUp(depth, 8) * SizeOf(input.element) * outputs / macs;
  };
  const int64_t after = x.PadAfter(input.shape[2], type.shape[2]);
  const int64_t borders = (x.pad_before > 0 ? 1 : 0) + (after > 0 ? 1 : 0);
  const int64_t copy = borders == 0
                           ? 0
                           : (borders + 1) * kCyclesOfOperation + borders * input.shape[1] * kCyclesOfShortRead +
                                 input.elements() * kOutputCost / std::min<int64_t>(macs, 256);
  const int64_t folded =
      std::max({mac_cycles(y.kernel, x.kernel * input.depth()), pixels * outputs * kOutputCost / macs,
                pixels * (y.stride + 1) * kCyclesOfShortRead});
  if (4 * (folded + copy) > 3 * mac_cycles(conv.window.taps(), input.depth())) return std::nullopt;

  Conv wide = conv;
  wide.input = graph.Padded(conv.input, {0, 0, std::exchange(wide.window.x.pad_before, 0), 0}, {0, 0, after, 0},
                            conv.input_zero_point);
  wide.folds_width = true;
  return graph.Add(std::move(wide), type);
}

// add(pad(x), y), where the pad adds channels -> add(x, some of y) beside add(a scalar, the rest of y). That saves
// writing the padding and reading it back.
std::optional<ValueId> SplitPaddedSum(Rewriter& graph, const Elementwise& sum, const TensorType& type) {
  if (!sum.b || SizeOf(type.element) != 1 || sum.requant.per_channel()) return std::nullopt;
  for (const bool is_first : {true, false}) {
    const ValueId padded = is_first ? sum.a.value : sum.b->value, other = is_first ? sum.b->value : sum.a.value;
    const std::optional<Pad> pad = graph.ProducerAs<Pad>(padded);
    if (!pad || !graph.HasOneUse(padded) || graph.shape(padded) != type.shape || graph.shape(other) != type.shape ||
        other == padded)
      continue;
    const int axis = type.rank() - 1;
    const int64_t depth = graph.type(pad->input).depth();
    // A cut within a brick would force both maps out of bricks.
    if (graph.type(pad->input).elements() / depth != type.elements() / type.depth() || pad->before[axis] != 0 ||
        (depth % 16 != 0 && type.depth() > 32))
      continue;
    const auto part = [&](ValueId value, int64_t first, int64_t count) {
      Elementwise piece = sum;
      (is_first ? piece.a.value : piece.b->value) = value;
      (is_first ? piece.b->value : piece.a.value) = graph.SlicedAlong(other, axis, first, count);
      TensorType piece_type = type;
      piece_type.shape[axis] = count;
      return graph.Add(std::move(piece), piece_type);
    };
    const ValueId with_data = part(pad->input, 0, depth);
    return graph.Concatenated(
        {with_data, part(graph.Scalar(graph.element(padded), pad->value), depth, type.depth() - depth)}, axis);
  }
  return std::nullopt;
}

}  // namespace

std::vector<Rule> FillArrayRules() {
  return {{"fold-width", On<Conv, FoldWidth>}, {"split-padded-sum", On<Elementwise, SplitPaddedSum>}};
}

}  // namespace carina
