#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "client/cli/compiled_file.h"
#include "client/cli/options.h"
#include "client/cli/tensor_arguments.h"
#include "client/cli/verb.h"
#include "client/display/inspection.h"
#include "client/display/terminal.h"
#include "client/library/model_file.h"
#include "core/check/sim/fault.h"
#include "core/check/verify/deployment.h"
#include "core/formats/firmware/arena.h"
#include "core/formats/firmware/kernels.h"
#include "core/formats/firmware/npu_facts.h"
#include "core/formats/npz/npz.h"
#include "core/formats/tflite/file.h"
#include "core/hardware/isa/stream.h"
#include "os/files.h"
#include "proto/convert/targets.h"
#include "proto/convert/text.h"

namespace carina::client {
namespace {

void AddEdges(const Interface& graph, v1::Inspection& inspection) {
  const auto fill = [&](int index, v1::InspectedTensor& entry) {
    const DeclaredTensor& tensor = graph.tensors[index];
    entry.set_name(ValidUtf8(tensor.name));
    entry.set_type(std::string(NameOf(tensor.type)));
    for (const int64_t size : tensor.shape) entry.add_shape(static_cast<int32_t>(size));
    entry.set_scale(tensor.scale());
    entry.set_zero_point(static_cast<int32_t>(tensor.zero_point()));
    entry.set_size_bytes(tensor.size_bytes());
  };
  for (const int input : graph.inputs) fill(input, *inspection.add_inputs());
  for (const int output : graph.outputs) fill(output, *inspection.add_outputs());
}

void AddOperators(const Source& source, v1::Inspection& inspection) {
  for (int subgraph = 0; subgraph < source.subgraph_count(); ++subgraph) {
    std::set<int> counted;  // A node of an ONNX model can be several operators.
    for (int op = 0; op < source.operator_count(subgraph); ++op) {
      if (source.function(subgraph).operators[op].is_compiled()) continue;
      if (!counted.insert(source.Describe(subgraph, op).index).second) continue;
      ++(*inspection.mutable_operators())[ValidUtf8(source.Describe(subgraph, op).type)];
    }
  }
}

void AddNeeds(const verify::Artifact& artifact, v1::Inspection& inspection) {
  if (artifact.accelerator == nullptr) return;
  const verify::Needs needs = verify::NeedsOf(artifact);
  inspection.set_accelerator(std::string(artifact.accelerator->name));
  inspection.set_payload_format(needs.payload_format == PayloadFormat::kCop1 ? "COP1" : "COP2");
  inspection.set_separate_io_regions(needs.separate_io_regions);
  inspection.set_arena_bytes(artifact.arena_bytes);
  inspection.set_fast_scratch_bytes(needs.fast_scratch_bytes);
  inspection.set_flash_bytes(needs.flash_bytes);
  inspection.set_npu_runs(needs.npu_runs);
  inspection.set_config_word(artifact.accelerator->config_word);
  for (const verify::PlannedSubgraph& subgraph : artifact.subgraphs) {
    for (const auto& [op, npu] : subgraph.npu_operators)
      inspection.set_architecture_version(ArchitectureVersion(npu.payload.id_word));
  }
}

void AddRuntimeNeeds(const tflite::Model& model, v1::Inspection& inspection) {
  inspection.set_runtime_arena_bytes(RuntimeArenaBytes(model));
  for (const std::string& kernel : KernelsOf(model).missing) inspection.add_missing_kernels(ValidUtf8(kernel));
}

// Each region has the size that the hungriest NPU run gives it.
void AddRegions(const verify::Artifact& artifact, const Target& target, v1::Inspection& inspection) {
  constexpr const char* kContents[] = {"constants", "arena", "fast scratch", "inputs", "outputs"};
  const Memory* const memories[] = {&target.external, &ArenaMemory(target), &target.sram, &ArenaMemory(target),
                                    &ArenaMemory(target)};
  for (int number = 0; number < std::ssize(kContents); ++number) {
    int64_t bytes = 0;
    for (const verify::PlannedSubgraph& subgraph : artifact.subgraphs) {
      for (const auto& [op, npu] : subgraph.npu_operators) bytes = std::max(bytes, npu.region_bytes[number]);
    }
    if (bytes == 0) continue;
    v1::InspectedRegion& region = *inspection.add_regions();
    region.set_number(number);
    region.set_contents(kContents[number]);
    region.set_size_bytes(bytes);
    region.set_memory(ToProto(memories[number]->kind));
  }
}

void AddTime(const verify::Artifact& artifact, v1::Inspection& inspection) {
  try {
    const v1::Report report = ReportOfFile(artifact, inspection.file_bytes(), inspection.target());
    inspection.set_cycles(report.cycles());
    *inspection.mutable_time() = report.time();
  } catch (const sim::Fault& fault) {
    PrintWarning(fmt::format("it cannot be timed, as it breaks the rule '{}': {}", NameOf(fault.rule()), fault.what()));
  }
}

void AddTarget(const verify::Artifact& artifact, const v1::CompileOptions& options, v1::Inspection& inspection) {
  *inspection.mutable_target() = TargetOf(OptionsForFile(artifact, options));
  if (const std::string text = AssumptionsOf(inspection.target()); !text.empty()) PrintWarning(text);
  const Target target = FromProto(inspection.target());
  AddRegions(artifact, target, inspection);
  // With a board, a file for another NPU is an obstacle like any other. Without one it is an error here.
  if (options.board().empty() || artifact.accelerator == nullptr || artifact.accelerator == target.accelerator)
    AddTime(artifact, inspection);
  if (options.board().empty()) return;
  for (const std::string& obstacle : ObstaclesOfFile(artifact, inspection.file_bytes(), inspection.target()))
    inspection.add_obstacles(obstacle);
}

std::string DisassemblyOf(const verify::Artifact& artifact) {
  std::string text;
  for (int index = 0; index < std::ssize(artifact.subgraphs); ++index) {
    for (const auto& [op, npu] : artifact.subgraphs[index].npu_operators) {
      text += fmt::format("\n{}:\n{}", PlaceOfOperator(artifact, index, op),
                          isa::Disassemble(npu.payload.words, artifact.accelerator->family()));
    }
  }
  return text;
}

class InspectVerb : public Verb {
 public:
  void Declare(Flags& flags) override {
    flags.Text("FILE", "FILE", path_, "A source model, or a compiled file of Carina's or Vela's");
    target_.DeclareChip(flags);
    target_.DeclareSystem(flags);
    flags.Text("--report", "FILE", report_path_, "Write the JSON to a file");
    flags.Switch("--disassemble", disassemble_, "Print the command streams");
    flags.Switch("--json", json_, "Print JSON");
  }

  int Run() override {
    std::vector<std::string> inputs = target_.config_paths();
    inputs.push_back(path_);
    CheckDistinct(inputs, {report_path_});
    std::FILE* const text = StreamForText({report_path_}, json_);
    const v1::CompileOptions options = target_.Options();
    const ModelFile file(path_);
    const v1::Inspection inspection = InFile(path_, [&] { return Inspect(file.bytes(), options); });
    if (!report_path_.empty()) WriteFile(report_path_, ToJson(inspection, true));
    fmt::print(text, "{}", json_ ? ToJson(inspection, true) : InspectionText(inspection));
    std::fflush(stdout);
    for (const std::string& obstacle : inspection.obstacles())
      PrintError(fmt::format("it will not run on {}: {}", inspection.board(), obstacle));
    return inspection.obstacles().empty() ? 0 : kInputStatus;
  }

 private:
  v1::Inspection Inspect(ByteView file, const v1::CompileOptions& options) const {
    std::optional<Source> source;
    if (!IsNpz(file)) source.emplace(file);
    std::optional<verify::Artifact> artifact;
    if (!source || tflite::IsTflite(file)) artifact = verify::LoadArtifact(file);

    v1::Inspection inspection;
    inspection.set_format(!source ? "npz" : (artifact ? "tflite" : (source->has_cpu() ? "onnx" : "tosa")));
    inspection.set_file_bytes(std::ssize(file));
    inspection.set_board(options.board());
    AddEdges(artifact ? Interface(artifact->model.subgraphs[0]) : source->module().entry(), inspection);
    if (source) AddOperators(*source, inspection);
    if (artifact) AddNeeds(*artifact, inspection);
    if (source && artifact && !inspection.separate_io_regions()) AddRuntimeNeeds(artifact->model, inspection);
    if (artifact && disassemble_) inspection.set_disassembly(DisassemblyOf(*artifact));
    if (artifact && IsCompiled(*artifact)) {
      AddTarget(*artifact, options, inspection);
    } else if (!options.board().empty()) {
      inspection.add_obstacles(fmt::format("it is not compiled; try 'carina compile --board {}'", options.board()));
    }
    return inspection;
  }

  std::string path_, report_path_;
  TargetFlags target_;
  bool disassemble_ = false, json_ = false;
};

const VerbEntry& kInspectVerb =
    RegisterVerb<InspectVerb>("inspect", "Show a model's inputs, outputs, target, memory, cycles and operators",
                              "  carina inspect model.tflite\n"
                              "  carina inspect model_npu.tflite --board openmv-hp\n"
                              "  carina inspect model_vela.tflite --config vela.ini --memory-mode Shared_Sram\n"
                              "  carina inspect model.npz --disassemble\n");

}  // namespace
}  // namespace carina::client
