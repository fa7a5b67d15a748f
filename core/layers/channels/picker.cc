#include "core/layers/channels/picker.h"

#include <algorithm>

#include "core/base/math.h"
#include "core/layers/channels/layer_outlines.h"

namespace carina {
namespace {

bool IsRun(std::span<const int64_t> channels) {
  return std::ranges::adjacent_find(channels, [](int64_t a, int64_t b) { return b != a + 1; }) == channels.end();
}

// The channels that a convolution must read to see all of these. It starts at a brick if that costs the array nothing.
Range SpanOf(std::span<const int64_t> channels) {
  constexpr int64_t kBrickDepth = 16, kSliceDepth = 32;
  const auto [first, last] = std::ranges::minmax(channels);
  const Range tight{first, last + 1}, aligned{RoundDown(first, kBrickDepth), last + 1};
  return CeilDiv(aligned.size(), kSliceDepth) == CeilDiv(tight.size(), kSliceDepth) ? aligned : tight;
}

}  // namespace

double Picker::CyclesOfPiece(const TensorType& source, Channels piece) {
  const int64_t outputs = std::ssize(piece), inputs = IsRun(piece) ? 0 : SpanOf(piece).size();
  const auto [known, is_new] =
      known_cycles_.try_emplace({source.elements(), source.depth(), SizeOf(source.element), inputs, outputs});
  if (!is_new) return known->second;
  const npu::Map output = OutlineOfMap(source, outputs);
  if (inputs == 0) return known->second = prices_.Cycles(OutlineOfLayer(npu::Function::kSumPool, output, output));
  const npu::Layer layer = OutlineOfLayer(npu::Function::kConv, OutlineOfMap(source, inputs), output);
  const int64_t weight_bytes = OneHotWeightBytes(outputs);
  return known->second = prices_.Cycles(layer, weight_bytes) + prices_.FetchCycles(layer, weight_bytes);
}

Picker::Plan Picker::BestPlan(const Selection& selection) {
  const Channels all = selection.channels;
  if (IsRun(all)) return {{all}};
  std::vector<Plan> plans(1);
  for (Channels rest = all; !rest.empty(); rest = rest.subspan(plans[0].pieces.back().size())) {
    size_t length = 1;
    while (length < rest.size() && rest[length] == rest[length - 1] + 1) ++length;
    plans[0].pieces.push_back(rest.first(length));
  }
  // A convolution's work for an output grows with the channels that it reads, and a band of outputs may need few.
  constexpr size_t kNarrowestBand = 16;
  for (size_t band = kNarrowestBand; plans.size() == 1 || band < 2 * all.size(); band *= 2) {
    Plan& plan = plans.emplace_back();
    for (size_t first = 0; first < all.size(); first += band)
      plan.pieces.push_back(all.subspan(first, std::min(band, all.size() - first)));
  }
  const TensorType source = graph_.type(selection.source);
  for (Plan& plan : plans) {
    for (const Channels piece : plan.pieces) plan.cycles += CyclesOfPiece(source, piece);
  }
  return *std::ranges::min_element(plans, {}, &Plan::cycles);
}

ValueId Picker::Pick(const Selection& selection) {
  std::vector<ValueId> parts;
  for (const Channels piece : BestPlan(selection).pieces) {
    const int64_t outputs = std::ssize(piece);
    if (IsRun(piece)) {
      parts.push_back(graph_.SlicedAlong(selection.source, 3, piece[0], outputs));
      continue;
    }
    const Range span = SpanOf(piece);
    Bytes weights(outputs * span.size());
    for (int64_t k = 0; k < outputs; ++k) weights[k * span.size() + piece[k] - span.begin] = 1;
    TensorType type = graph_.type(selection.source);
    type.shape[3] = outputs;
    const Conv one_hot{graph_.SlicedAlong(selection.source, 3, span.begin, span.size()),
                       graph_.Constant({{DataType::kInt8, {outputs, 1, 1, span.size()}}, std::move(weights)})};
    parts.push_back(graph_.Add(one_hot, type));
  }
  return graph_.Concatenated(parts, 3);
}

bool Picker::BeatsSingleElements(const Selection& selection) {
  const TensorType source = graph_.type(selection.source);
  const npu::Map elements = OutlineOfMap({source.element, {1, selection.pixels, std::ssize(selection.channels), 2}}, 1);
  return BestPlan(selection).cycles < prices_.Cycles(OutlineOfLayer(npu::Function::kSumPool, elements, elements));
}

bool Picker::ShouldReadGaps(const Selection& selection, const Conv& conv, const TensorType& result) {
  Selection sorted = selection;
  std::ranges::sort(sorted.channels);
  if (IsRun(sorted.channels)) return true;
  const TensorType input = graph_.type(conv.input);
  const int64_t weights = graph_.type(conv.weights).elements();
  const auto cycles = [&](int64_t depth) {
    const int64_t weight_bytes = EncodedBytes(weights, weights / input.depth() * (depth - input.depth()));
    TensorType read = input;
    read.shape[3] = depth;
    const npu::Layer layer = OutlineOfLayer(npu::Function::kConv, OutlineOfMap(read, depth),
                                            OutlineOfMap(result, result.depth()), conv.window, conv.requant);
    return std::max(prices_.Cycles(layer, weight_bytes), prices_.FetchCycles(layer, weight_bytes));
  };
  return cycles(SpanOf(sorted.channels).size()) <= BestPlan(sorted).cycles + cycles(input.depth());
}

Conv Picker::ReadingSource(const Selection& selection, Conv conv, Shape input) {
  const Range span = SpanOf(selection.channels);
  const Tensor old_weights = graph_.constant(conv.weights).value();
  const int64_t depth = std::ssize(selection.channels), rows = old_weights.type().elements() / depth;
  Bytes weights(rows * span.size(), static_cast<uint8_t>(conv.weight_zero_point));
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t k = 0; k < depth; ++k)
      weights[row * span.size() + selection.channels[k] - span.begin] = old_weights.bytes()[row * depth + k];
  }
  TensorType weight_type = old_weights.type();
  input[3] = weight_type.shape[3] = span.size();
  conv.input = graph_.Reshaped(graph_.SlicedAlong(selection.source, 3, span.begin, span.size()), input);
  conv.weights = graph_.Constant({weight_type, std::move(weights)});
  return conv;
}

}  // namespace carina
