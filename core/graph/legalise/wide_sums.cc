#include "core/graph/legalise/wide_sums.h"

#include <algorithm>
#include <cstdlib>

#include "core/base/math.h"
#include "core/graph/ir/interpreter.h"
#include "core/graph/legalise/long_number.h"

namespace carina::legalise {
namespace {

// No part of a sum is larger, which leaves LongNumber the room that it needs at the end of int32.
constexpr int64_t kLargestPart = Pow2(31) - Pow2(15);

// The product without its lowest digits, through what is left of a Requant after its scale.
ValueId Stored(Rewriter& graph, LongNumber& product, int digits, Requant requant, const TensorType& type) {
  const bool saturates = requant.table || SizeOf(type.element) < 4;
  const ValueId value = graph.Broadcast(product.WithoutDigits(digits, saturates), type.shape);
  requant.bias.clear();
  requant.scales = {{}};
  requant.rounding = Rounding::kNatural;
  return Finished(graph, value, requant, type.element);
}

// All channels get the same shift, of whole digits, and a longer multiplier to make up for it.
ValueId Requantised(Rewriter& graph, LongNumber& sum, const Requant& requant, const TensorType& type) {
  sum.Add(LongConstant{{std::ssize(requant.bias)}, {requant.bias.begin(), requant.bias.end()}});
  const int largest_shift = std::ranges::max(requant.scales, {}, &Scale::shift).shift;
  const int digits = static_cast<int>(CeilDiv(largest_shift, LongNumber::kDigitBits));
  const Shape shape = {std::ssize(requant.scales)};
  LongConstant factor{shape, {}}, nudge{shape, {}}, less_if_negative{shape, {}};
  for (const Scale& scale : requant.scales) {
    const Int128 unit = Int128{1} << (digits * LongNumber::kDigitBits - scale.shift);
    const Int128 half = requant.rounding == Rounding::kFloor ? 0 : (Int128{1} << scale.shift) >> 1;
    const int64_t second = requant.rounding == Rounding::kDouble && scale.shift > 31 ? Pow2(30) : 0;
    const bool ties_go_down = requant.rounding == Rounding::kAwayFromZero && scale.shift > 0;
    factor.values.push_back(unit * scale.multiplier);
    nudge.values.push_back(unit * (half + second));
    less_if_negative.values.push_back(unit * (ties_go_down ? 1 : 2 * second));
  }
  LongNumber product = sum.Times(factor);
  product.Add(nudge);
  product.AddProduct(sum.Sign(), less_if_negative);
  return Stored(graph, product, digits, requant, type);
}

int64_t LargestOf(DataType type, int64_t zero_point) {
  return std::max(zero_point - MinOf(type), MaxOf(type) - zero_point);
}

// The largest sum of the magnitudes of one output channel's weights.
int64_t LargestWeightSum(const Tensor& weights, int64_t zero_point) {
  const int64_t elements = weights.type().elements(), length = elements / weights.type().shape[0];
  int64_t largest = 0;
  for (int64_t first = 0; first < elements; first += length) {
    int64_t total = 0;
    for (int64_t k = first; k < first + length; ++k) total += std::abs(weights[k] - zero_point);
    largest = std::max(largest, total);
  }
  return largest;
}

// The taps along an axis, or with axis 3 the input channels, of a convolution that has no padding.
Conv PartOf(Rewriter& graph, Conv op, int axis, Range taps) {
  const Tensor weights = graph.constant(op.weights).value();
  TensorType kept = weights.type();
  kept.shape[axis] = taps.size();
  Lattice at = UnitLattice(4);
  at.begin[axis] = taps.begin;
  op.weights = graph.Constant(Evaluate(Slice{op.weights, at}, {&weights, 1}, kept));
  Range inputs = taps;
  if (axis != 3) {
    WindowAxis& window = axis == 1 ? op.window.y : op.window.x;
    inputs = {taps.begin * window.dilation, graph.shape(op.input)[axis] - (window.kernel - taps.end) * window.dilation};
    window.kernel = taps.size();
  }
  op.input = graph.SlicedAlong(op.input, axis, inputs.begin, inputs.size());
  return op;
}

// Halves the kernel along its longest axis until the sums fit.
void CollectParts(Rewriter& graph, const Conv& op, const Shape& result, std::vector<ValueId>& parts) {
  const int64_t largest = LargestOf(graph.element(op.input), op.input_zero_point);
  if (LargestWeightSum(graph.constant(op.weights).value(), op.weight_zero_point) <= kLargestPart / largest) {
    LimitListed(std::ssize(parts) + 1, LongNumber::kMaxTerms);
    parts.push_back(graph.Add(op, {kInt32, result}));
    return;
  }
  const Shape filter = graph.shape(op.weights);
  const int axis = static_cast<int>(std::max_element(filter.begin() + 1, filter.end()) - filter.begin());
  for (const Range taps : {Range{0, filter[axis] / 2}, Range{filter[axis] / 2, filter[axis]}})
    CollectParts(graph, PartOf(graph, op, axis, taps), result, parts);
}

// Without the Requant.
LongNumber SumOf(Rewriter& graph, Conv op, const Shape& result) {
  op.requant = {};
  op.folds_width = false;
  op.input = PaddedFor(graph, op.input, op.window, result, op.input_zero_point);
  std::vector<ValueId> parts;
  CollectParts(graph, op, result, parts);
  LongNumber sum(graph);
  for (const ValueId part : parts) sum.Add(part);
  return sum;
}

Conv AsConv(Rewriter& graph, const Pool& op) {
  const int64_t depth = graph.shape(op.input)[3];
  const ValueId ones = Filled(graph, {DataType::kInt8, {depth, op.window.y.kernel, op.window.x.kernel, 1}}, 1);
  return {op.input, ones, op.input_zero_point, 0, depth, op.window, op.requant};
}

// A factor of a product, which counts 2^shift times.
struct Factor {
  ValueId value;
  int64_t zero_point;
  int shift;
};

std::vector<Factor> BytesOf(Rewriter& graph, ValueId value, int64_t zero_point) {
  Shape pairs = graph.shape(value);
  pairs.push_back(2);
  const ValueId low = graph.LowBytes(value, DataType::kUint8);
  const ValueId high = graph.SlicedAlong(graph.Bitcast(value, {DataType::kInt8, pairs}), 3, 1, 1);
  return {{low, zero_point & 255, 0}, {graph.Reshaped(high, graph.shape(value)), zero_point >> 8, 8}};
}

}  // namespace

ValueId WideProduct(Rewriter& graph, Conv op, const TensorType& type) {
  const Requant requant = op.requant;
  LongNumber sum = SumOf(graph, std::move(op), type.shape);
  return Requantised(graph, sum, requant, type);
}

// The operands are taken byte by byte. Constant bytes are the weights of a convolution, which can read 16 bits.
ValueId WideProduct(Rewriter& graph, const MatMul& op, const TensorType& type) {
  const bool keeps_left = graph.constant(op.right) && op.left_zero_point == 0;
  const int64_t length = graph.shape(op.left)[2], run = kLargestPart / UINT8_MAX / (keeps_left ? Pow2(15) : UINT8_MAX);
  LimitListed(4 * CeilDiv(length, run), LongNumber::kMaxTerms);
  const std::vector<Factor> lefts =
      keeps_left ? std::vector{Factor{op.left, 0, 0}} : BytesOf(graph, op.left, op.left_zero_point);
  LongNumber sum(graph);
  for (const Factor& right : BytesOf(graph, op.right, op.right_zero_point)) {
    for (const Factor& left : lefts) {
      for (int64_t first = 0; first < length; first += run) {
        const int64_t count = std::min(run, length - first);
        const MatMul part{graph.SlicedAlong(left.value, 2, first, count),
                          graph.SlicedAlong(right.value, 2, first, count), left.zero_point, right.zero_point};
        sum.Add(graph.Add(part, {kInt32, type.shape}), left.shift + right.shift);
      }
    }
  }
  return Requantised(graph, sum, op.requant, type);
}

bool SumsFitInt32(const Rewriter& graph, const Pool& op) {
  return op.window.taps() <= INT32_MAX / LargestOf(graph.element(op.input), op.input_zero_point);
}

ValueId WideSum(Rewriter& graph, const Pool& op, const TensorType& type) {
  return WideProduct(graph, AsConv(graph, op), type);
}

// Each reciprocal errs upwards: by enough to move a tie away from zero, and too little to move anything else.
ValueId WideAverage(Rewriter& graph, const Pool& op, const TensorType& type, const std::vector<int64_t>& counts) {
  constexpr int kValueBits = 16;
  LongNumber sum = SumOf(graph, AsConv(graph, op), type.shape);
  const int digits =
      static_cast<int>(CeilDiv(kValueBits + 1 + 2 * BitLength(op.window.taps()), LongNumber::kDigitBits));
  const Int128 one = Int128{1} << (digits * LongNumber::kDigitBits);
  LongConstant reciprocals{counts.size() == 1 ? Shape{} : Shape{type.shape[1], type.shape[2], 1}, {}};
  for (const int64_t count : counts) reciprocals.values.push_back(one / count + 1);
  LongNumber product = sum.Times(reciprocals);
  product.Add(LongConstant{{}, {one / 2}});
  return Stored(graph, product, digits, op.requant, type);
}

}  // namespace carina::legalise
