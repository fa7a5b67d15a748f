#include "core/layers/channels/dead_channels.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "core/base/math.h"
#include "core/graph/ir/builder.h"
#include "core/layers/channels/constant_channels.h"
#include "core/layers/channels/selection.h"

namespace carina {
namespace {

// The array and the output unit take this many channels a step, so dropping fewer saves nothing.
constexpr int64_t kLanes = 8;

size_t IndexOf(ValueId value) { return static_cast<size_t>(value); }

// A convolution that sums over all channels, with constant weights. Channels begin and end in these.
const Conv* AsDense(const Graph& graph, const Op& op) {
  const auto* conv = std::get_if<Conv>(&op);
  return conv != nullptr && conv->groups == 1 && graph[conv->weights].constant ? conv : nullptr;
}

// A bundle is a set of values that share their channels, because operations pass them on from one to the other.
class Bundles {
 public:
  explicit Bundles(const Graph& graph) : parents_(graph.values.size()), is_fixed_(graph.values.size()) {
    std::iota(parents_.begin(), parents_.end(), 0);
    std::vector<ValueId> fixed;
    for (const Port& input : graph.inputs) fixed.push_back(input.value);
    for (const Port& output : graph.outputs) fixed.push_back(output.value);
    for (const Variable& variable : graph.variables) fixed.insert(fixed.end(), {variable.before, variable.after});
    for (const Operation& operation : graph.operations) {
      if (const Conv* conv = AsDense(graph, operation.op)) {
        if (graph[conv->input].constant) fixed.push_back(conv->input);
      } else if (PassesChannelsOn(graph, operation)) {
        ForEachOperand(operation.op, [&](ValueId operand) {
          if (!graph[operand].constant && graph[operand].type.depth() > 1)
            parents_[Of(operand)] = Of(operation.result());
        });
      } else {
        ForEachOperand(operation.op, [&](ValueId operand) { fixed.push_back(operand); });
        fixed.insert(fixed.end(), operation.results.begin(), operation.results.end());
      }
    }
    for (const ValueId value : fixed) is_fixed_[Of(value)] = true;
  }

  size_t Of(ValueId value) {
    size_t at = IndexOf(value);
    while (parents_[at] != at) at = parents_[at] = parents_[parents_[at]];
    return at;
  }
  // Whether something other than a dense convolution makes or reads its channels.
  bool IsFixed(ValueId value) { return is_fixed_[Of(value)]; }

 private:
  std::vector<size_t> parents_;
  std::vector<bool> is_fixed_;
};

// Marks the input channels that the convolution's results depend on.
void MarkNeeded(const Graph& graph, const Conv& conv, const TensorType& result, const ChannelConstants& constants,
                std::vector<bool>& needed) {
  const ByteView weights = graph[conv.weights].constant.value().bytes();
  const auto zero = static_cast<uint8_t>(conv.weight_zero_point);
  for (size_t channel = 0; channel < needed.size(); ++channel) {
    if (!constants.empty() && AddsConstant(graph, conv, result, constants[channel])) continue;
    for (size_t k = channel; k < weights.size() && !needed[channel]; k += needed.size())
      needed[channel] = weights[k] != zero;
  }
}

// The channels that stay in each bundle that loses some.
std::map<size_t, std::vector<int64_t>> KeptChannels(const Graph& graph, Bundles& bundles,
                                                    const std::vector<ChannelConstants>& constants) {
  std::map<size_t, std::vector<bool>> needed;
  for (const Operation& operation : graph.operations) {
    const Conv* conv = AsDense(graph, operation.op);
    if (conv == nullptr || bundles.IsFixed(conv->input)) continue;
    std::vector<bool>& marks = needed[bundles.Of(conv->input)];
    marks.resize(graph[conv->input].type.depth());
    MarkNeeded(graph, *conv, graph[operation.result()].type, constants[IndexOf(conv->input)], marks);
  }
  std::map<size_t, std::vector<int64_t>> kept;
  for (const auto& [bundle, marks] : needed) {
    const int64_t live = std::ranges::count(marks, true), depth = RoundUp(std::max<int64_t>(live, 1), kLanes);
    int64_t spare = depth - live;
    for (int64_t channel = 0; depth < std::ssize(marks) && channel < std::ssize(marks); ++channel) {
      if (marks[channel] || spare-- > 0) kept[bundle].push_back(channel);
    }
  }
  return kept;
}

template <typename T>
std::vector<T> Kept(const std::vector<T>& values, const std::vector<int64_t>& channels) {
  if (values.size() <= 1) return values;
  std::vector<T> kept;
  for (const int64_t channel : channels) kept.push_back(values[channel]);
  return kept;
}

// A constant with only some positions of one axis.
ValueId KeptAlong(GraphBuilder& graph, ValueId constant, int axis, const std::vector<int64_t>& positions) {
  const Tensor all = graph.constant(constant).value();
  TensorType type = all.type();
  const int64_t entry = DenseStrides(type.shape)[axis] * SizeOf(type.element), line = entry * type.shape[axis];
  type.shape[axis] = std::ssize(positions);
  Bytes kept(type.size_bytes());
  auto next = kept.begin();
  for (int64_t first = 0; first < std::ssize(all.bytes()); first += line) {
    for (const int64_t position : positions) next = std::copy_n(&all.bytes()[first + position * entry], entry, next);
  }
  return graph.Constant({std::move(type), std::move(kept)});
}

// What the dropped inputs added to the sums goes into the biases. One that varies has weights of zero.
void DropInputs(GraphBuilder& graph, Conv& conv, const ChannelConstants& constants, const std::vector<int64_t>& kept) {
  const int64_t outputs = graph.shape(conv.weights)[0];
  for (int64_t channel = 0; channel < std::ssize(constants); ++channel) {
    const int64_t constant = constants[channel].value_or(conv.input_zero_point);
    if (constant == conv.input_zero_point || std::ranges::binary_search(kept, channel)) continue;
    conv.requant.bias.resize(outputs);
    for (int64_t output = 0; output < outputs; ++output)
      conv.requant.bias[output] += ShareOfConstant(graph.graph(), conv, output, channel, constant);
  }
  conv.weights = KeptAlong(graph, conv.weights, 3, kept);
}

void DropOutputs(GraphBuilder& graph, Op& op, const std::vector<int64_t>& kept) {
  if (Requant* requant = RequantOf(op)) {
    requant->bias = Kept(requant->bias, kept);
    requant->scales = Kept(requant->scales, kept);
  }
  auto* conv = std::get_if<Conv>(&op);
  const ValueId filter = conv != nullptr ? conv->weights : ValueId{UINT32_MAX};
  ForEachOperand(op, [&](ValueId& operand) {
    const TensorType type = graph.type(operand);
    if (operand == filter) {
      operand = KeptAlong(graph, operand, 0, kept);
    } else if (graph.constant(operand) && type.depth() > 1 && (conv == nullptr || conv->groups > 1)) {
      operand = KeptAlong(graph, operand, type.rank() - 1, kept);
    }
  });
  if (conv != nullptr && conv->groups > 1) conv->groups = std::ssize(kept);
}

}  // namespace

int DropDeadChannels(Graph& graph) {
  Bundles bundles(graph);
  const std::vector<ChannelConstants> constants = FindConstantChannels(graph);
  const std::map<size_t, std::vector<int64_t>> kept = KeptChannels(graph, bundles, constants);
  GraphBuilder builder(graph);
  int64_t dropped = 0;
  for (Operation& operation : graph.operations) {
    if (kept.empty() || std::holds_alternative<Host>(operation.op)) continue;
    const bool is_dense = AsDense(graph, operation.op) != nullptr;
    if (is_dense) {
      auto& conv = std::get<Conv>(operation.op);
      if (const auto inputs = kept.find(bundles.Of(conv.input)); inputs != kept.end())
        DropInputs(builder, conv, constants[IndexOf(conv.input)], inputs->second);
    }
    const auto outputs = kept.find(bundles.Of(operation.result()));
    if (outputs == kept.end()) continue;
    DropOutputs(builder, operation.op, outputs->second);
    int64_t& depth = graph[operation.result()].type.shape.back();
    dropped += is_dense ? depth - std::ssize(outputs->second) : 0;
    depth = std::ssize(outputs->second);
  }
  return static_cast<int>(dropped);
}

}  // namespace carina
