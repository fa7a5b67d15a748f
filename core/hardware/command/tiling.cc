#include "core/hardware/command/tiling.h"

#include <algorithm>

#include "core/base/math.h"
#include "core/hardware/isa/fields.h"
#include "core/hardware/target/features.h"

namespace carina {
namespace {

using npu::Function;

constexpr int64_t kBankBytes = 1024;
constexpr int64_t kOutputBanks = 2, kTableBanks = 2;

// The input positions behind one job of a block, in whole units.
int64_t JobArea(const npu::Layer& layer, const Hwc& block, const Hwc& unit) {
  const auto span = [&](int64_t outputs, const WindowAxis& axis) {
    const int64_t positions = (outputs - 1) * axis.stride + std::min(axis.extent(), kSubKernelExtent);
    return layer.upscales ? CeilDiv(positions + 1, 2) : positions;
  };
  return RoundUp(span(block.height, layer.window.y), unit.height) *
         RoundUp(span(block.width, layer.window.x), unit.width);
}

// U85: the rows, columns and bytes in which the input buffer is handed out for jobs of `depth_bytes`.
Hwc InputUnit(const Accelerator& accelerator, const Hwc& micro_block, int64_t depth_bytes) {
  const bool is_row = micro_block.height == 1 && micro_block.width == 4;
  const int64_t bytes =
      std::min<int64_t>(depth_bytes <= 16 ? 16 : RoundUp(depth_bytes, 32), accelerator.macs == 128 ? 32 : 64);
  const int64_t area = (accelerator.macs == 128 ? 32 : std::max(64, accelerator.macs / 8)) / bytes;
  if (area == 4 && is_row) return {1, 4, bytes};
  const int64_t rows = Pow2((BitLength(area) - 1) / 2);
  return {rows, area / rows, bytes};
}

int64_t InputBytesFor(const Kernel& kernel, const Accelerator& accelerator, const Hwc& block) {
  const int64_t element = kernel.ifm_element_bytes();
  const bool reduces = npu::ReducesDepth(kernel.function());
  const int64_t slice = reduces ? SliceDepth(kernel, accelerator) : block.depth;
  const Hwc unit = InputUnit(accelerator, kernel.tiling.micro_block, slice * element);
  const bool is_conv = reduces && kernel.function() != Function::kReduceSum;
  const int64_t depth = is_conv ? std::min(kernel.ifm_depth(), slice) : slice;
  return JobArea(*kernel.layer, block, unit) * RoundUp(depth * element, unit.depth);
}

bool FitsBuffers(const Kernel& kernel, const Accelerator& accelerator) {
  if (!npu::UsesMacs(kernel.function())) return true;
  const Hwc &block = kernel.tiling.block, &micro = kernel.tiling.micro_block;
  const int64_t sums = block.area() * RoundUp(block.depth, 16) * (kernel.layer->wide_accumulators ? 8 : 4);
  const int64_t input = JobInputBytes(kernel, accelerator);
  const BlockBuffers& buffers = accelerator.buffers;
  if (kernel.function() == Function::kConv || kernel.function() == Function::kMatMul) {
    return 2 * input <= buffers.input_bytes && 2 * sums <= buffers.accumulator_bytes;
  }
  const int64_t next = InputBytesFor(kernel, accelerator, {micro.height, block.width, block.depth});
  return input + next <= buffers.input_bytes && sums <= buffers.accumulator_bytes;
}

bool AllowsMicroBlock(const Kernel& kernel, const Accelerator& accelerator, const Hwc& micro) {
  const Function function = kernel.function();
  if (accelerator.family() == Family::kU55 || accelerator.macs == 512 || npu::IsElementwise(function)) return true;
  if (accelerator.macs >= 1024) {
    return function == Function::kMatMul ? micro.depth != 16 : function == Function::kConv || micro.depth == 16;
  }
  if (npu::IsResize(function)) return true;
  const bool narrow = kernel.ifm_element_bytes() == 1;
  if (!npu::ReducesDepth(function)) return micro.depth == (narrow ? 16 : 8);
  const bool pointwise = function == Function::kConv && kernel.layer->window.taps() == 1;
  return micro.depth == 8 || (pointwise && !narrow && !kernel.tiling.part_kernel_first);
}

BlockLimits ResizeLimits(const Kernel& kernel, const Accelerator& accelerator) {
  const ResizeAxis& x = kernel.layer->resize_x;
  const int64_t columns = accelerator.buffers.chain_slot_bytes / (isa::kBrickDepth * kernel.ifm_element_bytes());
  const int64_t widest =
      std::max<int64_t>(1, CeilDiv((columns - 2) * x.numerator + 1, std::max<int64_t>(x.denominator, 1)));
  return {{1, std::min(kernel.tiling.micro_block.width, widest), 16}, {1, std::min<int64_t>(widest, 128), 16}, 16};
}

}  // namespace

int64_t SliceDepth(const Kernel& kernel, const Accelerator& accelerator) {
  const Tiling& tiling = kernel.tiling;
  const int64_t element = kernel.ifm_element_bytes();
  if (tiling.part_kernel_first) return 16;
  if (accelerator.family() == Family::kU55) return element == 2 ? 16 : 32;
  if (tiling.sparse) return 128 / element;
  return element == 4 || (tiling.micro_block.depth == 16 && accelerator.macs <= 256) ? 32 : 64;
}

Hwc GridOf(const Kernel& kernel) {
  const Hwc shape = kernel.shape(), &block = kernel.tiling.block;
  return {CeilDiv(shape.height, block.height), CeilDiv(shape.width, block.width), CeilDiv(shape.depth, block.depth)};
}

int64_t TableBytes(const npu::Stage& stage, const Accelerator& accelerator) {
  const std::optional<Table>& table = stage.requant.table;
  if (!table || (table->entries.empty() && !FeaturesOf(accelerator).needs_tanh_table)) return 0;
  return table->kind == Table::Kind::kDirect ? 256 * SizeOf(stage.result) : isa::kTableMemoryBytes;
}

std::vector<Hwc> MicroBlocksFor(const Kernel& kernel, const Accelerator& accelerator) {
  std::vector<Hwc> allowed;
  for (const Hwc& micro : accelerator.micro_blocks) {
    if (AllowsMicroBlock(kernel, accelerator, micro)) allowed.push_back(micro);
  }
  return allowed;
}

BlockLimits BlockLimitsOf(const Kernel& kernel, const Accelerator& accelerator) {
  const npu::Layer& layer = *kernel.layer;
  const Hwc& micro = kernel.tiling.micro_block;
  const int64_t depth = kernel.box[2].size();
  if (accelerator.family() == Family::kU55) {
    // Only even blocks are proven with upscaling.
    const int64_t least = layer.upscales ? 2 : 1;
    return {
        {std::max(micro.height, least), std::max(micro.width, least), 16}, {32, 64, 128}, RoundUp(depth, micro.depth)};
  }
  if (npu::IsResize(layer.function())) return ResizeLimits(kernel, accelerator);
  const bool is_conv = layer.function() == Function::kConv || layer.function() == Function::kMatMul;
  BlockLimits limits{{micro.height, micro.width, is_conv ? std::max<int64_t>(micro.depth, 16) : 16}, {128, 128, 1024}};
  limits.whole_depth = RoundUp(depth, micro.depth == 8 ? 8 : limits.step.depth);
  if (layer.order[2] != 2) limits.max.depth = 128;  // It becomes the stored height or width.
  if (layer.reversed_axis == 2) limits.max.depth = 16;
  return limits;
}

bool Fits(const Kernel& kernel, const Accelerator& accelerator) {
  return accelerator.family() == Family::kU55 ? ShramLayoutOf(kernel, accelerator).fits
                                              : FitsBuffers(kernel, accelerator);
}

ShramLayout ShramLayoutOf(const Kernel& kernel, const Accelerator& accelerator) {
  const npu::Layer& layer = *kernel.layer;
  const Shram& shram = accelerator.shram;
  const Hwc &block = kernel.tiling.block, &micro = kernel.tiling.micro_block;
  const int64_t element = kernel.ifm_element_bytes();
  const bool frees_table_banks = shram.tables_share_buffers() && TableBytes(layer.stages.front(), accelerator) == 0;
  const int64_t top = shram.banks - (frees_table_banks ? 0 : kTableBanks);
  // Each buffer is there twice, and the two take turns.
  const auto banks = [](int64_t bytes, int granule) { return RoundUp(2 * CeilDiv(bytes, kBankBytes), granule); };

  const int64_t depth =
      npu::ReducesDepth(layer.function())
          ? RoundUp(std::min(kernel.ifm_depth(), SliceDepth(kernel, accelerator)), element == 2 ? 4 : 8)
          : block.depth;
  const int64_t input = banks(JobArea(layer, block, micro) * RoundUp(depth * element, 8),
                              element == 4 ? shram.granule_32 : shram.granule_16);
  if (npu::IsElementwise(layer.function())) {
    return {top, kOutputBanks + input, top, kOutputBanks + std::ssize(kernel.inputs) * input <= top};
  }
  const bool one_row = micro.height == 2 && kernel.box[0].size() == 1 && layer.window.y.kernel == 1;
  const int64_t sums = (one_row ? 1 : block.height) * block.width * RoundUp(block.depth, 8);
  const int64_t accumulators =
      layer.wide_accumulators ? banks(sums * 5, shram.granule_40) : banks(sums * 4, shram.granule_32);
  return {kOutputBanks + input, 0, top - accumulators, kOutputBanks + input + accumulators <= top};
}

int64_t JobInputBytes(const Kernel& kernel, const Accelerator& accelerator) {
  return InputBytesFor(kernel, accelerator, kernel.tiling.block);
}

WeightLayout WeightLayoutOf(const Kernel& kernel) {
  const Tiling& tiling = kernel.tiling;
  const Window& window = kernel.layer->window;
  const Traversal across_depth = tiling.part_kernel_first ? Traversal::kPartKernelFirst : Traversal::kDepthFirst;
  return {.traversal = kernel.function() == Function::kDepthwise ? Traversal::kDepthwise : across_depth,
          .block_depth = static_cast<int>(tiling.block.depth),
          .micro_block_depth = static_cast<int>(tiling.micro_block.depth),
          .ifm_element_bytes = static_cast<int>(kernel.ifm_element_bytes()),
          .stride_y = static_cast<int>(window.y.stride),
          .stride_x = static_cast<int>(window.x.stride),
          .dilation_y = static_cast<int>(window.y.dilation),
          .dilation_x = static_cast<int>(window.x.dilation),
          .sparse = tiling.sparse,
          .fast = tiling.fast_weights};
}

Filter FilterOf(const npu::Weights& weights) {
  const TensorType& type = weights.tensor.type();
  return {.data = weights.tensor.bytes().data(),
          .is_signed = IsSigned(type.element),
          .zero_point = static_cast<int>(weights.zero_point),
          .outputs = type.shape[0],
          .height = type.shape[1],
          .width = type.shape[2],
          .inputs = type.shape[3]};
}

}  // namespace carina
