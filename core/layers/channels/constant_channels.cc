#include "core/layers/channels/constant_channels.h"

#include <algorithm>

#include "core/base/overloaded.h"

namespace carina {
namespace {

bool IsPadded(const Window& window, const Shape& input, const Shape& output) {
  return window.y.pad_before > 0 || window.x.pad_before > 0 || window.y.PadAfter(input[1], output[1]) > 0 ||
         window.x.PadAfter(input[2], output[2]) > 0;
}

// Whether the biases stay within 32 bits whatever constant inputs add to them.
bool BiasesHaveRoom(const Graph& graph, const Conv& conv) {
  const TensorType& weights = graph[conv.weights].type;
  const int64_t room = INT32_MAX - int64_t{UINT8_MAX} * UINT8_MAX * (weights.elements() / weights.shape[0]);
  return SizeOf(graph[conv.input].type.element) == 1 && room > 0 &&
         std::ranges::all_of(conv.requant.bias, [room](int64_t bias) { return std::abs(bias) < room; });
}

// The raw values of a convolution's outputs whose weights are zero wherever the input varies.
ChannelConstants ConstantSums(const Graph& graph, const Conv& conv, const TensorType& type, ChannelConstants inputs) {
  const Tensor& weights = graph[conv.weights].constant.value();
  const int64_t depth = weights.type().depth(), length = weights.type().elements() / type.depth();
  const auto zero = static_cast<uint8_t>(conv.weight_zero_point);
  inputs.resize(depth * conv.groups);
  for (std::optional<int64_t>& input : inputs) {
    if (input && !AddsConstant(graph, conv, type, input)) input.reset();
  }
  ChannelConstants sums(type.depth());
  for (int64_t output = 0; output < type.depth(); ++output) {
    const auto group = std::span(inputs).subspan(output / (type.depth() / conv.groups) * depth, depth);
    const ByteView filter = weights.bytes().subspan(output * length, length);
    int64_t k = 0;
    while (k < length && (filter[k] == zero || group[k % depth])) ++k;
    if (k < length) continue;
    int64_t sum = 0;
    for (int64_t channel = 0; channel < depth; ++channel) {
      if (const std::optional<int64_t> input = group[channel])
        sum += ShareOfConstant(graph, conv, output, channel, *input);
    }
    sums[output] = sum;
  }
  return sums;
}

}  // namespace

bool AddsConstant(const Graph& graph, const Conv& conv, const TensorType& result, std::optional<int64_t> constant) {
  // Padding reads as the zero point, so any other constant adds less at the edges.
  return constant == conv.input_zero_point ||
         (constant && !IsPadded(conv.window, graph[conv.input].type.shape, result.shape) &&
          BiasesHaveRoom(graph, conv));
}

int64_t ShareOfConstant(const Graph& graph, const Conv& conv, int64_t output, int64_t channel, int64_t constant) {
  const Tensor& weights = graph[conv.weights].constant.value();
  const int64_t taps = conv.window.taps(), depth = weights.type().depth();
  int64_t sum = 0;
  for (int64_t tap = 0; constant != conv.input_zero_point && tap < taps; ++tap)
    sum += weights[(output * taps + tap) * depth + channel] - conv.weight_zero_point;
  return sum * (constant - conv.input_zero_point);
}

std::vector<ChannelConstants> FindConstantChannels(const Graph& graph) {
  std::vector<ChannelConstants> all(graph.values.size());
  const auto of = [&](ValueId value) -> const ChannelConstants& { return all[static_cast<size_t>(value)]; };
  const auto raw_values = [&](ValueId input, int64_t zero_point, int64_t terms) {
    ChannelConstants raw = of(input);
    for (std::optional<int64_t>& value : raw) {
      if (value) value = (*value - zero_point) * terms;
    }
    return raw;
  };
  for (const Operation& operation : graph.operations) {
    if (std::holds_alternative<Host>(operation.op)) continue;
    const TensorType& type = graph[operation.result()].type;
    if (type.element > DataType::kInt16) continue;
    ChannelConstants found = std::visit(
        Overloaded{[&](const Conv& op) {
                     return graph[op.weights].constant ? ConstantSums(graph, op, type, of(op.input))
                                                       : ChannelConstants();
                   },
                   [&](const Rescale& op) { return raw_values(op.input, op.input_zero_point, 1); },
                   [&](const Pool& op) {
                     const bool is_padded = IsPadded(op.window, graph[op.input].type.shape, type.shape);
                     const int64_t terms = op.kind == Pool::Kind::kSum ? op.window.taps() : 1;
                     return is_padded ? ChannelConstants() : raw_values(op.input, op.input_zero_point, terms);
                   },
                   [&](const Reshape& op) {
                     const TensorType& input = graph[op.input].type;
                     return input.element == type.element && input.depth() == type.depth() ? of(op.input)
                                                                                           : ChannelConstants();
                   },
                   [](const auto&) { return ChannelConstants(); }},
        operation.op);
    if (std::ranges::count(found, std::optional<int64_t>()) == std::ssize(found)) continue;
    const Requant* requant = RequantOf(operation.op);
    for (int64_t channel = 0; requant != nullptr && channel < type.depth(); ++channel) {
      if (std::optional<int64_t>& value = found[channel]) value = ApplyRequant(*value, *requant, channel, type.element);
    }
    all[static_cast<size_t>(operation.result())] = std::move(found);
  }
  return all;
}

}  // namespace carina
