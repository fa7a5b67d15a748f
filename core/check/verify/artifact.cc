#include "core/check/verify/artifact.h"

#include <algorithm>

#include "core/base/math.h"
#include "core/check/sim/fault.h"
#include "core/formats/npz/npz.h"
#include "core/formats/onnx/file.h"
#include "core/formats/tflite/file.h"

namespace carina::verify {
namespace {

using sim::Require;
using sim::Rule;

// The first inputs of an NPU operator.
enum FixedInput : uint8_t { kPayloadInput, kConstantsInput, kScratchInput, kFastInput, kFixedInputs };

std::vector<PlannedSubgraph> ReadPlan(const tflite::Model& model) {
  ByteView plan;
  for (const tflite::Metadata& entry : model.metadata) {
    if (entry.name == tflite::kMemoryPlan) plan = entry.data;
  }
  size_t count = 0;
  for (const tflite::Subgraph& subgraph : model.subgraphs) count += subgraph.tensors.size();
  constexpr size_t kHeaderWords = 3;
  Require(plan.empty() || (plan.size() >= 4 * (kHeaderWords + count) && Load<uint32_t>(&plan[8]) == count), Rule::kPlan,
          "the memory plan is not one for {} tensors", count);

  std::vector<PlannedSubgraph> subgraphs;
  size_t word = kHeaderWords;
  for (const tflite::Subgraph& subgraph : model.subgraphs) {
    auto& offsets = subgraphs.emplace_back().arena_offsets;
    for (const tflite::Tensor& tensor : subgraph.tensors) {
      const int64_t offset = plan.empty() ? -1 : Load<int32_t>(&plan[4 * word++]);
      Require(offset >= -1, Rule::kPlan, "tensor '{}' has the offset {}", tensor.name, offset);
      offsets.push_back(offset < 0 || tensor.is_constant() ? std::nullopt : std::optional(offset));
    }
  }
  return subgraphs;
}

NpuOperator ReadNpuOperator(ByteView file, const tflite::Subgraph& subgraph, const tflite::Operator& op,
                            const PlannedSubgraph& plan) {
  Require(op.inputs.size() >= kFixedInputs && std::ranges::count(op.inputs, tflite::kOmitted) == 0, Rule::kPayload,
          "it lacks an input");
  Require(std::ranges::equal(op.custom_options, Bytes{1, 4, 1}), Rule::kPayload,
          "its options are not those that TFLite Micro asks for");
  const auto fixed = [&](FixedInput input) -> const tflite::Tensor& { return subgraph.tensors[op.inputs[input]]; };
  const auto contents = [&](FixedInput input) {
    const tflite::Tensor& tensor = fixed(input);
    Require(std::ssize(tensor.data) >= tensor.elements(), Rule::kPayload, "its input {} is no constant", int{input});
    Require(tensor.data.empty() || (tensor.data.data() - file.data()) % 16 == 0, Rule::kAlignment,
            "the data of '{}' is not aligned to 16 bytes in the file", tensor.name);
    return tensor.data.first(tensor.elements());
  };
  const auto offset_of = [&](int index) {
    const tflite::Tensor& tensor = subgraph.tensors[index];
    const std::optional<int64_t> offset = plan.arena_offsets[index];
    Require(offset || tensor.elements() == 0, Rule::kPlan, "its tensor '{}' has no place in the plan", tensor.name);
    Require(offset.value_or(0) % 16 == 0, Rule::kAlignment, "its tensor '{}' is not aligned to 16 bytes", tensor.name);
    return offset.value_or(0);
  };

  NpuOperator npu{ParsePayload(contents(kPayloadInput)), contents(kConstantsInput),
                  offset_of(op.inputs[kScratchInput])};
  npu.region_bytes[isa::kConstantRegion] = std::ssize(npu.constants);
  npu.region_bytes[isa::kScratchRegion] = fixed(kScratchInput).elements();
  if (op.inputs[kFastInput] != op.inputs[kScratchInput])
    npu.region_bytes[isa::kFastRegion] = fixed(kFastInput).elements();

  const auto place = [&](int index, int own_region) {
    const tflite::Tensor& tensor = subgraph.tensors[index];
    const int region = npu.payload.separate_io_regions && !tensor.is_variable ? own_region : isa::kScratchRegion;
    const int64_t start = offset_of(index) - (region == own_region ? 0 : npu.scratch_offset);
    const int64_t end = start + tensor.size_bytes();
    if (region == own_region) npu.region_bytes[region] = std::max(npu.region_bytes[region], RoundUp(end, 16));
    Require(start >= 0 && end <= npu.region_bytes[region], Rule::kPlan, "its tensor '{}' lies outside its scratch",
            tensor.name);
    return PlacedTensor{index, {region, {start, end}}};
  };
  for (const int input : std::span(op.inputs).subspan(kFixedInputs))
    npu.inputs.push_back(place(input, isa::kInputRegion));
  for (const int output : op.outputs) npu.outputs.push_back(place(output, isa::kOutputRegion));
  return npu;
}

void ReadNpuOperators(ByteView file, int index, Artifact& artifact) {
  const tflite::Subgraph& subgraph = artifact.model.subgraphs[index];
  PlannedSubgraph& plan = artifact.subgraphs[index];
  for (int op = 0; op < std::ssize(subgraph.operators); ++op) {
    if (!subgraph.operators[op].runs_on_npu()) continue;
    try {
      const NpuOperator& npu = plan.npu_operators[op] = ReadNpuOperator(file, subgraph, subgraph.operators[op], plan);
      Require(artifact.accelerator == nullptr || artifact.accelerator == npu.payload.accelerator, Rule::kPayload,
              "it is for another NPU than the operators before it");
      artifact.accelerator = npu.payload.accelerator;
    } catch (const sim::Fault& fault) {
      throw fault.At(PlaceOfOperator(artifact, index, op));
    }
  }
  for (const auto& [op, npu] : plan.npu_operators) {
    for (const auto* tensors : {&npu.inputs, &npu.outputs}) {
      for (const PlacedTensor& placed : *tensors) {
        if (placed.extent.region != isa::kScratchRegion) plan.arena_offsets[placed.tensor].reset();
      }
    }
  }
}

}  // namespace

Artifact LoadArtifact(ByteView file) {
  if (IsNpz(file)) return LoadRawArtifact(file);
  if (onnx::IsOnnx(file)) throw InputError("this is an ONNX model, not a compiled file");
  Artifact artifact{.source = Source(file)};
  if (!artifact.source->has_cpu()) throw InputError("this is a TOSA model, not a compiled file");
  // TFLite Micro infers no shapes, so those that count are the ones that the file stores.
  artifact.model = tflite::Read(file);
  artifact.subgraphs = ReadPlan(artifact.model);
  for (int index = 0; index < std::ssize(artifact.subgraphs); ++index) {
    ReadNpuOperators(file, index, artifact);
    const auto& tensors = artifact.model.subgraphs[index].tensors;
    for (size_t tensor = 0; tensor < tensors.size(); ++tensor) {
      const std::optional<int64_t> offset = artifact.subgraphs[index].arena_offsets[tensor];
      if (offset) artifact.arena_bytes = std::max(artifact.arena_bytes, *offset + tensors[tensor].size_bytes());
    }
  }
  return artifact;
}

std::string PlaceOfOperator(const Artifact& artifact, int subgraph, int op) {
  return fmt::format("{}operator {} ({})", subgraph == 0 ? "" : fmt::format("subgraph {}, ", subgraph), op,
                     artifact.model.subgraphs[subgraph].operators[op].name());
}

}  // namespace carina::verify
