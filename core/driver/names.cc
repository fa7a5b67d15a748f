#include "core/driver/names.h"

namespace carina {

Names::Names(const Source& source, int subgraph, const npu::Program& program)
    : source_(source), subgraph_(subgraph), program_(program), last_writer_(program.buffers.size(), -1) {
  for (int64_t step = 0; step < std::ssize(program.steps); ++step) {
    for (const npu::BufferId id : npu::WritesOf(program.steps[step])) last_writer_[static_cast<size_t>(id)] = step;
  }
}

OperatorNote Names::OfStep(int64_t step) const {
  if (step < 0 || step >= std::ssize(program_.steps)) return {.subgraph = subgraph_, .index = -1};
  const npu::Layer* layer = program_.layer(step);
  if (layer == nullptr)
    return source_.Describe(subgraph_, std::get<npu::HostCall>(program_.steps[step]).source_operator);
  if (!layer->origin.empty()) return source_.Describe(subgraph_, layer->origin.front());
  const int tensor = program_[layer->output.buffer].tensor;
  return {.subgraph = subgraph_,
          .index = -1,
          .type = "COPY",
          .name = tensor < 0 ? "" : source_.function(subgraph_).tensors[tensor].name};
}

std::string Names::OfBuffer(npu::BufferId id) const {
  const int tensor = program_[id].tensor;
  return tensor >= 0 ? source_.function(subgraph_).tensors[tensor].name
                     : OfStep(last_writer_[static_cast<size_t>(id)]).name;
}

}  // namespace carina
