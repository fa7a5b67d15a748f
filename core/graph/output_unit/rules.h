#pragma once

// The rules of OutputUnitRules, by file, and what they share.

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

}  // namespace carina::output_unit
