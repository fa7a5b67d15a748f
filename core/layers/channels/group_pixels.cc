#include "core/layers/channels/group_pixels.h"

#include <algorithm>
#include <set>
#include <utility>

#include "core/base/math.h"
#include "core/hardware/target/features.h"
#include "core/layers/channels/layer_outlines.h"
#include "core/layers/channels/remake.h"

namespace carina {
namespace {

// A map with at most this many channels leaves half of the array's lanes idle.
constexpr int64_t kFewChannels = 4;
// A deeper map is stored in bricks, which a reshape would undo.
constexpr int64_t kMostChannels = 31;
// Past these the added zeros only cost.
constexpr int64_t kMostPixels = 8, kMostGroupedOutputs = 64;
// The weights grow, so the gain must be clear.
constexpr double kMostRelativeCycles = 0.93;

// `inputs` pixels are read as one, and `outputs` are made as one.
struct Grouping {
  int64_t inputs, outputs;
  WindowAxis window;  // Along x, over such pixels.
  int64_t shift;      // The pixels by which that window's padding is wider than the original's.
};

std::optional<Grouping> GroupingOf(const WindowAxis& x, int64_t inputs, int64_t outputs) {
  const int64_t step = outputs * x.stride, pad = CeilDiv(x.pad_before, inputs), shift = pad * inputs - x.pad_before;
  if (step % inputs != 0 || step / inputs > kMaxStride) return std::nullopt;
  const int64_t kernel = CeilDiv(shift + (outputs - 1) * x.stride + x.extent(), inputs);
  return Grouping{inputs, outputs, {kernel, step / inputs, 1, pad}, shift};
}

TensorType Grouped(TensorType map, int64_t pixels) {
  map.shape[2] /= pixels;
  map.shape[3] *= pixels;
  return map;
}

Tensor GroupedWeights(const Tensor& weights, const Conv& conv, int64_t depth, const Grouping& grouping) {
  const Shape& filter = weights.type().shape;
  const WindowAxis& x = conv.window.x;
  const int64_t row = grouping.window.kernel * grouping.inputs * depth;
  Bytes grouped(grouping.outputs * filter[0] * filter[1] * row, static_cast<uint8_t>(conv.weight_zero_point));
  for (int64_t pixel = 0; pixel < grouping.outputs; ++pixel) {
    // One row of one output's kernel at a time.
    for (int64_t line = 0; line < filter[0] * filter[1]; ++line) {
      const int64_t first_channel = line / filter[1] / (filter[0] / conv.groups) * filter[3];
      for (int64_t tap = 0; tap < x.kernel; ++tap) {
        const int64_t column = grouping.shift + pixel * x.stride + tap * x.dilation;
        std::copy_n(&weights.bytes()[(line * x.kernel + tap) * filter[3]], filter[3],
                    &grouped[(pixel * filter[0] * filter[1] + line) * row + column * depth + first_channel]);
      }
    }
  }
  const Shape shape = {grouping.outputs * filter[0], filter[1], grouping.window.kernel, grouping.inputs * depth};
  return {{weights.type().element, shape}, std::move(grouped)};
}

template <typename T>
std::vector<T> Repeated(const std::vector<T>& values, int64_t times) {
  std::vector<T> repeated;
  for (int64_t k = 0; k < times; ++k) repeated.insert(repeated.end(), values.begin(), values.end());
  return repeated;
}

class Grouper {
 public:
  Grouper(Graph& graph, const Prices& prices) : graph_(graph), prices_(prices) {
    for (const Operation& operation : graph.operations) {
      if (std::holds_alternative<Join>(operation.op) || std::holds_alternative<Pad>(operation.op))
        ForEachOperand(operation.op, [this](ValueId piece) { is_part_.insert(piece); });
      if (std::holds_alternative<Slice>(operation.op)) is_part_.insert(operation.result());
    }
  }

  int Run() {
    return Remake(graph_, [this](const Operation& operation) {
      const auto* conv = std::get_if<Conv>(&operation.op);
      return conv != nullptr && Suits(*conv, operation.result()) ? IfFaster(*conv, operation.result()) : std::nullopt;
    });
  }

 private:
  double Cycles(const npu::Layer& layer, int64_t weight_bytes) const {
    return prices_.Cycles(layer, weight_bytes) + prices_.FetchCycles(layer, weight_bytes);
  }

  double CyclesAsItIs(const Conv& conv, const TensorType& input, const TensorType& result) const {
    const bool is_depthwise = conv.groups > 1 && conv.groups == result.depth();
    npu::Layer layer = OutlineOfLayer(is_depthwise ? npu::Function::kDepthwise : npu::Function::kConv,
                                      OutlineOfMap(input, input.depth()), OutlineOfMap(result, result.depth()),
                                      conv.window, conv.requant);
    if (conv.folds_width) {
      const WindowAxis x = std::exchange(layer.window.x, {});
      npu::Map& windows = layer.stages[0].inputs[0].map;
      windows.shape = {windows.shape.height, result.shape[2], x.kernel * input.depth()};
      windows.stride_x *= x.stride;
    }
    return Cycles(layer, graph_.type(conv.weights).elements());
  }

  bool Suits(const Conv& conv, ValueId made) const {
    const TensorType input = graph_.type(conv.input);
    const Window& window = conv.window;
    return std::min(input.depth(), graph_.type(made).depth()) <= kFewChannels && input.depth() <= kMostChannels &&
           graph_.constant(conv.weights) && input.element <= DataType::kInt16 &&
           std::max(window.y.stride, window.x.stride) <= kMaxStride &&
           std::max(window.y.dilation, window.x.dilation) <= kMaxDilation && window.y.extent() <= kMaxConvHeight &&
           window.y.extent() * window.x.extent() <= kMaxConvArea;
  }

  // The convolution with its padding along x back in its window, if folding its width put that into memory.
  std::optional<Conv> Unpadded(Conv conv) const {
    const Graph& graph = graph_.graph();
    const std::optional<OpId> producer = graph[conv.input].producer;
    const Pad* pad = producer && conv.folds_width ? std::get_if<Pad>(&graph[*producer].op) : nullptr;
    if (pad == nullptr || pad->value != conv.input_zero_point) return std::nullopt;
    Shape inner = graph_.shape(pad->input);
    inner[2] = graph_.shape(conv.input)[2];
    if (inner != graph_.shape(conv.input)) return std::nullopt;
    conv.input = pad->input;
    conv.window.x.pad_before = pad->before[2];
    return conv;
  }

  std::optional<ValueId> IfFaster(const Conv& conv, ValueId made) {
    const TensorType input = graph_.type(conv.input), result = graph_.type(made);
    double least = kMostRelativeCycles * CyclesAsItIs(conv, input, result);
    const std::optional<Grouping> grouping = BestGrouping(conv, made, least);
    if (const std::optional<Conv> unpadded = Unpadded(conv)) {
      const npu::Map rows = OutlineOfMap(Grouped(input, input.shape[2]), input.shape[2] * input.depth());
      least += prices_.Cycles(OutlineOfLayer(npu::Function::kSumPool, rows, rows));
      if (const std::optional<Grouping> better = BestGrouping(*unpadded, made, least))
        return Build(*unpadded, result, *better);
    }
    return grouping ? std::optional(Build(conv, result, *grouping)) : std::nullopt;
  }

  // The fastest that takes fewer cycles than `least`, which it lowers to its own.
  std::optional<Grouping> BestGrouping(const Conv& conv, ValueId made, double& least) const {
    if (is_part_.contains(conv.input)) return std::nullopt;
    const TensorType input = graph_.type(conv.input), result = graph_.type(made);
    const Window& window = conv.window;
    const bool may_group_outputs = result.depth() <= kMostChannels && !is_part_.contains(made);
    const int64_t weights = graph_.type(conv.weights).elements();
    std::optional<Grouping> best;
    for (int64_t outputs = 1; outputs <= (may_group_outputs ? kMostPixels : 1); ++outputs) {
      if (result.shape[2] % outputs != 0 || (outputs > 1 && outputs * result.depth() > kMostGroupedOutputs)) continue;
      for (int64_t inputs = 2; inputs <= outputs * window.x.stride; ++inputs) {
        const std::optional<Grouping> grouping = GroupingOf(window.x, inputs, outputs);
        if (!grouping || input.shape[2] % inputs != 0) continue;
        const TensorType from = Grouped(input, inputs), to = Grouped(result, outputs);
        const WindowAxis& x = grouping->window;
        if (std::max(x.pad_before, x.PadAfter(from.shape[2], to.shape[2])) >= x.kernel) continue;
        const npu::Layer layer = OutlineOfLayer(npu::Function::kConv, OutlineOfMap(from, from.depth()),
                                                OutlineOfMap(to, to.depth()), {window.y, x}, conv.requant);
        const int64_t all_weights = to.depth() * layer.window.taps() * from.depth();
        const double cycles = Cycles(layer, EncodedBytes(outputs * weights, all_weights - outputs * weights));
        if (cycles >= least) continue;
        least = cycles;
        best = grouping;
      }
    }
    return best;
  }

  ValueId Build(Conv conv, const TensorType& result, const Grouping& grouping) {
    const TensorType input = graph_.type(conv.input);
    conv.weights =
        graph_.Constant(GroupedWeights(graph_.constant(conv.weights).value(), conv, input.depth(), grouping));
    conv.input = graph_.Reshaped(conv.input, Grouped(input, grouping.inputs).shape);
    conv.groups = 1;
    conv.folds_width = false;
    conv.window.x = grouping.window;
    conv.requant.bias = Repeated(conv.requant.bias, grouping.outputs);
    if (conv.requant.scales.size() > 1) conv.requant.scales = Repeated(conv.requant.scales, grouping.outputs);
    return graph_.Add(std::move(conv), Grouped(result, grouping.outputs));
  }

  GraphBuilder graph_;
  const Prices& prices_;
  std::set<ValueId> is_part_;  // Of a larger map, in which its pixels may not lie side by side.
};

}  // namespace

int GroupPixels(Graph& graph, const Prices& prices) { return Grouper(graph, prices).Run(); }

}  // namespace carina
