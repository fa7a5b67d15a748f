// Elementwise steps and reductions.

#include <algorithm>

#include "tests/fuzz/models/network.h"

namespace carina::fuzz {
namespace {

// The shape of `x`, now and then with some axes broadcast.
Shape PartnerShape(Network& n, int x) {
  Shape shape = n.ShapeOf(x);
  if (!n.OneIn(3)) return shape;
  for (int64_t& size : shape) size = n.OneIn(3) ? (size == 1 && n.Fits(8 * n[x].elements()) ? 2 : size) : 1;
  return n.OneIn(3) ? Shape{shape.back()} : shape;
}

Shape Broadcast(Shape a, Shape b) {
  if (a.size() < b.size()) std::swap(a, b);
  std::transform(b.rbegin(), b.rend(), a.rbegin(), a.rbegin(), std::ranges::max);
  return a;
}

// A partner with the same scale and zero point.
int Twin(Network& n, int x, const Shape& shape) {
  const int other = n.Partner(x, shape);
  return n[other].quantization == n[x].quantization ? other : n.Add("QUANTIZE", {other}, n.SameAs(x, shape));
}

std::optional<int> Arithmetic(Network& n, int x) {
  const bool squares = n.TypeOf(x) == ElementType::kInt8 && n.OneIn(10);
  const std::string type = squares ? "SQUARED_DIFFERENCE" : n.Pick({"ADD", "ADD", "ADD", "SUB", "MUL", "MUL"});
  int other = n.Partner(x, PartnerShape(n, x));
  if (n.OneIn(2)) std::swap(x, other);
  return n.Skew(n.Binary(type, x, other, n.DrawActivation()));
}

std::optional<int> Extreme(Network& n, int x) {
  const int other = Twin(n, x, PartnerShape(n, x));
  return n.Binary(n.Pick({"MAXIMUM", "MINIMUM"}), x, other);
}

std::optional<int> Activation(Network& n, int x) {
  if (n.OneIn(3)) return n.Unary(n.Pick({"LOGISTIC", "TANH"}), x);
  const bool is_int8 = n.TypeOf(x) == ElementType::kInt8;
  if (is_int8 && n.OneIn(3)) return n.Unary(n.Pick({"HARD_SWISH", "GELU", "EXP", "LOG", "RELU_0_TO_1"}), x);
  if (n.TypeOf(x) == ElementType::kInt16 && n.OneIn(6)) return n.Unary("EXP", x);
  if (n.TypeOf(x) != ElementType::kUint8 && n.OneIn(6)) return n.Skew(n.Unary("ABS", x));
  const int y = n.Skew(n.Unary(n.Pick({"RELU", "RELU6", "RELU_N1_TO_1", "LEAKY_RELU", "LEAKY_RELU"}), x));
  tflite::Operator& op = n.subgraph().operators.back();
  if (op.type == "LEAKY_RELU") op.options.fields["alpha"] = n.Pick({0.01, 0.2, 1.5, -0.5, 0.0});
  if (n.OneIn(3)) n[y].quantization = n[x].quantization;
  return y;
}

// x times its own sigmoid, or times that of its mean.
std::optional<int> Gate(Network& n, int x) {
  const bool squeezes = n[x].rank() == 4 && n.OneIn(2);
  return n.Binary("MUL", x, n.Unary("LOGISTIC", squeezes ? n.Reduce("MEAN", x, {1, 2}) : x));
}

std::optional<int> Prelu(Network& n, int x) {
  if (n.TypeOf(x) == ElementType::kInt16) return {};
  const int alpha = n.RandomConstant({n.OneIn(4) ? 1 : n[x].shape.back()}, n.TypeOf(x));
  n[alpha].quantization.scales[0] /= 8;
  return n.Skew(n.Add("PRELU", {x, alpha}, n.Like(n.TypeOf(x), n.ShapeOf(x))));
}

std::optional<int> Quantize(Network& n, int x) {
  using enum ElementType;
  const ElementType type = n.TypeOf(x) == kInt8 ? n.Pick({kInt8, kUint8, kInt16}) : n.Pick({n.TypeOf(x), kInt8});
  return n.Skew(n.Add("QUANTIZE", {x}, n.Like(type, n.ShapeOf(x))));
}

std::optional<int> Rows(Network& n, int x) {
  if (n[x].shape.back() > 400) return {};
  const bool plain = n.TypeOf(x) == ElementType::kInt16 || !n.OneIn(3);
  return n.Unary(plain ? "SOFTMAX" : n.Pick({"LOG_SOFTMAX", "L2_NORMALIZATION"}), x);
}

std::optional<int> Reduce(Network& n, int x) {
  Shape axes = {n.Axis(x)};
  if (const int other = n.Axis(x); other != axes[0] && n.OneIn(2)) axes.push_back(other);
  if (n[x].rank() == 4 && n.OneIn(2)) axes = {1, 2};
  const bool sums = n.TypeOf(x) != ElementType::kInt16 && n.OneIn(4);
  const std::string type = sums ? "SUM" : n.Pick({"MEAN", "MEAN", "MEAN", "REDUCE_MAX", "REDUCE_MIN"});
  const int y = n.Reduce(type, x, axes, std::ssize(axes) == n[x].rank() || !n.OneIn(3));
  if (sums) n[y].quantization.scales[0] *= 4;
  return type == "MEAN" ? n.Skew(y) : y;
}

// The result stays an output of the model, and the next step reads `x` again.
std::optional<int> ArgExtreme(Network& n, int x) {
  const int axis = n.OneIn(2) ? n[x].rank() - 1 : n.Axis(x);
  if (n.TypeOf(x) == ElementType::kInt16) return {};
  n.PositionOfExtreme(x, axis, !n.OneIn(3));
  return x;
}

std::optional<int> Select(Network& n, int x) {
  const int other = Twin(n, x, PartnerShape(n, x));
  const tflite::Tensor flags{.type = ElementType::kBool, .shape = Broadcast(n.ShapeOf(x), n.ShapeOf(other))};
  if (n[x].scale() >= 1 || flags.rank() > 4) return {};
  const auto compare = [&](int a, int b) {
    return n.Add(n.Pick({"EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"}), {a, b}, flags);
  };
  int condition = compare(x, other);
  if (n.OneIn(3)) condition = n.Add("LOGICAL_NOT", {condition}, flags);
  if (n.OneIn(3)) {
    const int second = compare(other, x);
    condition = n.Add(n.Pick({"LOGICAL_AND", "LOGICAL_OR"}), {condition, second}, flags);
  }
  return n.Add("SELECT_V2", {condition, x, other}, n.SameAs(x, flags.shape));
}

// Plain arithmetic between two casts.
std::optional<int> Int32(Network& n, int x) {
  const tflite::Tensor wide{.type = ElementType::kInt32, .shape = n.ShapeOf(x)};
  int value = n.Add("CAST", {x}, wide);
  for (int64_t left = n.Between(1, 3); left > 0; --left) {
    const std::string type = n.Pick({"ADD", "SUB", "MUL", "DIV", "FLOOR_DIV", "FLOOR_MOD", "RIGHT_SHIFT", "MAXIMUM",
                                     "MINIMUM", "BITWISE_XOR", "NEG", "ABS"});
    Shape constant(n.OneIn(2) ? 1 : wide.shape.back());
    for (int64_t& element : constant) element = n.Between(1, type == "RIGHT_SHIFT" ? 6 : 20);
    value = type == "NEG" || type == "ABS" ? n.Add(type, {value}, wide) : n.Add(type, {value, n.Ints(constant)}, wide);
  }
  return n.Add("CAST", {value}, n.SameAs(x, wide.shape));
}

}  // namespace

std::span<const Step> ArithmeticSteps() {
  static constexpr Step kSteps[] = {{20, Arithmetic}, {3, Extreme},  {12, Activation}, {4, Gate},
                                    {2, Prelu},       {4, Quantize}, {2, Rows},        {5, Reduce},
                                    {1, ArgExtreme},  {2, Select},   {2, Int32}};
  return kSteps;
}

}  // namespace carina::fuzz
