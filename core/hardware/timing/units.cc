#include "core/hardware/timing/units.h"

#include <algorithm>

#include "core/base/math.h"
#include "core/hardware/command/tiling.h"
#include "core/hardware/target/output_rates.h"
#include "core/hardware/timing/pieces.h"

namespace carina {
namespace {

using npu::Function;

// For one sub-kernel and one slice of the input: a micro-block's cycles, and the weights decoded for an output channel.
struct MacStep {
  int64_t cycles, weights;
};

MacStep U55Step(const Kernel& kernel, const Accelerator& accelerator, int64_t taps, int64_t depth) {
  const int64_t element = std::min<int64_t>(kernel.ifm_element_bytes(), 2);
  const Function function = kernel.function();
  if (function == Function::kDepthwise) return {RoundUp(taps, 4) * element, RoundUp(taps, 4)};
  if (!npu::ReducesDepth(function)) return {std::max<int64_t>(taps, 4) * (accelerator.macs == 32 ? 1 : element), 0};
  const int64_t passes = kernel.tiling.part_kernel_first ? CeilDiv(taps * element, 4) * CeilDiv(depth, 8) : taps;
  return {4 * passes, function == Function::kConv ? (element == 1 ? 32 : 16) * passes : 0};
}

MacStep U85Step(const Kernel& kernel, const Accelerator& accelerator, int64_t taps, int64_t depth) {
  const int64_t element = std::min<int64_t>(kernel.ifm_element_bytes(), 2);
  const Function function = kernel.function();
  if (!npu::ReducesDepth(function)) {
    return {std::max<int64_t>(taps, 4) * (accelerator.macs < 512 ? 1 : element),
            function == Function::kDepthwise ? taps : 0};
  }
  const int sparse = kernel.tiling.sparse ? 1 : 0;
  if (kernel.tiling.part_kernel_first) {
    int64_t passes = 0;
    for (const auto [size, count] : Pieces(taps, 5 << sparse)) passes += std::max<int64_t>(size, 2 << sparse) * count;
    passes *= sparse != 0 ? CeilDiv(depth, 16) : CeilDiv(depth, 8);
    return {passes * element, 8 * passes};
  }
  const int64_t padded = kernel.tiling.micro_block.depth > 16 ? RoundUp(depth, 32) : RoundUp(depth, 16);
  const int64_t weights = (taps * std::max<int64_t>(padded, 32)) >> sparse;
  return {weights * element / 8, function == Function::kReduceSum ? 0 : weights};
}

double U55ElementCycles(const npu::Layer& layer, const Accelerator& accelerator) {
  using enum OutputWork;
  const npu::Stage& stage = layer.stages.front();
  OutputWork column = stage.function == Function::kMaxPool ? kMaxPool : kOther;
  if (layer.wide_accumulators) column = kMul;
  if (stage.function == Function::kMul) column = SizeOf(stage.result) == 4 ? kWideMul : kMul;
  if (stage.function == Function::kAdd || stage.function == Function::kSub) {
    column = stage.inputs[0].headroom_bits > 0 ? kScaledAdd : kAdd;
  }
  if (npu::IsElementwise(stage.function) && SizeOf(layer.ifm().type) == 4) {
    column = stage.inputs.size() == 2 ? kWideBinary : kWideUnary;
  }
  const double cycles = U55OutputCycles(accelerator, column);
  return stage.requant.table ? std::max(cycles, kU55TableCycles) : cycles;
}

double U85StageCycles(const Kernel& kernel, const npu::Stage& stage, const Accelerator& accelerator) {
  enum Column : uint8_t { kTo8, kTo16, kTo32, kTo64, kWideToNarrow, kWideToWide };
  constexpr double kCycles[][6] = {{0.5, 0.5, 0.5, 1, 1, 1},
                                   {0.25, 0.25, 0.25, 0.5, 0.5, 0.5},
                                   {0.125, 0.125, 0.25, 0.5, 0.25, 0.25},
                                   {0.0625, 0.125, 0.25, 0.5, 0.125, 0.25},
                                   {0.03125, 0.0625, 0.125, 0.25, 0.0625, 0.125}};
  constexpr double kDivideCycles = 33;
  const npu::Layer& layer = *kernel.layer;
  const Hwc shape = kernel.shape(), &micro = kernel.tiling.micro_block;
  if (stage.function == Function::kDiv) return kDivideCycles * static_cast<double>(shape.volume());

  const bool is_last = &stage == &layer.stages.back(), wide_input = SizeOf(stage.inputs[0].map.type) == 4;
  const int64_t result_bytes = SizeOf(stage.result);
  auto column = static_cast<Column>(BitLength(result_bytes) - 1);
  if (wide_input && stage.inputs.size() == 2) column = result_bytes == 4 ? kWideToWide : kWideToNarrow;
  if (!is_last && (wide_input || result_bytes == 4)) column = kWideToNarrow;
  double cycles = kCycles[BitLength(accelerator.macs / 256)][column];

  const bool resizes = npu::IsResize(stage.function);
  const bool width_before_height = std::ranges::find(layer.order, 1) < std::ranges::find(layer.order, 0);
  if (resizes || layer.reversed_axis == 1 || width_before_height) cycles = std::max(cycles, 128.0 / accelerator.macs);
  const int64_t depth = resizes || accelerator.macs >= 512 ? RoundUp(shape.depth, 16) : RoundUp(shape.depth, 8);
  const int64_t height = resizes ? shape.height : RoundUp(shape.height, micro.height);
  return cycles * static_cast<double>(height * RoundUp(shape.width, micro.width) * depth);
}

}  // namespace

double MacCycles(const Kernel& kernel, const Accelerator& accelerator) {
  const Function function = kernel.function();
  if (!npu::UsesMacs(function)) return 0;
  const bool is_u85 = accelerator.family() == Family::kU85;
  const Window& window = kernel.layer->window;
  const Hwc shape = kernel.shape(), &block = kernel.tiling.block;
  Hwc micro = kernel.tiling.micro_block;
  if (!is_u85 && function == Function::kConv && micro.height == 2 && shape.height == 1 && window.y.kernel == 1 &&
      shape.width % 2 == 0) {
    micro = {1, 4, 8};
  }
  const bool fast = kernel.tiling.fast_weights || function == Function::kMatMul;
  const double decode_cycles =
      static_cast<double>(micro.depth) / (fast ? 32 : 8 * (is_u85 ? accelerator.weight_decoders : 1));

  // Blocks of each size, by the number of their micro-blocks in height and width.
  boost::container::static_vector<Pieces::Piece, 4> areas;
  for (const auto [height, rows] : Pieces(shape.height, block.height)) {
    for (const auto [width, columns] : Pieces(shape.width, block.width)) {
      areas.push_back({CeilDiv(height, micro.height) * CeilDiv(width, micro.width), rows * columns});
    }
  }
  const Pieces slices =
      npu::ReducesDepth(function) ? Pieces(kernel.ifm_depth(), SliceDepth(kernel, accelerator)) : Pieces(1, 1);
  double cycles = 0;
  for (const auto [taps_y, count_y] : SubKernelsOf(window.y)) {
    for (const auto [taps_x, count_x] : SubKernelsOf(window.x)) {
      for (const auto [depth, count] : slices) {
        const MacStep step = (is_u85 ? U85Step : U55Step)(kernel, accelerator, taps_y * taps_x, depth);
        for (const auto [area, blocks] : areas) {
          cycles +=
              static_cast<double>(count_y * count_x * count * blocks) *
              std::max(static_cast<double>(area * step.cycles), static_cast<double>(step.weights) * decode_cycles);
        }
      }
    }
  }
  int64_t layers = 0;
  for (const auto [depth, count] : Pieces(shape.depth, block.depth)) {
    layers += CeilDiv(depth, accelerator.cores * micro.depth) * count;
  }
  return cycles * static_cast<double>(layers);
}

double OutputCycles(const Kernel& kernel, const Accelerator& accelerator) {
  if (accelerator.family() == Family::kU85) {
    double cycles = 0;
    for (const npu::Stage& stage : kernel.layer->stages) cycles += U85StageCycles(kernel, stage, accelerator);
    return cycles;
  }
  const Hwc shape = kernel.shape();
  const int64_t depth =
      RoundUp(CeilDiv(shape.depth, accelerator.cores), shape.depth > 4 ? kernel.tiling.micro_block.depth : 1);
  return U55ElementCycles(*kernel.layer, accelerator) * static_cast<double>(shape.area() * depth);
}

}  // namespace carina
