// Compiled files, through loading, the rule checker and the simulator. The simulator must stand illegal streams too.

#include "core/check/verify/artifact.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/check/verify/runtime.h"
#include "core/hardware/isa/stream.h"
#include "tests/fuzz/parsers/entry.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace carina;
  const Bytes aligned(data, data + size);
  const auto unless_refused = [](const auto& use) {
    try {
      use();
      return true;
    } catch (const InputError&) {
      return false;
    }
  };
  verify::Artifact artifact;
  if (!unless_refused([&] { artifact = verify::LoadArtifact(aligned); })) return 0;
  unless_refused([&] { verify::CheckArtifact(artifact); });
  unless_refused([&] {
    for (const auto& [index, npu] : artifact.subgraphs[0].npu_operators) {
      isa::Disassemble(npu.payload.words, artifact.accelerator->family());
    }
  });

  // Large memories and tensors are valid, and only slow.
  if (artifact.arena_bytes > 1 << 22) return 0;
  for (const verify::PlannedSubgraph& plan : artifact.subgraphs) {
    for (const auto& [index, npu] : plan.npu_operators) {
      if (std::ranges::max(npu.region_bytes) > 1 << 22) return 0;
    }
  }
  for (const tflite::Subgraph& graph : artifact.model.subgraphs) {
    for (const tflite::Tensor& tensor : graph.tensors) {
      if (tensor.size_bytes() > 1 << 18) return 0;
    }
  }
  const tflite::Subgraph& graph = artifact.model.subgraphs[0];
  std::vector<Bytes> inputs;
  for (const int input : graph.inputs) inputs.emplace_back(graph.tensors[input].size_bytes(), 1);
  unless_refused([&] { verify::Runtime(artifact, 50'000'000).Invoke(inputs); });
  return 0;
}
