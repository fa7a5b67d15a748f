// Pools, and reductions along axes.

#include <algorithm>
#include <cmath>

#include "core/base/math.h"
#include "core/frontend/common/layers.h"
#include "core/frontend/common/quantization.h"
#include "core/frontend/tflite/node.h"

namespace carina {
namespace {

using tflite::ElementType;

template <Pool::Kind kPool>
void ImportPool(Node& node) {
  GraphBuilder& b = node.builder();
  node.Value(0, {ElementType::kInt8, ElementType::kUint8, ElementType::kInt16});
  const ValueId input = node.Ranked(0, 4);
  TensorType result = b.type(input);
  const Window window = node.WindowOf(b.shape(input), node.options().Int("filter_height"),
                                      node.options().Int("filter_width"), false, result.shape);
  node.Set(b.Add(Pool{kPool, input, 0, window, node.Activation()}, result));
}

// The input of a reduction with each run of reduced axes merged into one.
struct Reduction {
  ValueId input;
  std::vector<int> axes;  // Empty if each result has one element.
  int64_t count = 1;      // Of the elements that make one result.
};

Reduction ReductionOf(const Node& node, ValueId input) {
  const Shape& shape = node.In(0).shape;
  std::vector<bool> is_reduced(shape.size());
  for (const int64_t axis : node.Ints(1, "axes")) {
    if (!shape.empty()) is_reduced[node.Axis(axis, node.In(0).rank())] = true;
  }
  Reduction reduction;
  Shape merged;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const bool extends_run = !reduction.axes.empty() && reduction.axes.back() == std::ssize(merged) - 1;
    if (is_reduced[axis]) reduction.count *= shape[axis];
    if (extends_run && (is_reduced[axis] || shape[axis] == 1)) {
      merged.back() *= shape[axis];
      continue;
    }
    if (is_reduced[axis] && shape[axis] > 1) reduction.axes.push_back(static_cast<int>(merged.size()));
    merged.push_back(shape[axis]);
  }
  // The longest goes first, and leaves the least for the others.
  std::ranges::stable_sort(reduction.axes, std::greater<>(), [&](int axis) { return merged[axis]; });
  reduction.input = node.builder().Reshaped(input, merged);
  return reduction;
}

ValueId SumOf(GraphBuilder& b, const Reduction& reduction, int64_t zero_point, DataType result,
              const Requant& requant) {
  if (reduction.axes.empty()) return b.Rescaled(reduction.input, zero_point, result, requant);
  ValueId sum = reduction.input;
  for (const int axis : reduction.axes) {
    const bool is_last = axis == reduction.axes.back();
    sum = b.Reduced(Reduce::Kind::kSum, sum, axis, std::exchange(zero_point, 0), is_last ? result : DataType::kInt32,
                    is_last ? requant : Requant{});
  }
  return sum;
}

void ImportMean(Node& node) {
  GraphBuilder& b = node.builder();
  const Reduction reduction = ReductionOf(node, node.Value(0));
  if (node.In(0).type == ElementType::kInt32) {
    return node.Set(Expr(Elementwise::Kind::kDiv, SumOf(b, reduction, 0, DataType::kInt32, {}), reduction.count));
  }
  const Quantized x = node.QuantizedIn(0), y = node.QuantizedOutLike(x);
  const Multiplier ratio = MultiplierOf(double{x.scale} / y.scale);
  const int bits = std::min(BitLength(reduction.count) - 1, 31 + ratio.exponent);
  const Scale scale = ScaleOf(Multiplier{(ratio.mantissa << bits) / reduction.count, ratio.exponent - bits});
  node.Set(SumOf(b, reduction, x.zero_point, y.type, node.Requantization(scale, node.rounding())));
}

void ImportReduceSum(Node& node) {
  GraphBuilder& b = node.builder();
  const Reduction reduction = ReductionOf(node, node.Value(0));
  if (node.In(0).type == ElementType::kInt32) return node.Set(SumOf(b, reduction, 0, DataType::kInt32, {}));
  const Quantized x = node.QuantizedIn(0), y = node.QuantizedOutLike(x);
  node.Set(SumOf(b, reduction, x.zero_point, y.type,
                 node.Requantization(ScaleOf(double{x.scale} / y.scale), node.rounding())));
}

template <Reduce::Kind kExtreme>
void ImportExtreme(Node& node) {
  GraphBuilder& b = node.builder();
  const Reduction reduction = ReductionOf(node, node.UpTo32Bits(0));
  ValueId extreme = reduction.input;
  for (const int axis : reduction.axes) extreme = b.Reduced(kExtreme, extreme, axis, 0, b.element(extreme));
  node.Set(extreme);
}

// The factors are multiplied in order, and each product is rescaled.
void ImportProduct(Node& node) {
  GraphBuilder& b = node.builder();
  const Reduction reduction = ReductionOf(node, node.Value(0));
  if (reduction.axes.size() > 1) throw Unsupported("its axes are not adjacent").Remedy("transpose its input first");
  LimitPieces(reduction.count, "factors in a product");
  const auto factor = [&](int64_t i) {
    return reduction.axes.empty() ? reduction.input : b.SlicedAlong(reduction.input, reduction.axes[0], i, 1);
  };
  ValueId product = factor(0);
  if (node.In(0).type == ElementType::kInt32) {
    for (int64_t i = 1; i < reduction.count; ++i) product = (Expr(product) * factor(i)).Emit(b);
    return node.Set(product);
  }
  const Quantized x = node.QuantizedIn(0), y = node.QuantizedOutLike(x);
  const Scale scale = NarrowScaleOf(x.scale / std::pow(double{y.scale}, 1.0 / static_cast<double>(reduction.count)));
  const int64_t largest = std::max(MaxOf(x.type) - x.zero_point, x.zero_point - MinOf(x.type));
  const auto widened = [&](ValueId value) { return b.Rescaled(value, x.zero_point, DataType::kInt32); };
  product = widened(product);
  for (int64_t i = 1, bound = largest; i < reduction.count; ++i) {
    const int64_t next = ApplyScale(bound * largest, scale, Rounding::kNatural);
    if (std::max(bound * largest, next) > INT32_MAX) throw Unsupported("its partial products can exceed 32 bits");
    bound = next;
    product = Copy(Expr(product) * widened(factor(i))).Scaled(scale, Rounding::kNatural).Emit(b);
  }
  node.Set(b.Rescaled(product, 0, y.type, node.Requantization(scale, Rounding::kNatural)));
}

template <Reduce::Kind kExtreme>
void ImportArgExtreme(Node& node) {
  const ValueId input = node.UpTo32Bits(0);
  const int axis = node.Axis(node.Ints(1, "axis", 1)[0], node.In(0).rank());
  node.Expect(node.Out().type == ElementType::kInt32 || node.Out().type == ElementType::kInt64,
              "its result must be int32 or int64");
  node.Set(node.builder().Reduced(kExtreme, input, axis, 0, node.OutType().element));
}

}  // namespace

std::span<const TfliteImporter> ReductionImporters() {
  using enum Reduce::Kind;
  static constexpr TfliteImporter kImporters[] = {
      {"AVERAGE_POOL_2D", ImportPool<Pool::Kind::kAverage>, "8 and 16 bits; any window and stride"},
      {"MAX_POOL_2D", ImportPool<Pool::Kind::kMax>, "8 and 16 bits; any window and stride"},
      {"MEAN", ImportMean, "8, 16 and 32 bits; any axes"},
      {"SUM", ImportReduceSum, "8, 16 and 32 bits; any axes; rounds and saturates as TFLite Micro does"},
      {"REDUCE_MAX", ImportExtreme<kMax>, "8, 16 and 32 bits; any axes"},
      {"REDUCE_MIN", ImportExtreme<kMin>, "8, 16 and 32 bits; any axes"},
      {"REDUCE_ANY", ImportExtreme<kMax>, "bool; any axes"},
      {"REDUCE_ALL", ImportExtreme<kMin>, "bool; any axes"},
      {"REDUCE_PROD", ImportProduct, "8, 16 and 32 bits; adjacent axes, while partial products fit 32 bits"},
      {"ARG_MAX", ImportArgExtreme<kArgMax>,
       "any axis; an int32 or int64 result; also of a float32 function of an 8- or 16-bit tensor"},
      {"ARG_MIN", ImportArgExtreme<kArgMin>,
       "any axis; an int32 or int64 result; also of a float32 function of an 8- or 16-bit tensor"},
  };
  return kImporters;
}

}  // namespace carina
