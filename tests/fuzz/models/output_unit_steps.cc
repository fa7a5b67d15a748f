// The patterns that the `output-unit` pass rewrites. Most pay only on maps larger than the other steps tend to leave.

#include "tests/fuzz/models/network.h"

namespace carina::fuzz {
namespace {

int64_t PixelsOf(const Shape& map) { return map[0] * map[1] * map[2]; }

// A cheap convolution, then a rectifier whose scales are near each other, as in a trained network.
std::optional<int> RectifiedLayer(Network& n, int x) {
  if (n.TypeOf(x) == ElementType::kInt16) return {};
  x = n.AsMap(x);
  const int64_t depth = n.Pick({8, 13, 16, 32, 40});
  if (!n.Fits(PixelsOf(n.ShapeOf(x)) * depth)) return {};
  x = n.Conv(x, depth);
  tflite::Tensor result = n.Like(n.TypeOf(x), n.ShapeOf(x));
  result.quantization.scales = {n[x].scale() * static_cast<float>(n.Between(400, 1400)) / 1000};
  if (n.OneIn(2))
    return n.Add("LEAKY_RELU", {x}, result, {"LeakyReluOptions", {{"alpha", n.Pick({0.01, 0.1, 0.2, 0.3})}}});
  const int alpha = n.RandomConstant({depth}, n.TypeOf(x));
  n[alpha].quantization.scales = {static_cast<float>(n.Between(10, 150)) / 10'000};
  return n.Add("PRELU", {x, alpha}, result);
}

std::optional<int> PooledRectifier(Network& n, int x) {
  const std::optional<int> rectified = RectifiedLayer(n, x);
  return rectified ? std::optional(n.Pool("MAX_POOL_2D", *rectified, {2, n.Between(2, 3), 2, 2})) : std::nullopt;
}

// As a network normalises its input.
std::optional<int> WithScalars(Network& n, int x) {
  for (int64_t left = n.Between(1, 2); left > 0; --left)
    x = n.Binary(n.Pick({"ADD", "SUB", "MUL"}), x, n.RandomConstant({}, n.TypeOf(x)));
  return x;
}

std::optional<int> BatchNormalisation(Network& n, int x) {
  const Shape channels = {n[x].shape.back()};
  x = n.Binary("MUL", x, n.RandomConstant(channels, n.TypeOf(x)));
  return n.Binary(n.Pick({"ADD", "SUB"}), x, n.RandomConstant(channels, n.TypeOf(x)), n.DrawActivation());
}

// Weights that do not repeat.
std::optional<int> AlignedResize(Network& n, int x) {
  if (n.TypeOf(x) != ElementType::kInt8) return {};
  x = n.AsMap(x);
  const Shape in = n.ShapeOf(x);
  const int64_t height = n.Between(in[1], 3 * in[1]), width = n.Between(in[2], 3 * in[2]);
  if (!n.Fits(in[0] * height * width * in[3] / 2)) return {};
  const bool aligns = !n.OneIn(3);
  return n.Resize("RESIZE_BILINEAR", x, height, width, aligns, !aligns && n.OneIn(2));
}

// The best class at each pixel stays an output of the model, and the next step reads `x` again.
std::optional<int> Segmentation(Network& n, int x) {
  if (n.TypeOf(x) == ElementType::kInt16) return {};
  const int map = n.AsMap(x);
  const int64_t classes = n.Between(2, n.Pick({5, 30, 130}));
  if (!n.Fits(PixelsOf(n.ShapeOf(map)) * classes)) return {};
  n.PositionOfExtreme(n.Conv(map, classes), 3);
  return x;
}

// A constant factor that goes wholly, or nearly so, into the scale.
std::optional<int> ConstantFactor(Network& n, int x) {
  if (n.TypeOf(x) == ElementType::kUint8) return {};
  const int64_t factor = n.TypeOf(x) == ElementType::kInt16 ? INT16_MAX : INT8_MAX;
  tflite::Tensor scalar = n.Like(n.TypeOf(x), {});
  scalar.quantization.zero_points = {0};
  tflite::Tensor result = n.SameAs(x, n.ShapeOf(x));
  result.quantization.scales[0] *= scalar.scale() * static_cast<float>(factor) * n.Pick({1.0F, 1.00001F, 0.9999F});
  return n.Add("MUL", {x, n.Constant(scalar, {factor})}, result);
}

}  // namespace

std::span<const Step> OutputUnitSteps() {
  static constexpr Step kSteps[] = {{4, RectifiedLayer},     {1, PooledRectifier}, {1, WithScalars},
                                    {2, BatchNormalisation}, {2, AlignedResize},   {2, Segmentation},
                                    {1, ConstantFactor}};
  return kSteps;
}

}  // namespace carina::fuzz
