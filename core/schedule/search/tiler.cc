#include "core/schedule/search/tiler.h"

#include <algorithm>
#include <limits>
#include <map>

#include "core/base/error.h"
#include "core/base/math.h"
#include "core/hardware/command/tiling.h"
#include "core/hardware/target/features.h"
#include "core/hardware/timing/units.h"

namespace carina {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();
constexpr int64_t kScaleRecordBytes = 10;
// A block this many times as slow as the best so far has no better neighbour, so the search turns away from it.
constexpr double kHopeless = 1.15;
// Narrower blocks are given up after so many widths in a row that are worse.
constexpr int kMaxWorseWidths = 3;
// Shallower blocks are given up after so many depths in a row that are this many times as slow as a deeper one.
constexpr int kMaxWorseDepths = 3;
constexpr double kClearlyWorse = 1.02;
// Another traversal or micro-block is tried only if it could take less than this share of the best cycles so far.
constexpr double kPromising = 0.97;
// A byte of weights costs flash and time on the port that the kernel's own cycles do not show. This is the share of
// its fetch that is charged for that: much if a DMA must bring it, and little if the kernel's cycles include the read.
constexpr double kFetchedBytePrice = 0.5, kUnfetchedBytePrice = 0.1;
// The words that it takes to change the block between two kernels, and to change it back.
constexpr double kBlockWords = 6;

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
  if (!kernel.layer->written_weights.empty()) return {limits.whole_depth};
  Sizes depths = BalancedSizes(kernel.box[2].size(), limits.step.depth, limits.max.depth);
  // There are none for a micro-block that is deeper than a block which reverses its channels may be.
  if (!depths.empty() && depths.front() >= limits.whole_depth) depths.front() = limits.whole_depth;
  return depths;
}

// The heights and the widths of a kernel's blocks that are worth trying.
struct Areas {
  Sizes heights, widths;
};

Areas AreasFor(const Kernel& kernel, const BlockLimits& limits) {
  return {BalancedSizes(kernel.box[0].size(), limits.step.height, limits.max.height),
          BalancedSizes(kernel.box[1].size(), limits.step.width, limits.max.width)};
}

// Finds the cheapest of the blocks that it is shown.
class BlockSearch {
 public:
  BlockSearch(const Kernel& kernel, const Machine& machine) : kernel_(kernel), machine_(machine) {}

  Kernel& kernel() { return kernel_; }
  double best_cycles() const { return best_cycles_; }
  const Tiled& best() const { return best_; }

  // Tries heights and widths with the rest of the kernel's tiling. `surcharge` is added to their cycles. Returns the
  // least of those.
  double TryAreas(const Areas& areas, double surcharge, int64_t weight_bytes) {
    const auto& [heights, widths] = areas;
    Hwc& block = kernel_.tiling.block;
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
      if (worse >= kMaxWorseWidths || (worse >= 1 && tallest == 0 && least > kHopeless * best_cycles_)) break;
    }
    return previous;
  }

  // Tries the kernel's tiling as it stands, and returns its cycles.
  double Try(double surcharge, int64_t weight_bytes) {
    const Cost cost = CostOf(kernel_, machine_);
    const double cycles = cost.alone() + surcharge;
    if (cycles < best_cycles_) {
      best_cycles_ = cycles;
      best_ = {kernel_.tiling, cost.body, cost.fill + cost.drain, cost.weights, cost.load[kExternalPort], weight_bytes};
    }
    return cycles;
  }

 private:
  Kernel kernel_;
  const Machine& machine_;
  Tiled best_;
  double best_cycles_ = kNever;
};

// All tilings of a kernel but for their blocks, each with the cycles that no block can beat, the least first.
std::vector<std::pair<double, Tiling>> Arrangements(Kernel kernel, const FilterStatistics& statistics,
                                                    const Accelerator& accelerator, bool may_be_fast) {
  const bool is_conv = kernel.function() == npu::Function::kConv && kernel.layer->weights;
  const bool has_formats = is_conv && FeaturesOf(accelerator).has_weight_formats;
  // Raw entries in the fast format are unproven on the two largest sizes.
  const bool has_raw = accelerator.macs < 1024;
  const auto is_allowed = [&](const Tiling& tiling) {
    if (tiling.part_kernel_first && !is_conv) return false;
    if (tiling.sparse && !(has_formats && statistics.is_sparse)) return false;
    const bool needs_raw = tiling.sparse || statistics.fast_bits == 8;
    return !tiling.fast_weights || (has_formats && may_be_fast && statistics.fast_bits > 0 && (has_raw || !needs_raw));
  };
  std::vector<std::pair<double, Tiling>> arrangements;
  for (int flags = 0; flags < 8; ++flags) {
    Tiling& tiling = kernel.tiling;
    tiling = {.block = kernel.shape(),
              .part_kernel_first = (flags & 1) != 0,
              .sparse = (flags & 2) != 0,
              .fast_weights = (flags & 4) != 0};
    if (!is_allowed(tiling)) continue;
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
  kernel.scales.clear();
  int64_t bytes = 0;
  if (kernel.layer->weights) {
    bytes =
        EstimateWeightBytes(accelerator, FilterOf(*kernel.layer->weights), statistics, depth, WeightLayoutOf(kernel));
    kernel.weights = {{region, {0, bytes}}};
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
std::vector<int64_t> TraitsOf(const npu::Layer& layer, const Usage& usage) {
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
  for (const npu::Input& stream : layer.written_weights) add(stream.map);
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

Tiler::Tiler(const Usage& usage, const Machine& machine) : usage_(usage), machine_(machine) {
  std::map<std::vector<int64_t>, size_t> kinds;
  for (int64_t step = 0; step < usage.steps(); ++step) {
    const npu::Layer* layer = usage.program().layer(step);
    kind_of_step_.push_back(
        kinds.emplace(layer != nullptr ? TraitsOf(*layer, usage) : std::vector<int64_t>{}, kinds.size()).first->second);
  }
  kinds_ = std::vector<Kind>(kinds.size());
}

const Tiled& Tiler::Best(Request request) const {
  request.rows = std::min(request.rows, usage_.program().layer(request.step)->shape.height);
  return kinds_[kind_of_step_[request.step]].best.Get(KeyOf(request), [&] { return Search(request); });
}

const Tiled& Tiler::Reblock(const Request& request, const Tiling& tiling) const {
  return kinds_[kind_of_step_[request.step]].reblocked.Get({KeyOf(request), tiling}, [&] {
    Kernel kernel = Probe(request);
    if (npu::IsDma(kernel.function())) return Search(request);
    kernel.tiling = tiling;
    const int64_t bytes =
        EstimateStreams(kernel, StatisticsOf(request.step), RegionOfWeights(request), machine_.accelerator);
    BlockSearch search(kernel, machine_);
    if (Fits(kernel, machine_.accelerator)) search.Try(0, bytes);
    search.TryAreas(AreasFor(kernel, BlockLimitsOf(kernel, machine_.accelerator)),
                    kBlockWords * machine_.CyclesPerWord(), bytes);
    CARINA_CHECK(search.best().tiling.block.depth > 0, "no block fits a part of step {}", request.step);
    return search.best();
  });
}

Tiler::Key Tiler::KeyOf(const Request& request) {
  return {request.rows, request.depth, request.weights_in_sram, request.far_maps};
}

Region Tiler::RegionOfWeights(const Request& request) const {
  return request.weights_in_sram ? usage_.sram() : Region::kConstants;
}

const FilterStatistics& Tiler::StatisticsOf(int64_t step) const {
  static constexpr FilterStatistics kNone;
  const npu::Layer& layer = *usage_.program().layer(step);
  if (!layer.weights) return kNone;
  const Filter filter = FilterOf(*layer.weights);
  return statistics_.Get(filter, [&] { return AnalyseFilter(filter); });
}

Kernel Tiler::Probe(const Request& request) const {
  const npu::Layer& layer = *usage_.program().layer(request.step);
  // A stripe from the middle has no padding to hide the extra rows that its windows read.
  const int64_t first = RoundDown((layer.shape.height - request.rows) / 2, 2);
  const npu::Box box = {{{first, first + request.rows}, {0, layer.shape.width}, {0, request.depth}}};
  Kernel kernel = KernelFor(usage_.program(), layer, box,
                            [this](npu::BufferId id) { return Storage{usage_.sram(), usage_[id].bricks}; });
  // Only a map's port matters to the cost, and region 0 is behind the external one.
  ForEachRegion(kernel, [&](MapSet map, Region& region) {
    if ((request.far_maps & map) != 0) region = Region::kConstants;
  });
  return kernel;
}

Tiled Tiler::Search(const Request& request) const {
  const Kernel probe = Probe(request);
  if (npu::IsDma(probe.function())) {
    const int64_t bytes = probe.output.shape.volume() * SizeOf(probe.output.type);
    const Cost cost = CostOf(Dma{{probe.inputs[0].region, {0, bytes}}, {probe.output.region, {0, bytes}}}, machine_);
    return {.body = cost.body, .latency = cost.fill + cost.drain, .external_load = cost.load[kExternalPort]};
  }

  const Accelerator& accelerator = machine_.accelerator;
  const FilterStatistics& statistics = StatisticsOf(request.step);
  // The stripes of a layer share the price of its weights.
  const auto stripes = static_cast<double>(CeilDiv(probe.layer->shape.height, request.rows));
  const double byte_price =
      (request.weights_in_sram ? kFetchedBytePrice : kUnfetchedBytePrice) * machine_.DmaCyclesPerByte() / stripes;
  BlockSearch search(probe, machine_);
  Kernel& kernel = search.kernel();
  for (const auto& [least_cycles, arrangement] :
       Arrangements(probe, statistics, accelerator, usage_.freedoms().fast_weights)) {
    if (least_cycles + machine_.start_cycles >= kPromising * search.best_cycles()) break;
    kernel.tiling = arrangement;
    const BlockLimits limits = BlockLimitsOf(kernel, accelerator);
    const Areas areas = AreasFor(kernel, limits);
    double least = kNever;
    int worse = 0;
    for (const int64_t depth : DepthsFor(kernel, limits)) {
      kernel.tiling.block.depth = depth;
      const int64_t bytes = EstimateStreams(kernel, statistics, RegionOfWeights(request), accelerator);
      const double cycles = search.TryAreas(areas, byte_price * static_cast<double>(bytes), bytes);
      worse = cycles > kClearlyWorse * least ? worse + 1 : 0;
      least = std::min(least, cycles);
      if (worse == kMaxWorseDepths) break;
    }
  }
  CARINA_CHECK(search.best().tiling.block.depth > 0, "no block fits step {}", request.step);
  return search.best();
}

}  // namespace carina
