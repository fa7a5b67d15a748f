// A narrow result saturates, however large its scaled value. The hardware promises that only while the scaled value
// fits 32 bits, which a large scale can break: an int16 SOFTMAX after a mask of -1e9 has one of 2^28. So scales are cut
// down to the least that saturates every value but 0, and if need be the raw value saturates before it is scaled.

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/base/gain.h"
#include "core/base/math.h"
#include "core/base/overloaded.h"
#include "core/graph/legalise/rules.h"

namespace carina::legalise {
namespace {

// The built-in tanh and sigmoid are constant from this magnitude on.
constexpr int64_t kCurveReach = Pow2(17);

// A magnitude from which on a scaled value gives the same result as any larger one of its sign.
int64_t ReachOf(const Requant& requant, DataType result) {
  if (requant.table && requant.table->entries.empty()) return kCurveReach;
  const DataType type = requant.table ? requant.table->index_type : result;
  return std::max(std::abs(MaxOf(type) - requant.zero_point), std::abs(requant.zero_point - MinOf(type)));
}

// The magnitude that is assumed of int32 data. It is a sum of narrower data, which was judged by its terms before it
// was split off, or the source's own, whose scaled value the source needs to fit. So only an extreme scale is suspect.
constexpr double kUsualWideValue = 0x1p23;

// A bound on the magnitude of an operation's raw value.
double LargestRawValue(const Rewriter& graph, const Op& any) {
  const auto sum = [&](int64_t terms, ValueId value, int64_t zero_point) {
    const DataType type = graph.element(value);
    if (SizeOf(type) > 2) return kUsualWideValue;
    return static_cast<double>(terms) *
           static_cast<double>(std::max(zero_point - MinOf(type), MaxOf(type) - zero_point));
  };
  const auto of_operand = [&](const Operand& x) { return sum(1, x.value, x.zero_point) * GainOf(x.scale); };
  return std::visit(
      Overloaded{[&](const Rescale& op) { return sum(1, op.input, op.input_zero_point); },
                 [&](const Pool& op) { return sum(op.window.taps(), op.input, op.input_zero_point); },
                 [&](const Reduce& op) { return sum(graph.shape(op.input)[op.axis], op.input, op.input_zero_point); },
                 [&](const Resize& op) { return sum(op.y.numerator * op.x.numerator, op.input, 0); },
                 [&](const Elementwise& op) {
                   const double a = of_operand(op.a), b = op.b ? of_operand(*op.b) : 0;
                   return op.kind == Kind::kMul ? a * b : a + b;
                 },
                 [&](const Conv& op) {
                   const int64_t terms = graph.type(op.weights).elements() / graph.shape(op.weights)[0];
                   return sum(terms, op.input, op.input_zero_point) * sum(1, op.weights, op.weight_zero_point);
                 },
                 [&](const MatMul& op) {
                   return sum(graph.type(op.left).depth(), op.left, op.left_zero_point) *
                          sum(1, op.right, op.right_zero_point);
                 },
                 [](const auto&) { return 0.0; }},
      any);
}

}  // namespace

Result KeepScaledValuesInRange(Rewriter& graph, const Operation& operation) {
  const Requant* given = RequantOf(operation.op);
  const TensorType& type = graph.result_type();
  if (given == nullptr || (!given->table && SizeOf(type.element) > 2)) return std::nullopt;
  const double gain = GainOf(std::ranges::max(given->scales, {}, GainOf));
  if (gain <= 1) return std::nullopt;
  const int64_t reach = ReachOf(*given, type.element);
  double largest_bias = 0;
  for (const int64_t bias : given->bias) largest_bias = std::max(largest_bias, std::abs(static_cast<double>(bias)));
  if ((LargestRawValue(graph, operation.op) + largest_bias) * gain <= static_cast<double>(INT32_MAX - reach))
    return std::nullopt;

  Op op = operation.op;
  Requant& requant = *RequantOf(op);
  if (gain > static_cast<double>(reach)) {
    for (Scale& scale : requant.scales) {
      if (GainOf(scale) > static_cast<double>(reach)) scale = {reach, 0};
    }
    return graph.Add(std::move(op), type);
  }
  // A raw value may saturate early only where the result does too, in every channel.
  const double least_gain = GainOf(std::ranges::min(requant.scales, {}, GainOf));
  for (const DataType between : {DataType::kInt8, DataType::kInt16}) {
    const auto most = static_cast<double>(MaxOf(between));
    if (most * least_gain < static_cast<double>(reach) || (most + 1) * gain > static_cast<double>(INT32_MAX - reach))
      continue;
    Requant rest = std::exchange(requant, {});
    requant.bias = std::exchange(rest.bias, {});
    return graph.Rescaled(graph.Add(std::move(op), {between, type.shape}), 0, type.element, rest);
  }
  return std::nullopt;
}

}  // namespace carina::legalise
