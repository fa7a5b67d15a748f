#include "core/schedule/tiler.h"

#include <algorithm>
#include <limits>

#include "core/base/error.h"
#include "core/base/math.h"
#include "core/hardware/command/tiling.h"
#include "core/hardware/target/features.h"
#include "core/hardware/timing/units.h"

namespace carina {
namespace {

using Sizes = boost::container::static_vector<int64_t, 128>;

// The sizes that cut a length into equal parts, largest first. Any other has as many parts and a worse remainder.
// Each is at least an eighth smaller than the one before, since closer ones hardly differ.
Sizes BalancedSizes(int64_t length, int64_t step, int64_t max) {
  Sizes sizes;
  for (int64_t limit = RoundDown(max, step); limit >= step;) {
    const int64_t size = RoundUp(CeilDiv(length, CeilDiv(length, limit)), step);
    sizes.push_back(size);
    limit = RoundDown(size - std::max(step, size / 8), step);
  }
  return sizes;
}

Sizes DepthsFor(const Kernel& kernel, const BlockLimits& limits) {
  Sizes depths = BalancedSizes(kernel.box[2].size(), limits.step.depth, limits.max.depth);
  // There are none for a micro-block that is deeper than a block which reverses its channels may be.
  if (!depths.empty() && depths.front() >= limits.whole_depth) depths.front() = limits.whole_depth;
  return depths;
}

// Finds the cheapest of the blocks that it is shown.
class BlockSearch {
 public:
  BlockSearch(const Kernel& kernel, const Machine& machine) : kernel_(kernel), machine_(machine) {}

  Kernel& kernel() { return kernel_; }
  double best_cycles() const { return best_cycles_; }
  const Tiled& best() const { return best_; }

  // Tries heights and widths with the rest of the kernel's tiling. `surcharge` is added to their cycles.
  void TryAreas(const BlockLimits& limits, double surcharge, int64_t weight_bytes) {
    Hwc& block = kernel_.tiling.block;
    const Sizes heights = BalancedSizes(kernel_.box[0].size(), limits.step.height, limits.max.height);
    const Sizes widths = BalancedSizes(kernel_.box[1].size(), limits.step.width, limits.max.width);
    size_t tallest = heights.size();
    int worse = 0;
    double previous = kNever;
    // The narrower the block, the taller it can be.
    for (const int64_t width : widths) {
      block.width = width;
      while (tallest > 0 && (block.height = heights[tallest - 1], Fits(kernel_, machine_.accelerator))) --tallest;
      // Lower blocks can pay too: the first is fetched and the last is stored sooner.
      double least = kNever;
      for (size_t k = tallest; k < heights.size(); ++k) {
        block.height = heights[k];
        const double cycles = Try(surcharge, weight_bytes);
        if (cycles >= least) break;
        least = cycles;
        if (cycles > kHopeless * best_cycles_) break;
      }
      worse = least > previous ? worse + 1 : 0;
      previous = std::min(previous, least);
      if (worse >= 3 || (worse >= 1 && tallest == 0 && least > kHopeless * best_cycles_)) break;
    }
  }

 private:
  static constexpr double kNever = std::numeric_limits<double>::infinity();
  static constexpr double kHopeless = 1.15;

  double Try(double surcharge, int64_t weight_bytes) {
    const Cost cost = CostOf(kernel_, machine_);
    const double cycles = cost.alone() + surcharge;
    if (cycles < best_cycles_) {
      best_cycles_ = cycles;
      best_ = {kernel_.tiling, cost.body, cost.fill + cost.drain, cost.weights, cost.load[kExternalPort], weight_bytes};
    }
    return cycles;
  }

  Kernel kernel_;
  const Machine& machine_;
  Tiled best_;
  double best_cycles_ = kNever;
};

// All tilings of a kernel but for their blocks, each with the cycles that no block can beat, the least first.
std::vector<std::pair<double, Tiling>> Arrangements(Kernel kernel, const FilterStatistics& statistics,
                                                    const Accelerator& accelerator) {
  const bool is_conv = kernel.function() == npu::Function::kConv;
  const bool has_formats = is_conv && FeaturesOf(accelerator).has_weight_formats;
  // Raw entries in the fast format are unproven on the two largest sizes.
  const bool has_raw = accelerator.macs < 1024;
  std::vector<std::pair<double, Tiling>> arrangements;
  for (int choice = 0; choice < (has_formats ? 8 : is_conv ? 2 : 1); ++choice) {
    Tiling& tiling = kernel.tiling;
    tiling = {.block = kernel.shape(),
              .part_kernel_first = (choice & 1) != 0,
              .sparse = (choice & 2) != 0,
              .fast_weights = (choice & 4) != 0};
    if ((tiling.sparse && !statistics.is_sparse) ||
        (tiling.fast_weights &&
         (statistics.fast_bits == 0 || (!has_raw && (tiling.sparse || statistics.fast_bits == 8))))) {
      continue;
    }
    for (const Hwc& micro : MicroBlocksFor(kernel, accelerator)) {
      tiling.micro_block = micro;
      arrangements.emplace_back(std::max(MacCycles(kernel, accelerator), OutputCycles(kernel, accelerator)), tiling);
    }
  }
  std::ranges::stable_sort(arrangements, {}, &std::pair<double, Tiling>::first);
  return arrangements;
}

// Gives the kernel streams of the estimated sizes, and returns their sum.
int64_t EstimateStreams(Kernel& kernel, const FilterStatistics& statistics, Region region,
                        const Accelerator& accelerator) {
  const int64_t depth = kernel.box[2].size();
  kernel.weights.clear();
  kernel.scales.clear();
  int64_t bytes = 0;
  if (kernel.layer->weights) {
    bytes =
        EstimateWeightBytes(accelerator, FilterOf(*kernel.layer->weights), statistics, depth, WeightLayoutOf(kernel));
    kernel.weights.push_back({region, {0, bytes}});
  }
  if (HasScaleRecords(*kernel.layer)) {
    const int64_t records = accelerator.family() == Family::kU85
                                ? RoundUp(depth, std::max<int64_t>(16, kernel.tiling.micro_block.depth))
                                : depth;
    kernel.scales.push_back({region, {0, RoundUp(records * kScaleRecordBytes, 16)}});
    bytes += kernel.scales[0].bytes.size();
  }
  return RoundUp(bytes, 16);
}

// All that the best tiling of a layer depends on. Layers that agree in it share their searches.
std::vector<int64_t> KindOf(const npu::Layer& layer, const Usage& usage) {
  const Window& w = layer.window;
  std::vector<int64_t> kind = {layer.shape.height,
                               layer.shape.width,
                               layer.shape.depth,
                               w.y.kernel,
                               w.y.stride,
                               w.y.dilation,
                               w.y.pad_before,
                               w.x.kernel,
                               w.x.stride,
                               w.x.dilation,
                               w.x.pad_before,
                               layer.order[0],
                               layer.order[1],
                               layer.reversed_axis.value_or(-1),
                               layer.upscales,
                               layer.wide_accumulators,
                               HasScaleRecords(layer),
                               layer.weights ? reinterpret_cast<intptr_t>(layer.weights->tensor.bytes().data()) : 0,
                               layer.weights ? layer.weights->zero_point : 0};
  for (const ResizeAxis& axis : {layer.resize_y, layer.resize_x})
    kind.insert(kind.end(), {axis.numerator, axis.denominator, axis.offset});
  const auto add = [&](const npu::Map& map) {
    kind.insert(kind.end(), {map.shape.height, map.shape.width, map.shape.depth, map.stride_y, map.stride_x,
                             usage[map.buffer].bricks});
  };
  add(layer.output);
  for (const npu::Stage& stage : layer.stages) {
    kind.insert(kind.end(), {static_cast<int>(stage.function), SizeOf(stage.result),
                             stage.requant.table ? 1 + std::ssize(stage.requant.table->entries) : 0});
    for (const npu::Input& input : stage.inputs) {
      kind.insert(kind.end(), {static_cast<int>(input.source), SizeOf(input.map.type), input.headroom_bits});
      if (input.source == npu::Input::Source::kMemory) add(input.map);
    }
  }
  return kind;
}

}  // namespace

bool HasScaleRecords(const npu::Layer& layer) { return layer.weights || layer.stages.front().requant.per_channel(); }

Tiler::Tiler(const Usage& usage, const Machine& machine) : usage_(usage), machine_(machine) {
  std::map<std::vector<int64_t>, size_t> kinds;
  for (int64_t step = 0; step < usage.steps(); ++step) {
    const npu::Layer* layer = usage.program().layer(step);
    kind_of_step_.push_back(
        kinds.emplace(layer != nullptr ? KindOf(*layer, usage) : std::vector<int64_t>{}, kinds.size()).first->second);
  }
  kinds_ = std::vector<Kind>(kinds.size());
}

Kernel Tiler::Probe(const Request& request) const {
  const npu::Layer& layer = *usage_.program().layer(request.step);
  // A stripe from the middle has no padding to hide its halo.
  const int64_t rows = std::min(request.rows, layer.shape.height),
                first = RoundDown((layer.shape.height - rows) / 2, 2);
  Kernel kernel =
      KernelFor(usage_.program(), layer, {{{first, first + rows}, {0, layer.shape.width}, {0, request.depth}}},
                [this](npu::BufferId id) { return usage_.WholeStorage(id); });
  for (size_t k = 0; k <= kernel.inputs.size(); ++k) {
    if ((request.rolling_maps >> k & 1) != 0) (k == 0 ? kernel.output : kernel.inputs[k - 1]).region = usage_.sram();
  }
  return kernel;
}

Tiled Tiler::Best(const Request& request) const {
  const npu::Layer& layer = *usage_.program().layer(request.step);
  const Accelerator& accelerator = machine_.accelerator;
  if (npu::IsDma(layer.function())) {
    const Kernel probe = Probe(request);
    const int64_t bytes = probe.output.shape.volume() * SizeOf(probe.output.type);
    const Cost cost = CostOf(Dma{{probe.inputs[0].region, {0, bytes}}, {probe.output.region, {0, bytes}}}, machine_);
    return {.body = cost.body, .latency = cost.fill + cost.drain, .external_load = cost.load[kExternalPort]};
  }

  const Region constants = request.weights_in_sram ? usage_.sram() : Region::kConstants;
  int64_t ports = machine_.PortOf(constants);
  int position = 0;
  const auto add_port = [&](const npu::Map& map) {
    const bool rolls = (request.rolling_maps >> position++ & 1) != 0;
    ports = 2 * ports + machine_.PortOf(rolls ? usage_.sram() : usage_.WholeStorage(map.buffer).region);
  };
  add_port(layer.output);
  layer.ForEachRead([&](const npu::Stage&, const npu::Input& input) { add_port(input.map); });
  const std::array<int64_t, 3> key = {std::min(request.rows, layer.shape.height), request.depth, ports};
  Kind& kind = kinds_[kind_of_step_[request.step]];
  {
    const std::scoped_lock lock(kind.mutex);
    if (const auto found = kind.known.find(key); found != kind.known.end()) return found->second;
  }
  const Kernel probe = Probe(request);
  if (probe.layer->weights)
    std::call_once(kind.analysed, [&] { kind.statistics = AnalyseFilter(FilterOf(*probe.layer->weights)); });

  // A byte of weights takes flash, and when it is buffered also a share of the port. Stripes split that price.
  const double stripes = static_cast<double>(CeilDiv(probe.layer->shape.height, probe.box[0].size()));
  const double byte_price = (request.weights_in_sram ? 0.5 : 0.1) * machine_.DmaCyclesPerByte() / stripes;
  BlockSearch search(probe, machine_);
  Kernel& kernel = search.kernel();
  for (const auto& [floor, arrangement] : Arrangements(probe, kind.statistics, accelerator)) {
    if (floor + machine_.start_cycles >= 0.97 * search.best_cycles()) break;
    kernel.tiling = arrangement;
    const BlockLimits limits = BlockLimitsOf(kernel, accelerator);
    for (const int64_t depth : DepthsFor(kernel, limits)) {
      kernel.tiling.block.depth = depth;
      const int64_t bytes = EstimateStreams(kernel, kind.statistics, constants, accelerator);
      search.TryAreas(limits, byte_price * static_cast<double>(bytes), bytes);
    }
  }
  CARINA_CHECK(search.best().tiling.block.depth > 0, "no block fits step {}", request.step);
  const std::scoped_lock lock(kind.mutex);
  return kind.known[key] = search.best();
}

Tiling Tiler::Reblock(const Kernel& kernel) const {
  BlockSearch search(kernel, machine_);
  search.TryAreas(BlockLimitsOf(kernel, machine_.accelerator), 0, 0);
  CARINA_CHECK(search.best().tiling.block.depth > 0, "no block fits a stripe");
  // Keeping the block saves the words that would change it.
  constexpr double kWordsOfBlock = 6;
  const bool keeps =
      Fits(kernel, machine_.accelerator) &&
      CostOf(kernel, machine_).alone() <= search.best_cycles() + kWordsOfBlock * machine_.CyclesPerWord();
  return keeps ? kernel.tiling : search.best().tiling;
}

}  // namespace carina
