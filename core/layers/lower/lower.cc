#include "core/layers/lower/lower.h"

#include <algorithm>
#include <set>

#include "core/base/overloaded.h"
#include "core/layers/lower/operations.h"
#include "core/layers/lower/write_back.h"

namespace carina {
namespace {

class GraphLowering {
 public:
  GraphLowering(const Graph& graph, npu::Program& program, const Accelerator& accelerator, bool folds_ports,
                const Prices* prices)
      : graph_(graph),
        emitter_(program, accelerator, prices),
        values_(graph, emitter_),
        write_back_(graph, emitter_, values_),
        folds_ports_(folds_ports) {
    for (const Port& output : graph.outputs) {
      program.output_tensors.push_back(output.tensor);
      Request(output);
    }
    for (const Operation& operation : graph.operations) {
      if (const auto* host = std::get_if<Host>(&operation.op))
        std::ranges::for_each(host->inputs, [this](const Port& port) { Request(port); });
    }
  }

  void Begin() {
    for (const Port& input : graph_.inputs) DefineByPort(input);
    for (const Variable& variable : graph_.variables) DefineByPort({variable.before, variable.tensor});
    for (const auto& [value, tensors] : requests_) {
      if (!graph_[value].producer) Deliver(value);
    }
    write_back_.Begin();
  }

  void Add(const Operation& operation) {
    emitter_.set_origin(operation.origin);
    std::visit(Overloaded{[&](const Host& host) { AddCall(host, operation); },
                          [&](const auto& op) { LowerOp({graph_, emitter_, values_, operation.result()}, op); }},
               operation.op);
    for (const ValueId result : operation.results) Deliver(result);
    write_back_.After(static_cast<OpId>(&operation - graph_.operations.data()));
  }

  // After a refusal the program is void, and lowering goes on only to find the other refusals.
  void Skip(const Operation& operation) {
    emitter_.program().steps.clear();
    for (const ValueId result : operation.results) values_.Define(result, emitter_.NewBuffer(graph_[result].type));
  }

  void End() { write_back_.End(); }

 private:
  void Request(const Port& port) {
    if (requested_.emplace(port.value, port.tensor).second) requests_[port.value].push_back(port.tensor);
  }

  void DefineByPort(const Port& port) { values_.Define(port.value, values_.port(port.tensor)); }

  // Puts a value into the tensors in which the CPU expects it.
  void Deliver(ValueId value) {
    const auto found = requests_.find(value);
    if (found == requests_.end()) return;
    for (const int tensor : found->second) {
      if (const std::optional<Tensor>& constant = graph_[value].constant; constant && folds_ports_) {
        emitter_.program().folded_tensors[tensor] = {constant->bytes().begin(), constant->bytes().end()};
      } else {
        values_.MoveTo(value, values_.port(tensor));
        // A later reader that needs the value dense would otherwise write the tensor again.
        if (!values_.view(value).IsDense()) DefineByPort({value, tensor});
      }
    }
  }

  void AddCall(const Host& host, const Operation& operation) {
    npu::HostCall call{host.source_operator};
    for (const Port& input : host.inputs) {
      if (!emitter_.program().folded_tensors.contains(input.tensor))
        call.reads.push_back(values_.port(input.tensor).buffer);
    }
    for (const npu::BufferId buffer : call.reads) values_.Close(buffer);
    for (size_t k = 0; k < operation.results.size(); ++k) {
      DefineByPort({operation.results[k], host.result_tensors[k]});
      call.writes.push_back(values_.port(host.result_tensors[k]).buffer);
    }
    emitter_.program().steps.emplace_back(std::move(call));
  }

  const Graph& graph_;
  Emitter emitter_;
  Values values_;
  WriteBack write_back_;
  bool folds_ports_;
  std::map<ValueId, std::vector<int>> requests_;  // The tensors into which each value goes, in the order of asking.
  std::set<std::pair<ValueId, int>> requested_;
};

// A tensor that is stored flat, but used as a map, takes that map's rows. It can then be freed or filled row by row.
void AdoptRows(npu::Program& program) {
  const auto adopt = [&](const npu::Map& map) {
    npu::Buffer& buffer = program.buffers[static_cast<size_t>(map.buffer)];
    const bool is_whole = map.stride_y * map.shape.height == buffer.size_bytes() &&
                          SizeOf(map.type) == SizeOf(buffer.type) && map.shape.volume() == buffer.shape.volume() &&
                          map.stride_x == map.shape.depth * SizeOf(map.type);
    if (is_whole && buffer.shape.height == 1) buffer.shape = map.shape;
  };
  for (const npu::Step& step : program.steps) {
    const auto* layer = std::get_if<npu::Layer>(&step);
    if (layer == nullptr || npu::IsDma(layer->function())) continue;
    adopt(layer->output);
    layer->ForEachMapRead([&](const npu::Stage&, const npu::Input& input) { adopt(input.map); });
  }
}

}  // namespace

npu::Program Lower(const Graph& graph, const Accelerator& accelerator, bool folds_ports,
                   std::map<int, Unsupported>& refusals, const Prices* prices) {
  npu::Program program;
  GraphLowering lowering(graph, program, accelerator, folds_ports, prices);
  program.steps.reserve(graph.operations.size());
  lowering.Begin();
  for (const Operation& operation : graph.operations) {
    try {
      lowering.Add(operation);
    } catch (const Unsupported& refusal) {
      CARINA_CHECK(!operation.origin.empty(), "a copy at the model's edge is refused: {}", refusal.what());
      for (const int source : operation.origin) refusals.emplace(source, refusal);
      lowering.Skip(operation);
    }
  }
  if (!refusals.empty()) return program;
  lowering.End();
  AdoptRows(program);
  return program;
}

}  // namespace carina
