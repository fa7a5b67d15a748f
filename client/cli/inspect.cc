#include <fmt/format.h>

#include <map>

#include "carina/v1/inspection.pb.h"
#include "client/cli/tensor_arguments.h"
#include "client/cli/verb.h"
#include "client/display/table.h"
#include "client/display/terminal.h"
#include "core/check/verify/deployment.h"
#include "core/check/verify/numpy_files.h"
#include "core/config/built_in.h"
#include "core/config/config.h"
#include "core/config/quantity.h"
#include "core/config/spelling.h"
#include "core/formats/firmware/arena.h"
#include "core/formats/firmware/kernels.h"
#include "core/hardware/isa/stream.h"
#include "os/files.h"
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
    for (int op = 0; op < source.operator_count(subgraph); ++op) {
      if (source.function(subgraph).operators[op].is_compiled()) continue;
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
}

void AddRuntimeNeeds(const tflite::Model& model, v1::Inspection& inspection) {
  inspection.set_runtime_arena_bytes(RuntimeArenaBytes(model));
  for (const std::string& kernel : KernelsOf(model).missing) inspection.add_missing_kernels(ValidUtf8(kernel));
}

void AddObstacles(const std::optional<verify::Artifact>& artifact, v1::Inspection& inspection) {
  if (!artifact || artifact->accelerator == nullptr) {
    inspection.add_obstacles(fmt::format("it is not compiled; try 'carina compile --board {}'", inspection.board()));
    return;
  }
  const ResolvedTarget board = ResolveTarget({.board = inspection.board()});
  for (const std::string& text : verify::ObstaclesOn(*artifact, board.target, board.sram_budget_bytes)) {
    inspection.add_obstacles(ValidUtf8(text));
  }
  Footprint footprint{artifact->arena_bytes, inspection.fast_scratch_bytes(), inspection.flash_bytes()};
  if (artifact->format == ArtifactFormat::kTflite) footprint = FootprintOf(artifact->model, inspection.file_bytes());
  const auto check = [&](std::string_view memory, int64_t bytes, std::optional<int64_t> size) {
    if (size && bytes > *size)
      inspection.add_obstacles(fmt::format("it needs {} bytes of {}, and the board has {}", bytes, memory, *size));
  };
  if (board.target.mode != MemoryMode::kDedicatedSram)
    check("SRAM", footprint.SramBytes(board.target.mode), board.sram_size_bytes);
  check("flash", inspection.file_bytes(), board.flash_size_bytes);
  for (const std::string& kernel : inspection.missing_kernels())
    inspection.add_obstacles("TFLite Micro has no kernel for " + kernel);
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

std::string EdgeTableOf(const v1::Inspection& inspection) {
  Table table({"", "Name", "Type", "Shape", ">Scale", ">Zero point"});
  for (const auto* tensors : {&inspection.inputs(), &inspection.outputs()}) {
    int number = 0;
    for (const v1::InspectedTensor& tensor : *tensors) {
      const bool scaled = tensor.scale() != 0;
      table.Add({fmt::format("{} {}", tensors == &inspection.inputs() ? "Input" : "Output", number++), tensor.name(),
                 tensor.type(), fmt::format("[{}]", fmt::join(tensor.shape(), ",")),
                 scaled ? fmt::format("{}", tensor.scale()) : "", scaled ? std::to_string(tensor.zero_point()) : ""});
    }
  }
  return table.ToText();
}

std::string InspectionText(const v1::Inspection& inspection) {
  const bool compiled = !inspection.accelerator().empty();
  std::string text =
      fmt::format("A .{} file of {}, {}\n\n{}\n", inspection.format(), FormatBytes(inspection.file_bytes()),
                  compiled ? "compiled for an " + inspection.accelerator() : "not compiled", EdgeTableOf(inspection));
  const auto line = [&](std::string_view label, const std::string& value) {
    text += fmt::format("{:<14}{}\n", label, Printable(value));
  };
  const auto size = [](int64_t bytes) {
    return bytes < 1024 ? FormatBytes(bytes) : fmt::format("{} ({} bytes)", FormatBytes(bytes), bytes);
  };
  if (inspection.runtime_arena_bytes() > 0) line("Arena", size(inspection.runtime_arena_bytes()) + " for TFLite Micro");
  if (compiled) {
    line("Planned", size(inspection.arena_bytes()) + " of tensors");
    line("Fast scratch", inspection.fast_scratch_bytes() > 0 ? size(inspection.fast_scratch_bytes()) : "none");
    line("Flash", size(inspection.flash_bytes()) + " of weights and commands");
    line("NPU runs", fmt::format("{}, as {}{}", inspection.npu_runs(), inspection.payload_format(),
                                 inspection.separate_io_regions() ? " with separate I/O regions" : ""));
  }
  std::vector<std::string> counts;
  for (const auto& [type, count] :
       std::map<std::string, int>(inspection.operators().begin(), inspection.operators().end())) {
    counts.push_back(fmt::format("{} {}", count, type));
  }
  line(compiled ? "CPU operators" : "Operators", counts.empty() ? "none" : fmt::format("{}", fmt::join(counts, ", ")));
  if (!inspection.missing_kernels().empty())
    line("No kernel", fmt::format("{} (in TFLite Micro)", fmt::join(inspection.missing_kernels(), "; ")));
  if (!inspection.board().empty() && inspection.obstacles().empty()) {
    const bool has_size = ResolveTarget({.board = inspection.board()}).sram_budget_bytes.has_value();
    line("Board", fmt::format("it will run on {}{}", inspection.board(),
                              has_size ? "" : " if the arena fits; the preset gives no size of SRAM"));
  }
  return text + inspection.disassembly();
}

class InspectVerb : public Verb {
 public:
  void Declare(Flags& flags) override {
    flags.Text("FILE", "FILE", path_, "A source model, or a compiled file of Carina's or Vela's");
    flags
        .Value(
            "--board", "NAME", board_, [](const std::string& name) { return FindBoard(name).name; },
            "Say whether it will run on this board, and fail if not")
        .choices = NamesOf(Boards());
    flags.Switch("--disassemble", disassemble_, "Print the command streams");
    flags.Switch("--json", json_, "Print JSON");
  }

  int Run() override {
    const MappedFile file(path_);
    const v1::Inspection inspection = InFile(path_, [&] { return Inspect(file.bytes()); });
    fmt::print("{}", json_ ? ToJson(inspection, true) : InspectionText(inspection));
    std::fflush(stdout);
    for (const std::string& obstacle : inspection.obstacles())
      PrintError(fmt::format("it will not run on {}: {}", board_, obstacle));
    return inspection.obstacles().empty() ? 0 : kInputStatus;
  }

 private:
  v1::Inspection Inspect(ByteView file) const {
    std::optional<Source> source;
    if (!verify::IsNpz(file)) source.emplace(file);
    std::optional<verify::Artifact> artifact;
    if (!source || source->has_cpu()) artifact = verify::LoadArtifact(file);

    v1::Inspection inspection;
    inspection.set_format(!source ? "npz" : (artifact ? "tflite" : "tosa"));
    inspection.set_file_bytes(std::ssize(file));
    inspection.set_board(board_);
    AddEdges(artifact ? Interface(artifact->model.subgraphs[0]) : source->module().entry(), inspection);
    if (source) AddOperators(*source, inspection);
    if (artifact) AddNeeds(*artifact, inspection);
    if (source && artifact && !inspection.separate_io_regions()) AddRuntimeNeeds(artifact->model, inspection);
    if (artifact && disassemble_) inspection.set_disassembly(DisassemblyOf(*artifact));
    if (!board_.empty()) AddObstacles(artifact, inspection);
    return inspection;
  }

  std::string path_, board_;
  bool disassemble_ = false, json_ = false;
};

const VerbEntry& kInspectVerb =
    RegisterVerb<InspectVerb>("inspect", "Show a model's inputs, outputs, target, memory and operators",
                              "  carina inspect model.tflite\n"
                              "  carina inspect model_npu.tflite --board openmv-hp\n"
                              "  carina inspect model.npz --disassemble\n");

}  // namespace
}  // namespace carina::client
