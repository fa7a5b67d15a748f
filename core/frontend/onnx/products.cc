// MatMul and Gemm.

#include <algorithm>

#include "core/frontend/onnx/call.h"
#include "core/frontend/onnx/elementwise.h"
#include "core/frontend/onnx/layers.h"
#include "core/frontend/onnx/layout.h"
#include "core/frontend/onnx/moves.h"

namespace carina::onnx {
namespace {

// The rows of `x` may lie in any order, and so may the elements of a row if the weights are reordered to match. So a
// map that was flattened as NCHW is read as it is stored.
Value Dense(Builder& b, const Value& x, Weights weights, std::vector<double> bias, const Goal& goal) {
  const int64_t outputs = weights.values.shape[0], depth = x.shape.back();
  const int leading = x.rank() - 1;
  Shape split = x.shape, parts = PartsOfLastAxis(x);
  split.pop_back();
  split.insert(split.end(), parts.begin(), parts.end());
  const Value rows = Reshaped(b, x, split);
  Order order = OrderFor(b, rows);
  std::ranges::stable_partition(order, [&](int axis) { return axis < leading; });

  Order weight_order = {0};
  for (const int axis : std::span(order).subspan(leading)) weight_order.push_back(axis - leading + 1);
  parts.insert(parts.begin(), outputs);
  weights.values = Reshaped(b, Transposed(b, Reshaped(b, weights.values, parts), weight_order), {outputs, depth});

  const int64_t count = x.elements() / depth;
  const Layer layer{"FULLY_CONNECTED", {"FullyConnectedOptions", {}}, weights, std::move(bias), {count, outputs}};
  const int result = AddLayer(b, Reshaped(b, Transposed(b, rows, order), {count, depth}), layer, goal);
  Shape shape = x.shape;
  shape.back() = outputs;
  order.resize(leading);
  order.push_back(leading);
  return Held(result, shape, order);
}

Value SwappedRowsAndColumns(Builder& b, const Value& matrices) {
  return Transposed(b, matrices, WithLast(PlainOrder(matrices.rank()), {matrices.rank() - 2}));
}

void ExpectMultipliable(const Value& left, const Value& right) {
  Expect(left.shape.back() == right.shape.end()[-2], "the shapes {} and {} cannot be multiplied", ShapeText(left.shape),
         ShapeText(right.shape));
}

// Both have a rank of at least 2.
Value Product(Builder& b, const Value& left, const Value& right, const Goal& goal) {
  ExpectMultipliable(left, right);
  Shape shape = JointShape({{left.shape.begin(), left.shape.end() - 2}, {right.shape.begin(), right.shape.end() - 2}});
  shape.insert(shape.end(), {left.shape.end()[-2], right.shape.back()});
  const Value columns = SwappedRowsAndColumns(b, right);
  if (right.constant && right.rank() == 2) return Dense(b, left, WeightsOf(b, columns), {}, goal);
  if (left.constant && left.rank() == 2 && left.quantization.axis == 0)
    return SwappedRowsAndColumns(b, Dense(b, columns, WeightsOf(b, left), {}, goal));

  // A constant with several scales takes int16, if that is close enough.
  const auto depth = static_cast<double>(left.shape.back());
  const std::vector<Encoding> encodings = EncodingsToCompute(
      b, {{left, std::sqrt(depth) * LargestOf(b, right)}, {right, std::sqrt(depth) * LargestOf(b, left)}}, goal);
  const std::vector<int> inputs = {TensorOf(b, left, PlainOrder(left.rank()), encodings[0]),
                                   TensorOf(b, columns, PlainOrder(right.rank()), encodings[1])};
  const int product = b.Add("BATCH_MATMUL", inputs, encodings[2], shape, {"BatchMatMulOptions", {{"adj_y", 1}}});
  return Held(product, shape, PlainOrder(static_cast<int>(shape.size())));
}

// A vector counts as a matrix of one row on the left, and of one column on the right.
void TranslateMatMul(Call& call) {
  Builder& b = call.b;
  const Value &left = call.Floats(0, 1), &right = call.Floats(1, 1);
  const Value rows = Reshaped(b, left, WithRank(left.shape, 2));
  const Value product =
      Product(b, rows, right.rank() == 1 ? Reshaped(b, right, {right.shape[0], 1}) : right, call.goal);
  Shape shape = product.shape;
  if (left.rank() == 1) shape.erase(shape.end() - 2);
  if (right.rank() == 1) shape.pop_back();
  call.Give(Reshaped(b, product, shape));
}

void TranslateGemm(Call& call) {
  Builder& b = call.b;
  const auto matrix = [&](int input, std::string_view flag) {
    Expect(call.Floats(input).rank() == 2, "input {} is no matrix: it is {}", input, ShapeText(call.In(input).shape));
    return call.Int(flag) != 0 ? SwappedRowsAndColumns(b, call.In(input)) : call.In(input);
  };
  const Value left = matrix(0, "transA"), right = matrix(1, "transB");
  ExpectMultipliable(left, right);
  const double alpha = call.Float("alpha", 1), beta = call.Float("beta", 1);
  const auto times = [&](const Value& value, double factor, const Goal& goal = {}) {
    return factor == 1 ? value : Apply(b, "MUL", {value, Scalar(factor)}, goal);
  };
  const Value addend = call.Has(2) ? times(call.Floats(2), beta) : Scalar(0);
  const Shape shape = {left.shape[0], right.shape[1]};
  Expect(JointShape({shape, addend.shape}) == shape, "its bias {} does not suit its result {}", ShapeText(addend.shape),
         ShapeText(shape));

  if (right.constant && addend.constant && WithRank(addend.shape, 2)[0] == 1) {
    Weights weights = WeightsOf(b, SwappedRowsAndColumns(b, right));
    const bool has_scales = !weights.scales.empty();
    const double sign = alpha < 0 ? -1 : 1, factor = has_scales ? sign : alpha;
    if (factor != 1) weights.values = Apply(b, "MUL", {weights.values, Scalar(factor, weights.values.type)});
    for (float& scale : weights.scales) scale = static_cast<float>(std::min(scale * sign * alpha, kMostScale));
    const Array given = NumbersOf(b, addend);
    std::vector<double> bias;
    for (int64_t k = 0; k < shape[1]; ++k) bias.push_back(given[k % given.size()]);
    return call.Give(Dense(b, left, weights, bias, call.goal));
  }
  if (!call.Has(2) && alpha == 1) return call.Give(Product(b, left, right, call.goal));
  // The product can lie as far beyond the goal as the addend brings it back.
  const double reach = LargestOf(b, addend) + (call.goal ? LargestOn(*call.goal) : HUGE_VAL);
  const bool fits_int16 = call.goal && alpha != 0 && GridUpTo(reach).scale <= call.goal->scale / 4;
  const Value product = Product(b, left, right, fits_int16 ? Goal(GridUpTo(reach / std::abs(alpha))) : std::nullopt);
  const Value scaled = times(product, alpha, fits_int16 ? Goal(GridUpTo(reach)) : std::nullopt);
  call.Give(Apply(b, "ADD", {scaled, addend}, call.goal));
}

}  // namespace

std::span<const Translator> ProductTranslators() {
  static constexpr Translator kTranslators[] = {
      {"Gemm", TranslateGemm, "all attributes"},
      {"MatMul", TranslateMatMul, "any ranks; fastest if one side is a constant matrix"},
  };
  return kTranslators;
}

}  // namespace carina::onnx
