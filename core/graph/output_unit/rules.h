#pragma once

// The rules of output_unit.h, by file, and what they share.

#include "core/graph/passes/rewriter.h"
#include "core/hardware/target/output_rates.h"

namespace carina::output_unit {

using Result = std::optional<ValueId>;
using Kind = Elementwise::Kind;

// sums.cc
Result UseShortFactors(Rewriter& graph, const Elementwise& op, const TensorType& type);

// scalars.cc
Result AddAsZeroPoint(Rewriter& graph, const Elementwise& op, const TensorType& type);
Result DropUnitProduct(Rewriter& graph, const Elementwise& op, const TensorType& type);

// sloped_channels.cc
Result RectifyByChannel(Rewriter& graph, const Elementwise& op, const TensorType& type);

// channel_constants.cc
Result ConstantsAsWeights(Rewriter& graph, const Elementwise& op, const TensorType& type);

// one_line.cc
Result RescaleInstead(Rewriter& graph, const Operation& operation);

// two_lines.cc
Result TableAsTwoLines(Rewriter& graph, const Operation& operation);

// late_tables.cc
Result LookUpAfterPool(Rewriter& graph, const Pool& op, const TensorType& type);

// resizes.cc
Result ResizeLineByLine(Rewriter& graph, const Resize& op, const TensorType& type);

// arg_max.cc
Result ArgMaxInRounds(Rewriter& graph, const Reduce& op, const TensorType& type);

// What a layer costs however small it is: its commands, and the latency of its first read and last write.
inline constexpr double kLayerCycles = 250;
// Fetching a channel's scale record and its few weights from flash.
inline constexpr double kChannelCycles = 12;
// A read or write of less than a burst holds one of the port's four slots for SRAM's whole latency.
inline constexpr double kShortRunCycles = 8;

// Whether the output unit's speed depends on the kind of work, and so whether ElementCycles applies.
inline bool HasUnevenRates(const Rewriter& graph) { return !graph.features().has_free_tables; }

// For one element, with all cores at work.
inline double ElementCycles(const Rewriter& graph, OutputWork work) {
  return U55OutputCycles(graph.accelerator(), work) / graph.accelerator().cores;
}

// Of an element of a layer with weights, which does not fill the lanes with pixels as an elementwise one does.
inline double LayerElementCycles(const Rewriter& graph, const TensorType& type) {
  return ElementCycles(graph, OutputWork::kOther) * static_cast<double>(RoundUp(type.depth(), 8)) /
         static_cast<double>(type.depth());
}

// A tensor as one map, with its last two axes as width and depth.
inline Shape MapOf(const TensorType& type) {
  const int64_t width = type.rank() > 1 ? type.shape[type.rank() - 2] : 1;
  return {1, type.elements() / width / type.depth(), width, type.depth()};
}

// The cycles for an element that a convolution has on the MAC array, which takes 32 input channels at a time, or else
// four taps of eight.
inline double MacCyclesOfElement(const Rewriter& graph, const Conv& conv) {
  const int64_t taps = conv.window.taps(), depth = graph.type(conv.weights).depth();
  const int64_t products = std::min(taps * RoundUp(depth, 32), RoundUp(taps, 4) * RoundUp(depth, 8));
  return static_cast<double>(products * SizeOf(graph.element(conv.input))) / graph.accelerator().macs;
}

}  // namespace carina::output_unit
