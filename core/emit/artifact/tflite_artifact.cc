// The source model with each NPU run as one `ethos-u` operator, and the offsets of its tensors for TFLite Micro.

#include <algorithm>
#include <array>
#include <deque>

#include "core/base/error.h"
#include "core/base/overloaded.h"
#include "core/emit/artifact/artifacts.h"
#include "core/emit/artifact/payload.h"
#include "core/formats/tflite/file.h"

namespace carina {
namespace {

constexpr int32_t kUnplanned = -1;

// A FlexBuffer of the integer 1, which the runtime's kernel insists on.
constexpr std::array<uint8_t, 3> kNpuOptions = {1, 4, 1};

class SubgraphWriter {
 public:
  // Adds an offset to `plan` for each tensor. `payloads` keeps the bytes that the result borrows.
  SubgraphWriter(const Module::Function& source, const CompiledModel& model, const CompiledSubgraph& compiled,
                 std::vector<int32_t>& plan, std::deque<Bytes>& payloads)
      : source_(source),
        model_(model),
        compiled_(compiled),
        plan_(plan),
        payloads_(payloads),
        numbers_(source.tensors.size(), -1) {}

  tflite::Subgraph Write() {
    result_.name = source_.name;
    result_.inputs = Numbers(source_.inputs);
    for (const auto& step : compiled_.steps) {
      std::visit(Overloaded{[&](const NpuRun& run) { AddRun(run); }, [&](KeptOperator kept) { AddKept(kept.index); }},
                 step);
    }
    result_.outputs = Numbers(source_.outputs);
    return std::move(result_);
  }

  // A source tensor's index in the result, or -1.
  int NumberIfKept(int tensor) const { return numbers_[tensor]; }

 private:
  // A tensor is added when it is first needed.
  int Number(int tensor) {
    if (tensor == tflite::kOmitted) return tensor;
    if (numbers_[tensor] < 0) {
      tflite::Tensor kept = CompiledTensor(source_, compiled_, tensor);
      const auto offset = compiled_.arena_offsets.find(tensor);
      // A tensor whose size is not known is the runtime's to place.
      const bool is_planned = offset != compiled_.arena_offsets.end() && !kept.is_constant() && !kept.has_open_shape();
      numbers_[tensor] = Add(std::move(kept), is_planned ? offset->second : kUnplanned);
    }
    return numbers_[tensor];
  }

  int Add(tflite::Tensor tensor, int64_t offset) {
    if (offset + tensor.size_bytes() > INT32_MAX) {
      throw InputError("the model needs an arena of more than 2 GiB, which exceeds what TFLite Micro can address");
    }
    plan_.push_back(static_cast<int32_t>(offset));
    result_.tensors.push_back(std::move(tensor));
    return static_cast<int>(result_.tensors.size() - 1);
  }

  int AddBytes(std::string name, int64_t size, ByteView data, int64_t offset) {
    return Add({.name = std::move(name), .type = tflite::ElementType::kUint8, .shape = {size}, .data = data}, offset);
  }

  std::vector<int> Numbers(std::vector<int> tensors) {
    for (int& tensor : tensors) tensor = Number(tensor);
    return tensors;
  }

  void AddKept(int index) {
    const tflite::Operator* cpu_form = source_.operators.at(index).cpu_form;
    CARINA_CHECK(cpu_form != nullptr, "operator {} cannot run on the CPU", index);
    tflite::Operator op = *cpu_form;
    op.inputs = Numbers(op.inputs);
    op.outputs = Numbers(op.outputs);
    op.intermediates = Numbers(op.intermediates);
    result_.operators.push_back(std::move(op));
  }

  void AddRun(const NpuRun& run) {
    if (regions_.empty()) {
      regions_.push_back(AddBytes("read_only", std::ssize(model_.constants), model_.constants, kUnplanned));
      regions_.push_back(AddBytes("scratch", compiled_.scratch_bytes, {}, compiled_.scratch_offset));
      // The driver puts its own memory in the place of the fast scratch, so that may overlap the other.
      regions_.push_back(model_.dedicated_sram
                             ? AddBytes("scratch_fast", compiled_.fast_scratch_bytes, {}, compiled_.scratch_offset)
                             : regions_.back());
    }
    const Bytes& payload = payloads_.emplace_back(WritePayload(model_, compiled_, run.words));
    tflite::Operator op{
        .type = "CUSTOM", .custom_code = std::string(tflite::kNpuOperator), .custom_options = kNpuOptions};
    op.inputs = {AddBytes("ethos_u_command_stream", std::ssize(payload), payload, kUnplanned), regions_[0], regions_[1],
                 regions_[2]};
    for (const int input : run.inputs) op.inputs.push_back(Fixed(input));
    for (const int output : run.outputs) op.outputs.push_back(Fixed(output));
    result_.operators.push_back(std::move(op));
  }

  // The number of a tensor whose address and shape are part of a command stream.
  int Fixed(int tensor) {
    const int number = Number(tensor);
    CARINA_CHECK(compiled_.arena_offsets.contains(tensor) && !result_.tensors[number].is_constant() &&
                     !result_.tensors[number].has_open_shape(),
                 "tensor {} of an NPU run has no place in the arena", tensor);
    return number;
  }

  const Module::Function& source_;
  const CompiledModel& model_;
  const CompiledSubgraph& compiled_;
  std::vector<int32_t>& plan_;
  std::deque<Bytes>& payloads_;
  std::vector<int> numbers_;
  std::vector<int> regions_;  // The tensors of the constants, the scratch and the fast scratch.
  tflite::Subgraph result_;
};

}  // namespace

Bytes WriteTfliteArtifact(const Module& source, const CompiledModel& model) {
  tflite::Model artifact{
      .description = "Compiled by Carina", .metadata = source.metadata, .signatures = source.signatures};
  // The plan's version, the number of subgraphs and that of tensors come before the offsets.
  std::vector<int32_t> plan = {0, static_cast<int32_t>(model.subgraphs.size()), 0};
  std::deque<Bytes> payloads;
  for (int index = 0; index < std::ssize(model.subgraphs); ++index) {
    SubgraphWriter writer(source.functions[index], model, model.subgraphs[index], plan, payloads);
    artifact.subgraphs.push_back(writer.Write());
    for (tflite::Signature& signature : artifact.signatures) {
      if (signature.subgraph != index) continue;
      for (auto* entries : {&signature.inputs, &signature.outputs}) {
        // An entry that names an inner tensor goes with that tensor.
        for (tflite::Signature::Entry& entry : *entries) entry.tensor = writer.NumberIfKept(entry.tensor);
        std::erase_if(*entries, [](const tflite::Signature::Entry& entry) { return entry.tensor < 0; });
      }
    }
  }
  plan[2] = static_cast<int32_t>(plan.size() - 3);
  std::erase_if(artifact.metadata, [](const tflite::Metadata& entry) { return entry.name == tflite::kMemoryPlan; });
  artifact.metadata.push_back({std::string(tflite::kMemoryPlan), AsBytes(plan)});
  return tflite::Write(artifact);
}

}  // namespace carina
