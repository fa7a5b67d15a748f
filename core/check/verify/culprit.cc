#include "core/check/verify/culprit.h"

#include <cstring>

namespace carina::verify {
namespace {

struct LayerResult {
  int source_operator;
  Tensor value;
};

std::vector<LayerResult> InterpretLayers(const Source& source, std::span<const Bytes> inputs, const Graph& imported) {
  Graph graph = imported;
  graph.outputs.clear();
  std::vector<LayerResult> layers;
  for (const Operation& operation : graph.operations) {
    if (RequantOf(operation.op) == nullptr || operation.origin.empty()) continue;
    graph.outputs.push_back({operation.result()});
    layers.push_back({operation.origin.front()});
  }
  std::vector<Tensor> tensors, variables;
  for (size_t k = 0; k < inputs.size(); ++k)
    tensors.push_back(Tensor::Borrow(graph[graph.inputs[k].value].type, inputs[k]));
  for (const Variable& variable : graph.variables)
    variables.push_back(InitialContents(source.module().entry().tensors[variable.tensor]));
  HostRunner runner(source);
  const std::vector<Tensor> values = Interpret(graph, tensors, variables, runner.KernelFor(0)).outputs;
  for (size_t k = 0; k < layers.size(); ++k) layers[k].value = values[k];
  return layers;
}

// The share of an operation's elements that equal a layer's from a pixel and a channel on; 0 once it looks below half.
double Agreement(const sim::FeatureMap& ofm, std::span<const int64_t> elements, const Tensor& layer, int64_t pixel,
                 int64_t channel) {
  const int64_t depth = ofm.shape.depth, size = ofm.element_bytes;
  int64_t equal = 0, unequal = 0;
  for (int64_t i = 0; i < std::ssize(elements); ++i) {
    const int64_t at = (pixel + i / depth) * layer.type().depth() + channel + i % depth;
    if (std::memcmp(&elements[i], &layer.bytes()[at * size], size) != 0) {
      if (++unequal > equal + 8) return 0;
    } else if (i == 0 || elements[i] != elements[i - 1]) {  // Flat stretches agree by chance.
      ++equal;
    }
  }
  if (unequal == 0) return 1;
  return equal < 16 ? 0 : static_cast<double>(equal) / static_cast<double>(equal + unequal);
}

// Over the places at which a stripe or a depth slice could lie.
double BestAgreement(const sim::FeatureMap& ofm, std::span<const int64_t> elements, const Tensor& layer) {
  const int64_t depth = layer.type().depth(), pixels = layer.type().elements() / depth;
  if (SizeOf(layer.type().element) != ofm.element_bytes || pixels % ofm.shape.width != 0) return 0;
  double best = 0;
  for (int64_t pixel = 0; pixel + ofm.shape.area() <= pixels && best < 1; pixel += ofm.shape.width) {
    for (int64_t channel = 0; channel + ofm.shape.depth <= depth; channel += isa::kBrickDepth) {
      if (ofm.shape.depth % isa::kBrickDepth != 0 && channel + ofm.shape.depth != depth) continue;
      best = std::max(best, Agreement(ofm, elements, layer, pixel, channel));
    }
  }
  return best;
}

}  // namespace

std::optional<int> FindCulprit(const Source& source, std::span<const Bytes> source_inputs, Runtime& runtime,
                               std::span<const Bytes> compiled_inputs) {
  if (runtime.simulator() == nullptr) return std::nullopt;
  const Graph graph = source.Import(0).graph;
  const std::vector<LayerResult> layers = InterpretLayers(source, source_inputs, graph);
  std::optional<int> culprit;
  runtime.simulator()->Observe(
      [&](const sim::Operation& op, std::span<const int16_t>, std::span<const int64_t> elements) {
        if (culprit) return;
        double best = 0.6;
        for (const LayerResult& layer : layers) {
          const double agreement = BestAgreement(op.ofm, elements, layer.value);
          if (agreement == 1) return culprit.reset();
          if (agreement > best) culprit = layer.source_operator;
          best = std::max(best, agreement);
        }
      });
  runtime.Reset();
  runtime.Invoke(compiled_inputs);
  runtime.simulator()->Observe({});
  return culprit;
}

}  // namespace carina::verify
