// Steps with weights or windows.

#include <algorithm>

#include "tests/fuzz/models/network.h"

namespace carina::fuzz {
namespace {

using tflite::WindowSpec;

WindowSpec DrawWindow(Network& n, const Shape& input, bool dilates) {
  WindowSpec window;
  window.height = n.OneIn(10) ? n.Between(1, 11) : n.Pick({1, 1, 2, 3, 3, 3, 5});
  window.width = n.OneIn(4) ? n.Between(1, n.OneIn(4) ? 11 : 4) : window.height;
  window.stride_height = n.OneIn(12) ? n.Between(3, 6) : n.Pick({1, 1, 1, 2});
  window.stride_width = n.OneIn(6) ? n.Between(1, 4) : window.stride_height;
  if (dilates && n.OneIn(6)) {
    window.dilation_height = n.Between(1, 4);
    window.dilation_width = n.Between(1, 3);
  }
  const bool fits =
      (window.height - 1) * window.dilation_height < input[1] && (window.width - 1) * window.dilation_width < input[2];
  window.padding = fits && n.OneIn(3) ? tflite::kValid : tflite::kSame;
  window.activation = n.DrawActivation();
  return window;
}

// Gives the newest layer weights that other codings suit: 2:4 sparse, mostly zeros, or of few values.
int Prune(Network& n, int result) {
  if (!n.OneIn(4)) return result;
  const int index = n.subgraph().operators.back().inputs[1];
  tflite::Tensor weights = n[index];
  const int64_t zero = weights.zero_point(), kind = n.Between(0, 2);
  std::vector<int64_t> values;
  for (const uint8_t byte : weights.data) {
    const int64_t value = static_cast<int8_t>(byte - zero), channel = std::ssize(values) % weights.shape.back();
    const bool dropped = kind == 0 ? channel % 4 < 2 : kind == 1 && value % 8 != 0;
    values.push_back(zero + (dropped ? 0 : kind == 2 ? value / 40 * 40 : value));
  }
  weights.name.clear();
  const int pruned = n.Constant(weights, values);
  n.subgraph().operators.back().inputs[1] = pruned;
  return result;
}

std::optional<int> Conv(Network& n, int x) {
  x = n.AsMap(x);
  const Shape in = n.ShapeOf(x);
  const WindowSpec window = DrawWindow(n, in, true);
  const int64_t groups = n.OneIn(10) && in[3] % 2 == 0 ? (in[3] % 4 == 0 && n.OneIn(2) ? 4 : 2) : 1;
  const int64_t depth = n.OneIn(4) ? in[3] : (n.Depth() + groups - 1) / groups * groups;
  if (!n.Fits(Product(in) / in[3] * depth) || window.height * window.width * in[3] * depth > 60'000) return {};
  return n.Skew(Prune(n, n.Conv(x, depth, window, groups)));
}

std::optional<int> Depthwise(Network& n, int x) {
  x = n.AsMap(x);
  const int64_t multiplier = n.OneIn(6) ? n.Between(2, 4) : 1;
  if (!n.Fits(n[x].elements() * multiplier)) return {};
  return n.Skew(Prune(n, n.Depthwise(x, DrawWindow(n, n.ShapeOf(x), true), multiplier)));
}

// Small at both ends and large within, which invites a cascade.
std::optional<int> InvertedResidual(Network& n, int x) {
  x = n.AsMap(x);
  const int64_t depth = n[x].shape[3], wide = depth * n.Between(2, 4), stride = n.Pick({1, 1, 2});
  if (!n.Fits(n[x].elements() / depth * wide / 2) || depth * wide > 30'000) return {};
  const int expanded = n.Conv(x, wide, {.activation = tflite::kRelu6});
  const int64_t kernel = n.Pick({3, 3, 5});
  const int projected = n.Conv(n.Depthwise(expanded, {kernel, kernel, stride, stride}), depth);
  return stride == 1 ? n.Binary("ADD", x, projected) : projected;
}

// The weights of an earlier convolution, on another input and perhaps with another bias.
std::optional<int> SharedWeights(Network& n, int x) {
  const std::vector<tflite::Operator> earlier = n.subgraph().operators;
  for (const tflite::Operator& op : earlier) {
    if ((op.type != "CONV_2D" && op.type != "DEPTHWISE_CONV_2D") || op.inputs.size() < 3) continue;
    if (n.ShapeOf(op.inputs[0]) != n.ShapeOf(x) || n.TypeOf(op.inputs[0]) != n.TypeOf(x)) continue;
    std::vector<int> inputs = {x, op.inputs[1], op.inputs[2]};
    if (n.OneIn(2)) {
      tflite::Tensor bias = n[inputs[2]];
      bias.name.clear();
      inputs[2] = n.Constant(bias, Shape(bias.elements(), n.Between(-3000, 3000)));
    }
    return n.Add(op.type, inputs, n.SameAs(op.outputs[0], n.ShapeOf(op.outputs[0])), op.options);
  }
  return {};
}

std::optional<int> TransposeConv(Network& n, int x) {
  x = n.AsMap(x);
  const Shape in = n.ShapeOf(x);
  const int64_t stride = n.Pick({1, 2, 2, 2, 3}), depth = n.Depth();
  const WindowSpec window{n.Between(1, 5), n.Between(1, 5), stride, n.OneIn(4) ? n.Between(1, 4) : stride,
                          n.Pick({tflite::kSame, tflite::kValid})};
  if (!n.Fits(Product(in) / in[3] * depth * stride * window.stride_width) || in[3] * depth > 4000) return {};
  return n.Skew(n.TransposeConv(x, depth, window));
}

std::optional<int> FullyConnected(Network& n, int x) {
  const int64_t depth = n.Depth(), elements = n[x].elements();
  if (n.OneIn(2) && elements * depth < 100'000) x = n.Reshape(x, {1, elements});
  const int64_t inputs = n[x].shape.back();
  if (!n.Fits(elements / inputs * depth) || inputs * depth > 100'000) return {};
  return n.Skew(Prune(n, n.FullyConnected(x, depth, n.DrawActivation())));
}

std::optional<int> BatchMatMul(Network& n, int x) {
  Shape left = n.ShapeOf(x), right = left, result = left;
  const size_t rank = left.size();
  if (rank < 2 || rank > 5 || n.TypeOf(x) == ElementType::kUint8 || Product(left) > 3000) return {};
  const bool adjoint_x = n.OneIn(4), adjoint_y = n.OneIn(2);
  const int64_t rows = left[rank - (adjoint_x ? 1 : 2)], inner = left[rank - (adjoint_x ? 2 : 1)];
  const int64_t columns = n.OneIn(3) ? rows : n.Between(1, n.OneIn(4) ? 150 : 20);
  right[rank - 2] = adjoint_y ? columns : inner;
  right[rank - 1] = adjoint_y ? inner : columns;
  if (rank > 2 && n.OneIn(3)) right[0] = 1;
  result[rank - 2] = rows;
  result[rank - 1] = columns;
  if (!n.Fits(Product(result)) || !n.Fits(Product(right)) || Product(result) / rows > 400) return {};
  const int other = n.Partner(x, right);
  tflite::Tensor product = n.Like(n.TypeOf(x), result);
  product.quantization.scales[0] *= 4 + static_cast<float>(inner) / 4;
  return n.Add("BATCH_MATMUL", {x, other}, product,
               {"BatchMatMulOptions", {{"adj_x", adjoint_x}, {"adj_y", adjoint_y}}});
}

std::optional<int> Pool(Network& n, int x) {
  x = n.AsMap(x);
  const Shape in = n.ShapeOf(x);
  const WindowSpec window = n.OneIn(8) ? WindowSpec{in[1], in[2], 1, 1, tflite::kValid} : DrawWindow(n, in, false);
  return n.Pool(n.Pick({"MAX_POOL_2D", "AVERAGE_POOL_2D"}), x, window);
}

std::optional<int> Resize(Network& n, int x) {
  x = n.AsMap(x);
  const Shape in = n.ShapeOf(x);
  const int64_t factor = n.Pick({0, 0, 2, 2, 2, 3, 4}), flags = n.Between(0, 2);
  const auto resized = [&](int64_t size) {
    return factor == 0 ? n.Between(1, 2 * size + 3) : flags == 1 ? (size - 1) * factor + 1 : size * factor;
  };
  const Shape out = {in[0], resized(in[1]), resized(in[2]), in[3]};
  if (!n.Fits(Product(out))) return {};
  // The uint8 bilinear kernel works in floating point.
  const bool bilinear = n.TypeOf(x) != ElementType::kUint8 && n.OneIn(2);
  return n.Resize(bilinear ? "RESIZE_BILINEAR" : "RESIZE_NEAREST_NEIGHBOR", x, out[1], out[2], flags == 1, flags == 2);
}

}  // namespace

std::span<const Step> LayerSteps() {
  static constexpr Step kSteps[] = {{30, Conv},         {14, Depthwise},    {8, InvertedResidual},
                                    {8, SharedWeights}, {4, TransposeConv}, {4, FullyConnected},
                                    {3, BatchMatMul},   {10, Pool},         {4, Resize}};
  return kSteps;
}

}  // namespace carina::fuzz
