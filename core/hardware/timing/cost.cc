#include "core/hardware/timing/cost.h"

#include <algorithm>
#include <cmath>

#include "core/base/math.h"
#include "core/hardware/command/tiling.h"
#include "core/hardware/isa/fields.h"
#include "core/hardware/timing/pieces.h"
#include "core/hardware/timing/units.h"

namespace carina {
namespace {

using npu::Function;

constexpr double kJobCycles = 16;

double Power(double base, int exponent) {
  double result = 1;
  for (; exponent > 0; exponent /= 2, base *= base) result *= exponent % 2 == 1 ? base : 1;
  return result;
}

// (sum of value^p)^(1/p), to about one part in 10^7.
double SoftMaximum(const std::array<double, 4>& values, int p) {
  const double largest = *std::ranges::max_element(values), inverse = 1 / largest;
  double sum = 0;
  for (const double value : values) sum += Power(value * inverse, p);
  // The sum is in 1 .. 4. Start from a rational approximation of its root, and take one step of Halley's method.
  const double guess = ((p + 1) * sum + (p - 1)) / ((p - 1) * sum + (p + 1)), power = Power(guess, p);
  return largest * guess * ((p - 1) * power + (p + 1) * sum) / ((p + 1) * power + (p - 1) * sum);
}

// Adds `rows` rows of `width` pixels, in each of the depths.
void AddRows(Transfer& transfer, const FeatureMap& map, double rows, int64_t width, const Pieces& depths) {
  const int64_t element = SizeOf(map.type);
  const int64_t stride_y = map.shape.height == 1 ? 0 : map.stride_y, stride_x = map.shape.width == 1 ? 0 : map.stride_x;
  for (const auto [depth, count] : depths) {
    const double runs = rows * static_cast<double>(count);
    const int64_t pixel = depth * element;
    if (map.bricks) {
      transfer.Add(runs * static_cast<double>(CeilDiv(depth, isa::kBrickDepth)), width * isa::kBrickDepth * element);
    } else if (pixel == stride_x || width == 1) {
      transfer.Add(runs, width * pixel, stride_y | stride_x | pixel);
    } else {
      transfer.Add(runs * static_cast<double>(width), pixel, stride_x | 16);
    }
  }
}

// Calls visit(rows or columns read, how often) for the blocks along one axis of a window.
template <typename Visit>
void ForEachWindowRead(const Kernel& kernel, int axis, Visit visit) {
  const npu::Layer& layer = *kernel.layer;
  const WindowAxis& window = axis == 0 ? layer.window.y : layer.window.x;
  const int64_t block = axis == 0 ? kernel.tiling.block.height : kernel.tiling.block.width;
  const int64_t size = axis == 0 ? layer.ifm().shape.height : layer.ifm().shape.width;
  const int64_t sub_kernels = SubKernelsOf(window).count();
  const bool is_regular = !npu::IsResize(layer.function());
  const Range all = kernel.box[axis];
  for (int64_t first = all.begin; first < all.end;) {
    const Range outputs{first, std::min(first + block, all.end)};
    const Range reach = npu::InputReach(layer, axis, outputs);
    int64_t read = std::min(reach.end, size) - std::max<int64_t>(reach.begin, 0);
    if (sub_kernels > 1) read = std::min(read, read / sub_kernels + (outputs.size() - 1) * window.stride);
    // The blocks that meet neither edge all read as much.
    int64_t alike = 1;
    if (is_regular && reach.begin >= 0 && reach.end <= size && first + 2 * block <= all.end) {
      alike = std::min((all.end - first) / block,
                       (size - reach.end) * (layer.upscales ? 2 : 1) / (block * window.stride) + 1);
    }
    visit(read, alike * sub_kernels);
    first += alike * block;
  }
}

// Prices one kernel.
class KernelModel {
 public:
  KernelModel(const Kernel& kernel, const Machine& machine)
      : kernel_(kernel),
        machine_(machine),
        layer_(*kernel.layer),
        grid_(GridOf(kernel)),
        slices_(kernel.ifm_depth(),
                npu::ReducesDepth(kernel.function()) ? SliceDepth(kernel, machine.accelerator) : kMaxExtent),
        sub_kernels_(SubKernelsOf(layer_.window.y).count() * SubKernelsOf(layer_.window.x).count()),
        passes_(npu::ReducesDepth(kernel.function()) ? InputPasses() : 1) {}

  Cost Price() const {
    // An operation that keeps its sums in the accumulators has no output. Only other compilers write those.
    const bool has_output = kernel_.output.shape.height > 0;
    Cost cost{.mac = MacCycles(kernel_, machine_.accelerator),
              .output = has_output ? OutputCycles(kernel_, machine_.accelerator) : 0,
              .uses_macs = npu::UsesMacs(kernel_.function())};
    const auto blocks = static_cast<double>(grid_.volume());
    const double jobs = blocks * static_cast<double>(sub_kernels_ * slices_.count());

    PortLoad load;
    double input_latency = 0;
    kernel_.ForEachInput([&](const npu::Stage& stage, const npu::Input& input, const FeatureMap& map) {
      const Transfer read = Read(stage, input, map);
      load.Add(read);
      cost.bytes[read.port()].feature_maps_read += read.bytes();
      input_latency = std::max(input_latency, read.latency());
      // The MAC array's input buffer takes one beat a cycle.
      cost.memory = npu::UsesMacs(stage.function) ? std::max({cost.memory, read.Cycles(machine_.windows.block_input),
                                                              read.bytes() / static_cast<double>(machine_.beat_bytes)})
                                                  : std::max(cost.memory, read.Cycles(machine_.windows.streamed_input));
    });
    const double fetch = load.Cycles()[0] + load.Cycles()[1];
    if (machine_.accelerator.family() == Family::kU55) {  // Two input buffers take turns.
      const double fetches =
          npu::ReducesDepth(kernel_.function()) ? jobs * passes_ / static_cast<double>(grid_.depth) : jobs;
      cost.memory = std::max(cost.memory,
                             ((fetches - 1) * input_latency + fetch + (cost.uses_macs ? cost.mac : cost.output)) / 2);
    }
    const double constant_latency = AddConstants(load, cost);
    const Transfer write = Write();
    load.Add(write);
    cost.bytes[write.port()].feature_maps_written = write.bytes();

    cost.load = load.Cycles();
    cost.memory = std::max({cost.memory, cost.weights, cost.load[0], cost.load[1]});
    cost.tail = cost.uses_macs ? cost.output / blocks : 0;
    cost.body = SoftMaximum({cost.mac, cost.output - cost.tail, cost.memory, kJobCycles * jobs}, machine_.blend);
    cost.fill = machine_.start_cycles + std::max(input_latency + fetch / jobs, constant_latency);
    if (has_output) cost.drain = write.latency() + (cost.uses_macs ? std::max(cost.tail, write.Cycles() / blocks) : 0);
    cost.block_period = cost.body / blocks;
    cost.job_period = cost.body / jobs;
    return cost;
  }

 private:
  // How often the input behind one block position is read, given the slices that stay in the input buffer.
  double InputPasses() const {
    if (grid_.depth == 1) return 1;
    const Accelerator& accelerator = machine_.accelerator;
    const bool is_u85 = accelerator.family() == Family::kU85;
    const int64_t room = is_u85 ? accelerator.buffers.input_bytes / JobInputBytes(kernel_, accelerator) : 2;
    const int64_t slices = slices_.count();
    const bool keeps = sub_kernels_ == 1 && (room >= slices || (is_u85 && !kernel_.tiling.part_kernel_first));
    const double kept = keeps ? static_cast<double>(std::min(slices, room)) / static_cast<double>(slices) : 0;
    return 1 + static_cast<double>(grid_.depth - 1) * (1 - kept);
  }

  Transfer Read(const npu::Stage& stage, const npu::Input& input, const FeatureMap& map) const {
    Transfer transfer(machine_, map.region, false);
    const Hwc shape = kernel_.shape(), &block = kernel_.tiling.block;
    // The second input of the MAC array is either weights, or the sums from which its accumulators start.
    const bool is_second = &input != stage.inputs.data();
    if (npu::IsElementwise(stage.function) || (is_second && stage.function != Function::kMatMul)) {
      // Along a broadcast axis each block reads one element.
      const auto rows = static_cast<double>(map.shape.height == 1 ? grid_.height : shape.height);
      const Pieces depths = map.shape.depth == 1 ? Pieces(grid_.depth, 1) : Pieces(shape.depth, block.depth);
      for (const auto [width, count] :
           map.shape.width == 1 ? Pieces(grid_.width, 1) : Pieces(shape.width, block.width)) {
        AddRows(transfer, map, rows * static_cast<double>(count), width, depths);
      }
    } else if (is_second) {
      for (const auto [outputs, count] : Pieces(shape.depth, block.depth)) {
        AddRows(transfer, map, static_cast<double>(grid_.area() * count), outputs, slices_);
      }
    } else {
      int64_t rows = 0;
      ForEachWindowRead(kernel_, 0, [&](int64_t read, int64_t count) { rows += read * count; });
      const Pieces depths = npu::ReducesDepth(stage.function) ? slices_ : Pieces(shape.depth, block.depth);
      ForEachWindowRead(kernel_, 1, [&](int64_t read, int64_t count) {
        AddRows(transfer, map, static_cast<double>(rows * count) * passes_, read, depths);
      });
    }
    return transfer;
  }

  Transfer Write() const {
    const FeatureMap& map = kernel_.output;
    const npu::Box block = npu::WholeOf(kernel_.tiling.block);
    Transfer transfer(machine_, map.region, true);
    const Pieces depths(map.shape.depth, block[layer_.order[2]].end);
    for (const auto [width, count] : Pieces(map.shape.width, block[layer_.order[1]].end)) {
      AddRows(transfer, map, static_cast<double>(map.shape.height * count), width, depths);
    }
    return transfer;
  }

  // Weights and scales are read again for each block position. Returns their latency.
  double AddConstants(PortLoad& load, Cost& cost) const {
    double latency = 0;
    const auto add = [&](const auto& streams, double window, double stalls) {
      if (streams.empty()) return;
      Transfer transfer(machine_, streams.front().region, false);
      for (const Span& stream : streams) transfer.Add(static_cast<double>(grid_.area()), stream.bytes.size());
      load.Add(transfer);
      cost.bytes[transfer.port()].weights_read += transfer.bytes();
      cost.weights = std::max({cost.weights, transfer.Cycles(window), stalls * transfer.latency()});
      latency = std::max(latency, transfer.latency());
    };
    add(kernel_.weights, kernel_.tiling.fast_weights ? machine_.windows.fast_weights : machine_.windows.weights, 0);
    add(kernel_.scales, machine_.windows.scales, static_cast<double>(grid_.volume() - 1));
    return latency;
  }

  const Kernel& kernel_;
  const Machine& machine_;
  const npu::Layer& layer_;
  Hwc grid_;
  Pieces slices_;
  int64_t sub_kernels_;
  double passes_;
};

}  // namespace

Cost CostOf(const Kernel& kernel, const Machine& machine) { return KernelModel(kernel, machine).Price(); }

Cost CostOf(const Dma& dma, const Machine& machine) {
  Cost cost{.body = 1};
  PortLoad load;
  for (const bool is_write : {false, true}) {
    const Span& side = is_write ? dma.destination : dma.source;
    if (side.region == Region::kTables) continue;
    Transfer transfer(machine, side.region, is_write);
    if (dma.index && (dma.index->on_source != is_write || !is_write)) {
      transfer.Add(static_cast<double>(dma.index->count), dma.index->run_bytes,
                   side.bytes.begin | dma.index->run_bytes | 16);
    } else {
      transfer.Add(1, dma.index ? dma.index->count * dma.index->run_bytes : side.bytes.size(), side.bytes.begin | 16);
    }
    load.Add(transfer);
    PortBytes& bytes = cost.bytes[transfer.port()];
    (is_write ? bytes.feature_maps_written : bytes.feature_maps_read) = transfer.bytes();
    (is_write ? cost.drain : cost.fill) = transfer.latency();
    cost.body = std::max(cost.body, is_write ? transfer.Cycles() : transfer.Cycles(machine.windows.dma));
  }
  if (dma.index) cost.fill += machine.ports[machine.PortOf(dma.index->indices.region)].read_latency;
  cost.load = load.Cycles();
  cost.memory = cost.body = std::max({cost.body, cost.load[0], cost.load[1]});
  return cost;
}

}  // namespace carina
