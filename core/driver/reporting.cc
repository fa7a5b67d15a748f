#include "core/driver/reporting.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <numeric>
#include <set>

#include "core/driver/names.h"
#include "core/schedule/realise/free_sram.h"

namespace carina {
namespace {

int64_t MacsOf(const npu::Layer& layer) {
  const npu::Function function = layer.function();
  if (!npu::HasWeights(function) && function != npu::Function::kMatMul) return 0;
  return layer.shape.volume() * layer.window.taps() * (npu::ReducesDepth(function) ? layer.ifm().shape.depth : 1);
}

void Accumulate(Traffic& total, const Traffic& more) {
  total.feature_map_read_bytes += more.feature_map_read_bytes;
  total.feature_map_write_bytes += more.feature_map_write_bytes;
  total.weight_read_bytes += more.weight_read_bytes;
  total.weight_write_bytes += more.weight_write_bytes;
  total.cycles += more.cycles;
}

Traffic TrafficOf(const Command& command, PortIndex port) {
  const PortBytes& bytes = command.cost.bytes[port];
  const int64_t read = std::llround(bytes.feature_maps_read), written = std::llround(bytes.feature_maps_written);
  const int64_t cycles = std::llround(command.cost.load[port]);
  return command.is_load ? Traffic{0, 0, read, written, cycles}
                         : Traffic{read, written, std::llround(bytes.weights_read), 0, cycles};
}

// The cycles that each unit would take alone, summed over a layer's commands.
struct UnitCycles {
  double mac = 0, output = 0, memory = 0, weights = 0, loads = 0, bodies = 0;

  std::string Bound(double cycles) const {
    // The time that its own work does not explain was spent waiting: for its weights, or for latencies and commands.
    const double waiting = cycles - bodies;
    if (waiting > bodies) return loads > waiting / 2 ? "weights" : "latency";
    if (memory > std::max(mac, output)) return weights > 0.7 * memory ? "weights" : "memory";
    return mac >= output ? "mac" : "output";
  }
};

class SubgraphReporter {
 public:
  SubgraphReporter(const Source& source, int subgraph, const npu::Program& program, const BuiltSubgraph& built,
                   Report& report)
      : names_(source, subgraph, program),
        program_(program),
        built_(built),
        report_(report),
        first_layer_(static_cast<int>(report.layers.size())),
        units_(program.steps.size()) {}

  void AddLayers() {
    int cascade = -1;
    for (const LayerReport& layer : report_.layers) cascade = std::max(cascade, layer.cascade);
    for (const Group& group : built_.schedule.groups) {
      cascade += group.stripes.size() > 1 ? 1 : 0;
      std::vector<int64_t> stripes(group.steps.size());
      for (const Stripe& stripe : group.stripes) ++stripes[stripe.step - group.steps.begin];
      for (int64_t step = group.steps.begin; step < group.steps.end; ++step) {
        if (!HasLayer(step)) continue;
        LayerReport& layer = report_.layers.emplace_back(Describe(step));
        layer.cascade = group.stripes.size() > 1 ? cascade : -1;
        layer.stripes = std::max<int64_t>(stripes[step - group.steps.begin], 1);
      }
    }
  }

  // The two lists are empty but for the entry, whose inputs and outputs the report has.
  void AddConnections(std::span<const int> inputs, std::span<const int> outputs) {
    const auto positions = [](std::span<const int> tensors) {
      std::map<int, int> by_tensor;
      for (int k = 0; k < std::ssize(tensors); ++k) by_tensor.emplace(tensors[k], k);
      return by_tensor;
    };
    const std::map<int, int> input_of = positions(inputs), output_of = positions(outputs);
    // A staged copy stands for its port, whether or not the schedule makes it.
    const auto original = [&](npu::BufferId id) { return program_[id].staged_port.value_or(id); };
    constexpr size_t kMaxWriters = 16;
    std::map<npu::BufferId, std::deque<int>> writers;
    for (int64_t step = 0; step < std::ssize(program_.steps); ++step) {
      if (!HasLayer(step)) continue;
      std::set<int> layers, read, written;
      for (const npu::BufferId id : npu::ReadsOf(program_.steps[step])) {
        layers.insert(writers[original(id)].begin(), writers[original(id)].end());
        if (const auto input = input_of.find(program_[original(id)].tensor); input != input_of.end())
          read.insert(input->second);
      }
      for (const npu::BufferId id : npu::WritesOf(program_.steps[step])) {
        std::deque<int>& list = writers[original(id)];
        list.push_back(IndexOf(step));
        if (list.size() > kMaxWriters) list.pop_front();
        if (const auto output = output_of.find(program_[original(id)].tensor); output != output_of.end())
          written.insert(output->second);
      }
      LayerReport& layer = LayerAt(step);
      layer.reads_layers.assign(layers.begin(), layers.end());
      layer.reads_inputs.assign(read.begin(), read.end());
      layer.writes_outputs.assign(written.begin(), written.end());
    }
  }

  void AddRuns(const Accelerator& accelerator) {
    const std::vector<Run>& runs = built_.schedule.runs;
    size_t run = 0;
    for (int64_t step = 0; step < std::ssize(program_.steps); ++step) {
      if (program_.layer(step) == nullptr) LayerAt(step).start_cycle = LayerAt(step).end_cycle = report_.cycles;
      if (run < runs.size() && runs[run].steps.begin == step) {
        AddRun(runs[run], built_.streams[run]);
        ++run;
      }
      if (!HasLayer(step)) continue;
      LayerReport& layer = LayerAt(step);
      if (!layer.on_npu) continue;
      const UnitCycles& units = units_[step];
      layer.compute_cycles = std::llround(std::max(units.mac, units.output));
      layer.bound = units.Bound(static_cast<double>(layer.cycles));
      layer.mac_utilisation = std::min(
          static_cast<double>(layer.macs) / static_cast<double>(std::max<int64_t>(layer.cycles, 1) * accelerator.macs),
          1.0);
      report_.macs += layer.macs;
      Accumulate(report_.sram, layer.sram);
      Accumulate(report_.external, layer.external);
    }
  }

  void AddBuffers() {
    const int64_t arena_offset = built_.arena_offset;
    const Schedule& schedule = built_.schedule;
    const size_t first = report_.buffers.size();
    for (uint32_t id = 0; id < schedule.storage.size(); ++id) {
      const Storage& storage = schedule.storage[id];
      const npu::Buffer& buffer = program_.buffers[id];
      if (storage.live.empty() || program_.steps.empty() || IsUnstaged(program_, schedule.storage, npu::BufferId{id}))
        continue;
      constexpr std::string_view kPurposes[] = {"feature map", "", "input", "output", "feature map", "variable"};
      const int64_t offset = storage.offset + (storage.region == Region::kArena ? arena_offset : 0);
      AddBuffer(
          {names_.OfBuffer(npu::BufferId{id}),
           std::string(storage.ring_rows > 0 ? "rolling buffer" : kPurposes[static_cast<int>(buffer.role)]),
           storage.bricks ? "NHCWB16" : "NHWC", storage.region == schedule.sram, offset, StoredBytes(buffer, storage)},
          storage.live);
    }
    for (const Run& run : schedule.runs) {
      for (const Run::Room& buffer : run.rooms) {
        const int64_t offset = buffer.bytes.begin + (schedule.sram == Region::kArena ? arena_offset : 0);
        AddBuffer({LayerAt(buffer.steps.end - 1).name, "weights", "", true, offset, buffer.bytes.size()}, buffer.steps);
      }
    }
    SumLiveSram(std::span(report_.buffers).subspan(first));
  }

  void AddWeightTotals() {
    std::set<const uint8_t*> sources;
    std::set<int64_t> streams;
    for (int64_t step = 0; step < std::ssize(program_.steps); ++step) {
      const npu::Layer* layer = program_.layer(step);
      if (layer != nullptr && layer->weights && sources.insert(layer->weights->tensor.bytes().data()).second) {
        report_.source_weight_bytes += std::ssize(layer->weights->tensor.bytes());
      }
      for (const SliceConstants& slice : built_.schedule.constants[step].slices) {
        for (const Span& stream : slice.weights)
          report_.encoded_weight_bytes += streams.insert(stream.bytes.begin).second ? stream.bytes.size() : 0;
        for (const Span& stream : slice.weights) LayerAt(step).weight_bytes += stream.bytes.size();
        for (const Span& stream : slice.scales) LayerAt(step).weight_bytes += stream.bytes.size();
      }
    }
  }

 private:
  bool HasLayer(int64_t step) const { return built_.layers_before[step + 1] > built_.layers_before[step]; }
  // A step without a layer, or past the last, counts as the nearest one that has.
  int IndexOf(int64_t step) const {
    const int before = built_.layers_before[std::min(step, std::ssize(program_.steps))];
    return first_layer_ + std::min(before, built_.layers_before.back() - 1);
  }
  LayerReport& LayerAt(int64_t step) { return report_.layers[IndexOf(step)]; }

  LayerReport Describe(int64_t step) const {
    const OperatorNote note = names_.OfStep(step);
    LayerReport report{.name = note.name,
                       .source_type = note.type,
                       .operation = "cpu",
                       .subgraph = note.subgraph,
                       .source_operators = {note.index},
                       .on_npu = false};
    const npu::Layer* layer = program_.layer(step);
    if (layer == nullptr) return report;
    const bool copies = layer->window == Window{} &&
                        (layer->function() == npu::Function::kSumPool || layer->function() == npu::Function::kMaxPool);
    report.operation = copies ? "copy" : npu::NameOf(layer->function());
    for (size_t k = 1; k < layer->stages.size(); ++k)
      report.operation += "+" + std::string(npu::NameOf(layer->stages[k].function));
    report.source_operators.clear();
    for (const int op : layer->origin) report.source_operators.push_back(names_.NumberOf(op));
    report.source_operators.erase(std::ranges::unique(report.source_operators).begin(), report.source_operators.end());
    report.on_npu = true;
    report.output_shape = {layer->shape.height, layer->shape.width, layer->shape.depth};
    report.kernel_height = layer->window.y.kernel;
    report.kernel_width = layer->window.x.kernel;
    report.macs = MacsOf(*layer);
    return report;
  }

  // Each cycle goes to the layer whose command is the next to finish.
  void AddRun(const Run& run, const Stream& stream) {
    const int64_t base = report_.cycles, total = std::llround(stream.cycles);
    int64_t finished = 0, last_step = run.steps.begin;
    for (size_t k = 0; k < run.commands.size(); ++k) {
      const Command& command = run.commands[k];
      const int64_t begin = std::llround(stream.entries[k].time.begin),
                    done = std::llround(stream.entries[k].time.done);
      LayerReport& layer = LayerAt(command.step);
      UnitCycles& units = units_[command.step];
      Accumulate(layer.sram, TrafficOf(command, kSramPort));
      Accumulate(layer.external, TrafficOf(command, kExternalPort));
      if (command.is_load) {
        units.loads += command.cost.body;
        report_.transfers.push_back(
            {IndexOf(command.step), base + begin, base + done, std::get<Dma>(command.work).source.bytes.size()});
        continue;
      }
      const Cost& cost = command.cost;
      units = {
          units.mac + cost.mac, units.output + cost.output, units.memory + cost.memory, units.weights + cost.weights,
          units.loads,          units.bodies + cost.body};
      if (layer.run < 0) {
        layer.run = report_.npu_runs;
        layer.command_offset = 4 * stream.entries[k].word;
        layer.start_cycle = base + finished;
        if (const auto* kernel = std::get_if<Kernel>(&command.work))
          layer.block = {kernel->tiling.block.height, kernel->tiling.block.width, kernel->tiling.block.depth};
      }
      layer.cycles += std::max<int64_t>(done - finished, 0);
      finished = std::max(finished, done);
      layer.end_cycle = base + finished;
      last_step = command.step;
    }
    LayerAt(last_step).cycles += total - finished;
    LayerAt(last_step).end_cycle = base + total;
    report_.cycles += total;
    report_.command_bytes += 4 * std::ssize(stream.words);
    ++report_.npu_runs;
  }

  void AddBuffer(BufferReport buffer, Range steps) {
    const int64_t first = steps.begin, last = steps.end - 1;
    buffer.first_layer = IndexOf(first);
    buffer.last_layer = IndexOf(last);
    buffer.start_cycle = LayerAt(first).start_cycle;
    buffer.end_cycle = std::max(LayerAt(last).end_cycle, buffer.start_cycle);
    report_.buffers.push_back(std::move(buffer));
  }

  // Buffers that take turns in the same bytes count once.
  void SumLiveSram(std::span<const BufferReport> buffers) {
    std::vector<const BufferReport*> by_birth;
    for (const BufferReport& buffer : buffers) {
      if (buffer.in_sram) by_birth.push_back(&buffer);
    }
    std::ranges::stable_sort(by_birth, {}, &BufferReport::first_layer);
    // Each buffer adds its bytes for the layers in which no earlier one still holds them.
    std::vector<int64_t> changes(built_.layers_before.back() + 1);
    FreeSram free(INT64_MAX);
    for (const BufferReport* buffer : by_birth) {
      const Range bytes{buffer->offset, buffer->offset + buffer->size_bytes};
      const int64_t first = buffer->first_layer - first_layer_, end = buffer->last_layer - first_layer_ + 1;
      for (const FreeSram::Stretch& stretch : free.StretchesOf(bytes)) {
        changes[std::clamp(stretch.free_from, first, end)] += stretch.bytes.size();
        changes[end] -= stretch.bytes.size();
      }
      free.Occupy(bytes, end);
    }
    std::partial_sum(changes.begin(), changes.end(), changes.begin());
    for (int layer = 0; layer < built_.layers_before.back(); ++layer)
      report_.layers[first_layer_ + layer].live_sram_bytes = changes[layer];
  }

  Names names_;
  const npu::Program& program_;
  const BuiltSubgraph& built_;
  Report& report_;
  int first_layer_;
  std::vector<UnitCycles> units_;
};

}  // namespace

void AddToReport(const Source& source, int subgraph, const npu::Program& program, const BuiltSubgraph& built,
                 const Target& target, Report& report) {
  SubgraphReporter reporter(source, subgraph, program, built, report);
  reporter.AddLayers();
  const Module::Function none, &edges = subgraph == 0 ? source.module().entry() : none;
  reporter.AddConnections(edges.inputs, edges.outputs);
  reporter.AddRuns(*target.accelerator);
  reporter.AddBuffers();
  reporter.AddWeightTotals();
}

}  // namespace carina
