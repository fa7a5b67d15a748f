#include "core/emit/package/package.h"

#include <set>

namespace carina {
namespace {

NpuRun NpuRunOf(const npu::Program& program, Range steps, const Stream& stream) {
  NpuRun run{stream.words};
  std::set<int> listed = {-1}, outputs;
  for (int64_t step = steps.begin; step < steps.end; ++step) {
    for (const npu::BufferId id : npu::ReadsOf(program.steps[step])) {
      if (listed.insert(program[id].tensor).second) run.inputs.push_back(program[id].tensor);
    }
    const npu::Buffer& written = program[program.layer(step)->output.buffer];
    if (written.role == npu::Buffer::Role::kVariable) {
      if (listed.insert(written.tensor).second) run.inputs.push_back(written.tensor);
    } else if (written.tensor >= 0 && outputs.insert(written.tensor).second) {
      // A run may read the part of a tensor that an earlier run wrote, and then write the rest.
      if (!listed.insert(written.tensor).second) std::erase(run.inputs, written.tensor);
      run.outputs.push_back(written.tensor);
    }
  }
  return run;
}

}  // namespace

std::vector<Stream> EmitStreams(const Schedule& schedule, const Machine& machine) {
  std::vector<Stream> streams;
  for (const Run& run : schedule.runs) streams.push_back(Assemble(run.commands, machine));
  return streams;
}

CompiledSubgraph Package(const npu::Program& program, const Schedule& schedule, std::span<const Stream> streams,
                         int64_t arena_offset) {
  CompiledSubgraph compiled{.folded_tensors = program.folded_tensors,
                            .scratch_offset = arena_offset,
                            .scratch_bytes = schedule.arena_bytes,
                            .fast_scratch_bytes = schedule.fast_bytes};
  for (size_t id = 0; id < program.buffers.size(); ++id) {
    const Storage& storage = schedule.storage[id];
    const int tensor = program.buffers[id].tensor;
    if (tensor < 0 || storage.live.empty()) continue;
    const int64_t offset = storage.offset + (storage.region == Region::kArena ? arena_offset : 0);
    // Only an input that is copied across to the outputs' region has a second buffer.
    if (!compiled.arena_offsets.emplace(tensor, offset).second) compiled.returned_input_offsets[tensor] = offset;
  }
  size_t run = 0;
  for (int64_t step = 0; step < std::ssize(program.steps);) {
    if (const auto* call = std::get_if<npu::HostCall>(&program.steps[step])) {
      compiled.steps.emplace_back(KeptOperator{call->source_operator});
      ++step;
    } else {
      compiled.steps.emplace_back(NpuRunOf(program, schedule.runs[run].steps, streams[run]));
      step = schedule.runs[run++].steps.end;
    }
  }
  return compiled;
}

}  // namespace carina
