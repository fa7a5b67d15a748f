#include "core/check/verify/runtime.h"

#include <algorithm>

#include "core/check/sim/fault.h"

namespace carina::verify {
namespace {

void Put(const sim::Region& region, int64_t offset, ByteView bytes) {
  std::ranges::copy(bytes, region.Write({offset, offset + std::ssize(bytes)}).begin());
}

// Calls `use` with each planned variable and its bytes in the arena.
template <typename Use>
void ForEachVariable(const Artifact& artifact, const Use& use) {
  for (size_t index = 0; index < artifact.subgraphs.size(); ++index) {
    const auto& tensors = artifact.model.subgraphs[index].tensors;
    for (size_t tensor = 0; tensor < tensors.size(); ++tensor) {
      const std::optional<int64_t> offset = artifact.subgraphs[index].arena_offsets[tensor];
      if (offset && tensors[tensor].is_variable)
        use(tensors[tensor], Range{*offset, *offset + tensors[tensor].size_bytes()});
    }
  }
}

}  // namespace

// The tensors of one call of a subgraph.
class Runtime::Frame {
 public:
  Frame(Runtime& runtime, int index)
      : runtime_(runtime),
        index_(index),
        graph_(runtime.artifact_.model.subgraphs[index]),
        plan_(runtime.artifact_.subgraphs[index]),
        arena_(runtime.arena_.region()) {}

  std::vector<Tensor> Run(std::span<const Tensor> inputs) {
    if (inputs.size() != graph_.inputs.size()) {
      throw InputError("subgraph {} has {} inputs, but gets {}", index_, graph_.inputs.size(), inputs.size());
    }
    for (size_t k = 0; k < inputs.size(); ++k) {
      Set(graph_.inputs[k], inputs[k].bytes());
      if (runtime_.host_) runtime_.host_->AssignIfVariable(index_, graph_.inputs[k], inputs[k]);
    }
    for (int op = 0; op < std::ssize(graph_.operators); ++op) {
      try {
        graph_.operators[op].runs_on_npu() ? RunOnNpu(plan_.npu_operators.at(op)) : RunOnCpu(op);
      } catch (const sim::Fault& fault) {
        throw fault.At(PlaceOfOperator(runtime_.artifact_, index_, op));
      }
    }
    std::vector<Tensor> outputs;
    for (const int output : graph_.outputs) outputs.push_back(Get(output));
    return outputs;
  }

 private:
  // An empty tensor of an opaque type has a byte in the graph, but none in the arena.
  std::optional<int64_t> OffsetOf(int tensor) const {
    const DeclaredTensor& declared = graph_.tensors[tensor];
    return GraphTypeOf(declared).element == DataType::kOpaque && declared.size_bytes() == 0
               ? std::nullopt
               : plan_.arena_offsets[tensor];
  }

  void Set(int tensor, ByteView bytes) {
    const DeclaredTensor& declared = graph_.tensors[tensor];
    if (std::ssize(bytes) != GraphTypeOf(declared).size_bytes()) {
      throw InputError("tensor '{}' is {}, which takes {} bytes, but gets {}", declared.name,
                       ToString(GraphTypeOf(declared)), GraphTypeOf(declared).size_bytes(), bytes.size());
    }
    if (const std::optional<int64_t> offset = OffsetOf(tensor)) return Put(arena_, *offset, bytes);
    unplanned_[tensor].assign(bytes.begin(), bytes.end());
  }

  Tensor Get(int tensor) const {
    const DeclaredTensor& declared = graph_.tensors[tensor];
    const TensorType type = GraphTypeOf(declared);
    const std::optional<int64_t> offset = OffsetOf(tensor);
    if (runtime_.host_ && declared.is_variable && !offset && !unplanned_.contains(tensor))
      return runtime_.host_->VariableOf(index_, tensor);
    try {
      ByteView bytes = offset ? arena_.Read({*offset, *offset + type.size_bytes()}) : declared.data;
      if (unplanned_.contains(tensor)) bytes = unplanned_.at(tensor);
      sim::Require(std::ssize(bytes) >= type.size_bytes(), sim::Rule::kUndefined, "nothing has written it");
      return {type, Bytes(bytes.begin(), bytes.begin() + type.size_bytes())};
    } catch (const sim::Fault& fault) {
      throw fault.At(fmt::format("tensor '{}'", declared.name));
    }
  }

  void RunOnCpu(int op) {
    const tflite::Operator& kept = graph_.operators[op];
    std::map<int, Tensor> inputs;
    for (const int input : kept.inputs) {
      if (input == tflite::kOmitted || graph_.tensors[input].is_constant() || graph_.tensors[input].is_variable)
        continue;
      inputs.emplace(input, Get(input));
    }
    const std::vector<Tensor> results = runtime_.host_->RunOperator(index_, op, inputs);
    for (size_t k = 0; k < results.size(); ++k) Set(kept.outputs[k], results[k].bytes());
  }

  // Nothing but the arena lasts from one NPU operator to the next.
  void RunOnNpu(const NpuOperator& npu) {
    std::vector<sim::Memory> own;
    sim::Regions regions = {
        sim::Region(npu.constants),
        arena_.Part({npu.scratch_offset, npu.scratch_offset + npu.region_bytes[isa::kScratchRegion]})};
    for (const int region : {isa::kFastRegion, isa::kInputRegion, isa::kOutputRegion}) {
      regions[region] = own.emplace_back(npu.region_bytes[region]).region();
    }
    for (const auto& [tensor, extent] : npu.inputs) {
      if (extent.region != isa::kScratchRegion) Put(regions[extent.region], extent.bytes.begin, Get(tensor).bytes());
    }
    runtime_.simulator_->Run(npu.payload.words, regions);
    for (const auto& [tensor, extent] : npu.outputs) {
      if (extent.region != isa::kScratchRegion) Set(tensor, regions[extent.region].Read(extent.bytes));
    }
  }

  Runtime& runtime_;
  int index_;
  const tflite::Subgraph& graph_;
  const PlannedSubgraph& plan_;
  sim::Region arena_;
  std::map<int, Bytes> unplanned_;
};

Runtime::Runtime(const Artifact& artifact, int64_t max_steps) : artifact_(artifact) {
  if (artifact.accelerator != nullptr) simulator_.emplace(*artifact.accelerator, max_steps);
  Reset();
}

void Runtime::Reset() {
  if (artifact_.source) {
    host_.emplace(*artifact_.source,
                  [this](int index, std::span<const Tensor> inputs) { return RunSubgraph(index, inputs); });
  }
  arena_ = sim::Memory(artifact_.arena_bytes);
  ForEachVariable(artifact_, [&](const DeclaredTensor& variable, Range bytes) {
    Put(arena_.region(), bytes.begin, InitialContents(variable).bytes().first(bytes.size()));
  });
}

std::vector<Bytes> Runtime::Invoke(std::span<const Bytes> inputs) {
  sim::Memory fresh(artifact_.arena_bytes);
  ForEachVariable(artifact_, [&](const DeclaredTensor&, Range bytes) {
    fresh.region().CopyFrom(arena_.region(), bytes, bytes.begin);
  });
  arena_ = std::move(fresh);

  std::vector<Tensor> tensors;
  for (const Bytes& input : inputs) tensors.push_back(Tensor::Borrow({DataType::kOpaque, {std::ssize(input)}}, input));
  std::vector<Bytes> outputs;
  for (const Tensor& output : RunSubgraph(0, tensors))
    outputs.emplace_back(output.bytes().begin(), output.bytes().end());
  return outputs;
}

std::vector<Tensor> Runtime::RunSubgraph(int index, std::span<const Tensor> inputs) {
  return Frame(*this, index).Run(inputs);
}

}  // namespace carina::verify
