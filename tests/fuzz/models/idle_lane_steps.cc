// Steps that would leave lanes of the MAC array without useful work: layers of few channels, and dead channels.

#include <algorithm>

#include "tests/fuzz/models/network.h"

namespace carina::fuzz {
namespace {

// A first layer, on the same elements as an image of few channels.
std::optional<int> Stem(Network& n, int x) {
  const int64_t elements = n[x].elements(), depth = n.Between(1, 4), width = n.Pick({8, 12, 16, 24, 30, 48});
  const int64_t height = elements / depth / width, outputs = n.Pick({1, 2, 3, 8, 16, 24});
  if (height == 0 || !n.Fits(height * width * outputs / 2)) return {};
  const int image =
      n.Reshape(n.Slice(n.Reshape(x, {elements}), {0}, {height * width * depth}), {1, height, width, depth});
  tflite::WindowSpec window{n.Between(1, std::min<int64_t>(height, 5)), n.Between(1, 7), n.Between(1, 2),
                            n.Between(1, 3)};
  window.padding = n.OneIn(3) ? tflite::kValid : tflite::kSame;
  if (window.padding == tflite::kSame && n.OneIn(5)) window.dilation_width = 2;
  return n.OneIn(3) ? n.Depthwise(image, window, n.Pick({1, 1, 2, 4})) : n.Conv(image, outputs, window);
}

// Sets the newest layer's weights to zero for most of its output channels, or of its input channels.
void KillChannels(Network& n, bool of_outputs) {
  tflite::Tensor weights = n[n.subgraph().operators.back().inputs[1]];
  const int64_t channels = of_outputs ? weights.shape.front() : weights.shape.back();
  const int64_t run = of_outputs ? weights.elements() / channels : 1;
  std::vector<bool> is_live;
  while (std::ssize(is_live) < channels) is_live.push_back(n.OneIn(3));
  std::vector<int64_t> values;
  for (const uint8_t byte : weights.data)
    values.push_back(is_live[std::ssize(values) / run % channels] ? byte : weights.zero_point());
  weights.name.clear();
  const int killed = n.Constant(weights, values);
  n.subgraph().operators.back().inputs[1] = killed;
}

// A block whose inner channels are mostly constant or unread.
std::optional<int> DeadChannels(Network& n, int x) {
  x = n.AsMap(x);
  const Shape s = n.ShapeOf(x);
  const int64_t depth = n.Between(12, 48);
  if (s[3] > 200 || !n.Fits(Product(s) / s[3] * depth)) return {};
  const auto window = [&] {
    const int64_t side = n.Pick<int64_t>({1, 1, std::min({s[1], s[2], int64_t{3}})});
    return tflite::WindowSpec{side, side, 1, 1, tflite::kSame, n.DrawActivation()};
  };
  int inner = n.Conv(x, depth, window());
  if (!n.OneIn(3)) KillChannels(n, true);
  for (int64_t left = n.Between(0, 2); left > 0; --left) {
    const int64_t kind = n.Between(0, 4);
    if (kind == 0) inner = n.Depthwise(inner, window());
    if (kind == 1) inner = n.Pool(n.Pick({"MAX_POOL_2D", "AVERAGE_POOL_2D"}), inner, window());
    if (kind == 2) inner = n.Unary("LOGISTIC", inner);
    if (kind == 3) inner = n.Binary("MUL", inner, n.RandomConstant({depth}, n.TypeOf(inner)));
    if (kind == 4) inner = n.Binary("ADD", inner, n.Conv(x, depth));
  }
  const int result = n.Conv(inner, n.Between(1, 20), window());
  if (n.OneIn(2)) KillChannels(n, false);
  return result;
}

}  // namespace

std::span<const Step> IdleLaneSteps() {
  static constexpr Step kSteps[] = {{3, Stem}, {4, DeadChannels}};
  return kSteps;
}

}  // namespace carina::fuzz
