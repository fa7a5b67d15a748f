#include "core/driver/standalone.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/math.h"

namespace carina {

StandaloneModel StandaloneOf(const verify::Artifact& artifact) {
  const tflite::Subgraph& graph = artifact.model.subgraphs[0];
  const verify::PlannedSubgraph& plan = artifact.subgraphs[0];
  if (graph.operators.size() != 1 || plan.npu_operators.size() != 1) {
    throw InputError(
        "C without an interpreter holds one NPU run and nothing else, but the model has {} runs and {} "
        "other operators; write a .tflite instead",
        plan.npu_operators.size(), graph.operators.size() - plan.npu_operators.size());
  }
  const verify::NpuOperator& npu = plan.npu_operators.begin()->second;
  if (npu.payload.format != PayloadFormat::kCop1)
    throw InputError(
        "C without an interpreter calls Arm's core driver, which takes COP1 alone; leave out --cop-format");
  if (npu.scratch_offset != 0) throw InputError("the NPU's scratch is not at the start of the arena");

  StandaloneModel model{.graph = graph,
                        .payload = graph.tensors[graph.operators[0].inputs[0]].data.first(npu.payload.size_bytes),
                        .constants = npu.constants,
                        .arena_bytes = npu.region_bytes[isa::kScratchRegion],
                        .fast_scratch_bytes = npu.region_bytes[isa::kFastRegion]};
  for (const std::optional<int64_t>& offset : plan.arena_offsets) model.offsets.push_back(offset.value_or(-1));
  for (const verify::PlacedTensor& input : npu.inputs) {
    if (graph.tensors[input.tensor].is_variable) model.variables.push_back(input.tensor);
  }
  for (const std::vector<int>* edges : {&graph.inputs, &graph.outputs}) {
    for (const int index : *edges) {
      const DeclaredTensor& tensor = graph.tensors[index];
      if (model.offsets[index] < 0) {
        throw InputError(
            "C without an interpreter cannot hold the input or output '{}', which is constant or has no "
            "fixed size; write a .tflite instead",
            tensor.name);
      }
      model.arena_bytes = std::max(model.arena_bytes, model.offsets[index] + tensor.size_bytes());
    }
  }
  model.arena_bytes = RoundUp(std::max<int64_t>(model.arena_bytes, 1), kCacheLineBytes);
  return model;
}

}  // namespace carina
