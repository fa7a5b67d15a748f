// How large a sum of products can get, for the rules that store one as an int32.

#include <algorithm>
#include <cstdlib>

#include "core/graph/legalise/rules.h"

namespace carina::legalise {
namespace {

// The largest magnitude of an 8- or 16-bit value less its zero point. Data that was widened from 8 bits has less than
// its type's.
int64_t Largest(const Rewriter& graph, ValueId value, int64_t zero_point) {
  const DataType type = graph.element(value);
  const std::optional<Rescale> widened = graph.ProducerAs<Rescale>(value);
  if (!widened || SizeOf(graph.element(widened->input)) != 1 || widened->requant.per_channel())
    return std::max(zero_point - MinOf(type), MaxOf(type) - zero_point);
  const Table magnitudes = TableOf(graph.element(widened->input), [&](int64_t byte) {
    return std::abs(ApplyRequant(byte - widened->input_zero_point, widened->requant, 0, type) - zero_point);
  });
  return std::ranges::max(magnitudes.entries);
}

// Whether `factor` times `other`, and the bias of any of some channels, fit an int32.
bool Fits(int64_t factor, int64_t other, const Requant& requant, Range channels) {
  int64_t room = INT32_MAX;
  for (int64_t c = channels.begin; c < std::min(channels.end, std::ssize(requant.bias)); ++c)
    room = std::min(room, INT32_MAX - std::abs(std::max<int64_t>(requant.bias[c], INT32_MIN)));
  return room >= 0 && (other == 0 || factor <= room / other);
}

}  // namespace

bool SumsFitInt32(const Rewriter& graph, const Conv& op) {
  if (SizeOf(graph.element(op.input)) == 1) return true;
  const int64_t input = Largest(graph, op.input, op.input_zero_point), channels = graph.shape(op.weights)[0],
                length = graph.type(op.weights).elements() / channels;
  const std::optional<Tensor> weights = graph.constant(op.weights);
  if (!weights)
    return Fits(length * Largest(graph, op.weights, op.weight_zero_point), input, op.requant, {0, channels});
  for (int64_t c = 0; c < channels; ++c) {
    int64_t total = 0;
    for (int64_t k = c * length; k < (c + 1) * length; ++k) total += std::abs((*weights)[k] - op.weight_zero_point);
    if (!Fits(total, input, op.requant, {c, c + 1})) return false;
  }
  return true;
}

bool SumsFitInt32(const Rewriter& graph, const MatMul& op) {
  const Shape right = graph.shape(op.right);
  return (SizeOf(graph.element(op.left)) == 1 && SizeOf(graph.element(op.right)) == 1) ||
         Fits(right[2] * Largest(graph, op.right, op.right_zero_point), Largest(graph, op.left, op.left_zero_point),
              op.requant, {0, right[1]});
}

}  // namespace carina::legalise
