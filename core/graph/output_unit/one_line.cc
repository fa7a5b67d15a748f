// A table, or an operation with a constant scalar, on one 8-bit tensor -> a rescale, if one gives all 256 results.

#include <algorithm>
#include <numeric>

#include "core/graph/ir/interpreter.h"
#include "core/graph/output_unit/rules.h"
#include "core/graph/output_unit/scale_fit.h"

namespace carina::output_unit {
namespace {

// Below this many elements the gain is lost in the layer's latency.
constexpr int64_t kLeastElements = 256;

// The results for each value of the operation's only operand that is no constant scalar, from the lowest up.
struct Curve {
  ValueId input;
  std::vector<int64_t> results;
};

std::optional<Curve> CurveOf(const Rewriter& graph, const Op& op, const TensorType& type) {
  std::optional<ValueId> input;
  for (const ValueId operand : OperandsOf(op)) {
    if (graph.constant(operand) && graph.type(operand).elements() == 1) continue;
    if (input || SizeOf(graph.element(operand)) != 1 || graph.shape(operand) != type.shape) return {};
    input = operand;
  }
  if (!input) return {};
  std::vector<int64_t> all(256);
  std::iota(all.begin(), all.end(), MinOf(graph.element(*input)));
  std::vector<Tensor> operands;
  for (const ValueId operand : OperandsOf(op)) {
    const DataType element = graph.element(operand);
    operands.push_back(operand == *input ? Tensor::FromValues({element, {256}}, all)
                                         : graph.constant(operand).value().As({element, {}}));
  }
  return Curve{*input, Evaluate(op, operands, {type.element, {256}}).Values()};
}

}  // namespace

Result RescaleInstead(Rewriter& graph, const Operation& operation) {
  const TensorType& type = graph.result_type();
  const auto* elementwise = std::get_if<Elementwise>(&operation.op);
  const auto* rescale = std::get_if<Rescale>(&operation.op);
  const bool is_slower =
      (elementwise != nullptr && elementwise->kind <= Kind::kMul) || (rescale != nullptr && rescale->requant.table);
  if (!HasUnevenRates(graph) || !is_slower || SizeOf(type.element) != 1 || type.elements() < kLeastElements ||
      RequantOf(operation.op)->per_channel())
    return {};
  const std::optional<Curve> curve = CurveOf(graph, operation.op, type);
  if (!curve || !std::ranges::is_sorted(curve->results) || curve->results.front() == curve->results.back()) return {};
  const std::vector<int64_t>& results = curve->results;
  const int64_t least = results.front(), most = results.back();
  // A rescale has no bias, but each input that it takes as its zero point moves the line by another fraction.
  const int64_t first = std::ranges::upper_bound(results, least) - results.begin() - 1;
  const int64_t last = std::ranges::lower_bound(results, most) - results.begin();
  const double gain = static_cast<double>(most - least) / static_cast<double>(last - first);
  for (int64_t zero = first; zero <= last; ++zero) {
    ScaleFit fit(gain, ScaleFit::ShiftFor(gain), Rounding::kNatural, {least - results[zero], most - results[zero]});
    // A step that is coprime with 256 visits all inputs, and soon some that are far apart, which ends most tries early.
    constexpr int64_t kStep = 97;
    bool fits = true;
    for (int64_t k = 0; fits && k < 256; ++k)
      fits = fit.Demand(k * kStep % 256 - zero, results[k * kStep % 256] - results[zero]);
    if (!fits) continue;
    return graph.Rescaled(curve->input, MinOf(graph.element(curve->input)) + zero, type.element,
                          {.scales = {fit.scale()},
                           .rounding = Rounding::kNatural,
                           .zero_point = results[zero],
                           .min = least,
                           .max = most});
  }
  return {};
}

}  // namespace carina::output_unit
