#include "core/layers/ports/ports.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/base/math.h"

namespace carina {
namespace {

using Role = npu::Buffer::Role;

// What one run does with one port.
struct Visit {
  std::vector<int64_t> steps;
  std::optional<int64_t> last_write;
};
// For each port, its visits by the first step of their run.
using Visits = std::map<npu::BufferId, std::map<int64_t, Visit>>;

bool IsPort(const npu::Buffer& buffer) { return buffer.tensor >= 0 && buffer.role != Role::kVariable; }

Visits FindVisits(const npu::Program& program) {
  Visits visits;
  int64_t run = 0;
  for (int64_t step = 0; step < std::ssize(program.steps); ++step) {
    const npu::Layer* layer = program.layer(step);
    if (layer == nullptr) {
      run = step + 1;
      continue;
    }
    for (const npu::BufferId id : npu::ReadsOf(program.steps[step])) {
      if (IsPort(program[id])) visits[id][run].steps.push_back(step);
    }
    if (IsPort(program[layer->output.buffer])) {
      Visit& visit = visits[layer->output.buffer][run];
      visit.steps.push_back(step);
      visit.last_write = step;
    }
  }
  return visits;
}

npu::BufferId AddBuffer(npu::Program& program, npu::Buffer buffer) {
  program.buffers.push_back(std::move(buffer));
  return npu::BufferId{static_cast<uint32_t>(program.buffers.size() - 1)};
}

// Gives ports internal copies. Steps keep their numbers until Finish() puts the transfers among them.
class Copier {
 public:
  Copier(npu::Program& program, int dma_alignment) : program_(program), dma_alignment_(dma_alignment) {}

  // Makes the steps of the visit use a copy in the place of the port, and returns the copy.
  npu::BufferId Copy(npu::BufferId port, const Visit& visit) {
    const npu::BufferId copy = AddBuffer(program_, {Role::kInternal, program_[port].type, program_[port].shape});
    for (const int64_t step : visit.steps) Redirect(std::get<npu::Layer>(program_.steps[step]), port, copy);
    if (visit.last_write) {
      after_[*visit.last_write].push_back(Transfer(copy, port, program_.layer(*visit.last_write)->origin));
    } else {
      before_[visit.steps.front()].push_back(Transfer(port, copy, program_.layer(visit.steps.front())->origin));
    }
    return copy;
  }

  npu::Layer Transfer(npu::BufferId from, npu::BufferId to, Origin origin) const {
    // By rows it can be cut into stripes, if each of those is aligned.
    const int64_t rows = program_[from].row_bytes() % dma_alignment_ == 0 ? program_[from].shape.height : 1;
    const int64_t row_bytes = program_[from].size_bytes() / rows;
    const npu::Map source{from, DataType::kInt8, {rows, 1, row_bytes}, 0, row_bytes, row_bytes};
    npu::Map destination = source;
    destination.buffer = to;
    return {.stages = {{npu::Function::kTransfer, {{source}}, {}, DataType::kInt8}},
            .shape = source.shape,
            .output = destination,
            .origin = std::move(origin)};
  }

  void Finish() {
    std::vector<npu::Step> steps;
    const auto insert = [&](std::map<int64_t, std::vector<npu::Layer>>& transfers, int64_t step) {
      if (transfers.contains(step)) std::ranges::move(transfers[step], std::back_inserter(steps));
    };
    for (int64_t step = 0; step < std::ssize(program_.steps); ++step) {
      insert(before_, step);
      steps.push_back(std::move(program_.steps[step]));
      insert(after_, step);
    }
    program_.steps = std::move(steps);
  }

 private:
  static void Redirect(npu::Layer& layer, npu::BufferId from, npu::BufferId to) {
    if (layer.output.buffer == from) layer.output.buffer = to;
    for (npu::Stage& stage : layer.stages) {
      for (npu::Input& input : stage.inputs) {
        if (input.source == npu::Input::Source::kMemory && input.map.buffer == from) input.map.buffer = to;
      }
    }
  }

  npu::Program& program_;
  int dma_alignment_;
  std::map<int64_t, std::vector<npu::Layer>> before_, after_;
};

// Afterwards no port is used by more than one run.
void CopySharedPorts(npu::Program& program, int dma_alignment) {
  Copier copier(program, dma_alignment);
  for (const auto& [port, by_run] : FindVisits(program)) {
    if (by_run.size() < 2) continue;
    Visit all;
    for (const auto& [run, visit] : by_run) {
      all.steps.insert(all.steps.end(), visit.steps.begin(), visit.steps.end());
      if (visit.last_write) all.last_write = visit.last_write;
    }
    copier.Copy(port, all);
  }
  copier.Finish();
}

// Gives each input that is also an output a second buffer, and a transfer into it.
void CopyReturnedInputs(npu::Program& program, int dma_alignment) {
  const std::set<int> outputs(program.output_tensors.begin(), program.output_tensors.end());
  const auto count = static_cast<uint32_t>(program.buffers.size());
  for (uint32_t id = 0; id < count; ++id) {
    npu::Buffer returned = program.buffers[id];
    if (returned.role != Role::kInput || !outputs.contains(returned.tensor) || returned.size_bytes() == 0) continue;
    returned.role = Role::kOutput;
    const npu::BufferId copy = AddBuffer(program, std::move(returned));
    program.steps.emplace_back(Copier(program, dma_alignment).Transfer(npu::BufferId{id}, copy, {}));
  }
}

}  // namespace

int OfferStaging(npu::Program& program, int dma_alignment) {
  Copier copier(program, dma_alignment);
  int count = 0;
  for (const auto& [port, by_run] : FindVisits(program)) {
    // A copy goes back whole, so it cannot serve a run that writes only a part of the port.
    const auto writers =
        std::ranges::count_if(by_run, [](const auto& entry) { return entry.second.last_write.has_value(); });
    for (const auto& [run, visit] : by_run) {
      if (visit.last_write && writers > 1) continue;
      const npu::BufferId copy = copier.Copy(port, visit);
      program.buffers[static_cast<size_t>(copy)].staged_port = port;
      ++count;
    }
  }
  copier.Finish();
  return count;
}

void SeparateIoRegions(npu::Program& program, bool has_cpu, int dma_alignment) {
  CopySharedPorts(program, dma_alignment);
  if (!has_cpu) CopyReturnedInputs(program, dma_alignment);
  const Visits visits = FindVisits(program);
  std::map<std::pair<int64_t, Region>, int64_t> ends;  // Of each run's regions.
  for (uint32_t id = 0; id < program.buffers.size(); ++id) {
    npu::Buffer& buffer = program.buffers[id];
    if (!IsPort(buffer)) continue;
    const auto found = visits.find(npu::BufferId{id});
    if (found == visits.end() && has_cpu) {
      buffer.is_left_to_runtime = true;
      continue;
    }
    const int64_t run = has_cpu ? found->second.begin()->first : 0;
    const bool is_written = found != visits.end() && found->second.begin()->second.last_write;
    const Region region = is_written ? Region::kOutputs : Region::kInputs;
    int64_t& end = ends[{run, region}];
    buffer.fixed_place = Span{region, {end, end + RoundUp(buffer.size_bytes(), 16)}};
    end = buffer.fixed_place->bytes.end;
  }
}

}  // namespace carina
