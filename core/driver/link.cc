// Each piece of the linked stream is assembled alone and followed by waits for all its work, so it assumes nothing of
// registers, tables or queues, wherever control comes from.

#include "core/driver/link.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/base/overloaded.h"
#include "core/hardware/assemble/word_writer.h"
#include "core/hardware/command/tiling.h"

namespace carina {
namespace {

// Moves a command's addresses in the arena up by `offset`.
void Relocate(Command& command, int64_t offset) {
  const auto move_span = [offset](Span& span) {
    if (span.region == Region::kArena) span.bytes = {span.bytes.begin + offset, span.bytes.end + offset};
  };
  const auto move_map = [offset](FeatureMap& map) {
    if (map.region == Region::kArena) map.base += offset, map.wrapped_base += offset;
  };
  std::visit(Overloaded{[&](Kernel& kernel) {
                          std::ranges::for_each(kernel.inputs, move_map);
                          move_map(kernel.output);
                          std::ranges::for_each(kernel.weights, move_span);
                          std::ranges::for_each(kernel.scales, move_span);
                        },
                        [&](Dma& dma) {
                          move_span(dma.source);
                          move_span(dma.destination);
                          if (dma.index) move_span(dma.index->indices);
                        }},
             command.work);
}

class Linker {
 public:
  Linker(const Source& source, std::span<const LoweredSubgraph> lowered, std::span<const BuiltSubgraph> built,
         const CompileOptions& options, const CompiledModel& model, Report& report)
      : graphs_(source.module().functions),
        lowered_(lowered),
        built_(built),
        machine_(options.target, options.max_block_dependency),
        compiled_(model.subgraphs),
        report_(report) {}

  std::vector<uint32_t> Link() && {
    AddSubgraph(0);
    AddWord(isa::Code::kStop, isa::kStopParameter);
    return std::move(words_);
  }

 private:
  using Tensors = std::span<const int>;

  void AddSubgraph(int subgraph) {
    const npu::Program& program = lowered_[subgraph].program;
    auto run = built_[subgraph].schedule.runs.begin();
    for (int64_t step = 0; step < std::ssize(program.steps);) {
      if (program.layer(step) == nullptr) {
        AddCall(subgraph, step++);
      } else {
        AddRun(subgraph, *run);
        step = (run++)->steps.end;
      }
    }
  }

  void AddRun(int subgraph, const Run& run) {
    std::vector<Command> commands = run.commands;
    for (Command& command : commands) Relocate(command, compiled_[subgraph].scratch_offset);
    const int64_t start = std::ssize(words_);
    const Stream stream = AddPiece(commands);
    for (size_t k = commands.size(); k-- > 0;) {
      if (!commands[k].is_load)
        LayerAt(subgraph, commands[k].step).command_offset = 4 * (start + stream.entries[k].word);
    }
  }

  void AddCall(int subgraph, int64_t step) {
    for (const Storage& storage : built_[subgraph].schedule.storage) {
      CARINA_CHECK(storage.region != Region::kFast || !storage.live.Overlaps({step, step + 1}),
                   "a tensor stays in the fast scratch while another subgraph uses that");
    }
    const auto& call = std::get<npu::HostCall>(lowered_[subgraph].program.steps[step]);
    const Module::Operator& op = graphs_[subgraph].operators[call.source_operator];
    LayerReport& layer = LayerAt(subgraph, step);
    layer.operation = "branch";
    layer.bound = "latency";
    layer.command_offset = 4 * std::ssize(words_);
    layer.cycles = std::llround(op.loop ? AddLoop(subgraph, op) : AddChoice(subgraph, op));
    report_.cycles += layer.cycles;
  }

  // The loop's results hold the carried tensors between trips. The test comes last, since only a set flag branches.
  // Like the functions below, returns the cycles of the work that it adds around the subgraphs.
  double AddLoop(int caller, const Module::Operator& op) {
    const auto [test, body] = op.loop.value();
    double cycles = AddCopies(caller, op.inputs, caller, op.outputs);
    const size_t to_test = AddBranch(false);
    const size_t top = words_.size();
    cycles += AddCallee(caller, op.outputs, body, op.outputs);
    Aim(to_test, words_.size());
    cycles += AddCallee(caller, op.outputs, test, {});
    cycles += AddFlag(test, graphs_[test].outputs[0]);
    Aim(AddBranch(true), top);
    return cycles;
  }

  double AddChoice(int caller, const Module::Operator& op) {
    const Tensors operands = Tensors(op.inputs).subspan(1);
    double cycles = AddFlag(caller, op.inputs[0]);
    const size_t to_then = AddBranch(true);
    cycles += AddCallee(caller, operands, op.choice.value().if_false, op.outputs);
    const size_t to_end = AddBranch(false);
    Aim(to_then, words_.size());
    cycles += AddCallee(caller, operands, op.choice.value().if_true, op.outputs);
    Aim(to_end, words_.size());
    return cycles;
  }

  // Copies in only the operands that the callee reads or returns, and copies out only the results that can differ
  // from what the caller holds.
  double AddCallee(int caller, Tensors operands, int callee, Tensors results) {
    const Module::Function& graph = graphs_[callee];
    std::vector<int> outputs, receivers, inputs, givers;
    for (size_t k = 0; k < results.size(); ++k) {
      if (k < operands.size() && operands[k] == results[k] && graph.inputs[k] == graph.outputs[k]) continue;
      outputs.push_back(graph.outputs[k]);
      receivers.push_back(results[k]);
    }
    const npu::Program& program = lowered_[callee].program;
    std::set<int> used(outputs.begin(), outputs.end());
    if (results.empty()) used.insert(graph.outputs.begin(), graph.outputs.end());
    for (const npu::Step& step : program.steps) {
      for (const npu::BufferId id : npu::ReadsOf(step)) used.insert(program[id].tensor);
    }
    for (size_t k = 0; k < operands.size(); ++k) {
      if (!used.contains(graph.inputs[k])) continue;
      givers.push_back(operands[k]);
      inputs.push_back(graph.inputs[k]);
    }
    const double cycles = AddCopies(caller, givers, callee, inputs);
    AddSubgraph(callee);
    return cycles + AddCopies(callee, outputs, caller, receivers);
  }

  double AddCopies(int from, Tensors sources, int to, Tensors destinations) {
    std::vector<Command> commands;
    for (size_t k = 0; k < sources.size(); ++k) {
      const Dma dma{SpanOf(from, sources[k]), SpanOf(to, destinations[k])};
      commands.push_back({dma, CostOf(dma, machine_)});
    }
    return commands.empty() ? 0 : AddPiece(commands).cycles;
  }

  // The flag is bit 0 of the latest operation's only result, so this adds 0 to a boolean in its place.
  double AddFlag(int subgraph, int tensor) {
    constexpr Hwc kOne{1, 1, 1};
    const npu::Map map{.shape = kOne, .stride_y = 1, .stride_x = 1};
    const npu::Input value{.map = map}, zero{.source = npu::Input::Source::kScalar};
    const npu::Layer layer{
        .stages = {{npu::Function::kAdd, {value, zero}, {}, DataType::kInt8}}, .shape = kOne, .output = map};
    const FeatureMap place{
        .shape = kOne, .base = SpanOf(subgraph, tensor).bytes.begin, .stride_y = 1, .stride_x = 1, .stride_c = 1};
    Kernel kernel{.layer = &layer, .box = npu::WholeOf(kOne), .inputs = {place}, .output = place};
    kernel.tables.resize(1);
    kernel.tiling.micro_block = MicroBlocksFor(kernel, machine_.accelerator).front();
    kernel.tiling.block = BlockLimitsOf(kernel, machine_.accelerator).step;
    const Command command{kernel, CostOf(kernel, machine_)};
    return AddPiece({&command, 1}).cycles;
  }

  Stream AddPiece(std::span<const Command> commands) {
    Stream stream = Assemble(commands, machine_);
    words_.insert(words_.end(), stream.words.begin(), stream.words.end() - 1);  // All but its STOP.
    AddWord(isa::Code::kKernelWait, 0);
    AddWord(isa::Code::kDmaWait, 0);
    return stream;
  }

  // Returns the index of the word that holds its target.
  size_t AddBranch(bool only_if_set) {
    AddWord(isa::Code::kBranch, Pack(isa::u85::kBranchIfSet, only_if_set ? 1 : 0));
    words_.push_back(0);
    return words_.size() - 1;
  }

  void Aim(size_t branch, size_t word) { words_[branch] = static_cast<uint32_t>(4 * word); }

  void AddWord(isa::Code code, int64_t parameter) {
    words_.push_back(static_cast<uint32_t>(code) | Pack({16, 16}, parameter));
  }

  Span SpanOf(int subgraph, int tensor) const {
    const int64_t begin = compiled_[subgraph].arena_offsets.at(tensor);
    return {Region::kArena, {begin, begin + GraphTypeOf(graphs_[subgraph].tensors[tensor]).size_bytes()}};
  }

  // The report has the layers subgraph after subgraph.
  LayerReport& LayerAt(int subgraph, int64_t step) {
    int layer = built_[subgraph].layers_before[step];
    for (const BuiltSubgraph& earlier : built_.first(subgraph)) layer += earlier.layers_before.back();
    return report_.layers.at(layer);
  }

  const std::vector<Module::Function>& graphs_;
  std::span<const LoweredSubgraph> lowered_;
  std::span<const BuiltSubgraph> built_;
  Machine machine_;
  const std::vector<CompiledSubgraph>& compiled_;
  Report& report_;
  std::vector<uint32_t> words_;
};

}  // namespace

void RequireLinkable(const Source& source, const CompileOptions& options) {
  if (source.has_cpu()) return;
  // The last caller is an innermost one, whose own trips depend on the data.
  for (int subgraph = source.subgraph_count() - 1; subgraph >= 0; --subgraph) {
    const std::vector<Module::Operator>& operators = source.function(subgraph).operators;
    const auto loop = std::ranges::find_if(operators, [](const Module::Operator& op) { return op.loop.has_value(); });
    if (loop == operators.end()) continue;
    const OperatorNote op = source.Describe(subgraph, static_cast<int>(loop - operators.begin()));
    if (options.target.accelerator->family() != Family::kU85) {
      throw InputError(
          "operator {} {} '{}' needs an Ethos-U85: its number of trips depends on the data, and {} cannot branch; give "
          "the loop a constant bound",
          op.index, op.type, op.name, options.target.accelerator->name);
    }
    if (options.separate_io_regions) {
      throw InputError("separate I/O regions cannot hold the tensors that operator {} {} '{}' carries between trips",
                       op.index, op.type, op.name);
    }
  }
}

void LinkSubgraphs(const Source& source, std::span<const LoweredSubgraph> lowered, std::span<const BuiltSubgraph> built,
                   const CompileOptions& options, CompiledModel& model, Report& report) {
  const Module::Function& entry = source.module().entry();
  NpuRun run{Linker(source, lowered, built, options, model, report).Link()};
  CompiledSubgraph linked{.nchw_tensors = model.subgraphs[0].nchw_tensors, .scratch_bytes = report.arena_bytes};
  const auto expose = [&](const std::vector<int>& tensors, std::vector<int>& side) {
    for (const int tensor : tensors) {
      if (linked.arena_offsets.emplace(tensor, model.subgraphs[0].arena_offsets.at(tensor)).second)
        side.push_back(tensor);
    }
  };
  expose(entry.inputs, run.inputs);
  expose(entry.outputs, run.outputs);
  for (const CompiledSubgraph& part : model.subgraphs)
    linked.fast_scratch_bytes = std::max(linked.fast_scratch_bytes, part.fast_scratch_bytes);

  report.command_bytes = 4 * std::ssize(run.words);
  report.npu_runs = 1;
  for (LayerReport& layer : report.layers) layer.on_npu = true, layer.run = 0;
  linked.steps.emplace_back(std::move(run));
  model.subgraphs = {std::move(linked)};
}

}  // namespace carina
