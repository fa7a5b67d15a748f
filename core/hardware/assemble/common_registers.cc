#include <algorithm>

#include "core/base/error.h"
#include "core/base/math.h"
#include "core/hardware/assemble/registers.h"

namespace carina {
namespace {

// The padding that the kernel's first and last windows really cover.
Range PaddingOf(const Kernel& kernel, int axis) {
  const npu::Layer& layer = *kernel.layer;
  const Range reach = (axis == 0 ? layer.window.y : layer.window.x).Reach(kernel.box[axis]);
  const int64_t size = npu::WholeOf(layer.ifm().shape)[axis].end * (layer.upscales ? 2 : 1);
  return {std::max<int64_t>(-reach.begin, 0), std::max<int64_t>(reach.end - size, 0)};
}

void WriteStreams(WordWriter& writer, std::span<const isa::StreamRegisters> registers, std::span<const Span> streams) {
  for (size_t k = 0; k < registers.size(); ++k) {
    const Range bytes = k < streams.size() ? streams[k].bytes : Range{};
    bytes.empty() ? writer.Ensure(registers[k].base) : writer.SetAddress(registers[k].base, bytes.begin);
    writer.SetLong(registers[k].length, bytes.size());
  }
}

}  // namespace

void WriteShapeAndBlock(WordWriter& writer, const Kernel& kernel) {
  using enum isa::Code;
  const Hwc shape = kernel.shape(), &block = kernel.tiling.block;
  writer.Set(kOfmHeightM1, shape.height - 1);
  writer.Set(kOfmWidthM1, shape.width - 1);
  writer.Set(kOfmDepthM1, shape.depth - 1);
  writer.Set(kOfmBlkHeightM1, block.height - 1);
  writer.Set(kOfmBlkWidthM1, block.width - 1);
  writer.Set(kOfmBlkDepthM1, block.depth - 1);
}

void WriteWindow(WordWriter& writer, const Kernel& kernel) {
  using enum isa::Code;
  const Window& window = kernel.layer->window;
  const bool resizes = npu::IsResize(kernel.function());
  const Range rows = resizes ? Range{} : PaddingOf(kernel, 0), columns = resizes ? Range{} : PaddingOf(kernel, 1);
  writer.Set(kIfmPadTop, Pack({0, 7}, rows.begin));
  writer.Set(kIfmPadLeft, Pack({0, 7}, columns.begin));
  writer.Set(kIfmPadBottom, Pack({0, 7}, rows.end));
  writer.Set(kIfmPadRight, Pack({0, 7}, columns.end));
  writer.Set(kKernelHeightM1, (resizes ? kernel.inputs[0].shape.height : window.y.extent()) - 1);
  writer.Set(kKernelWidthM1, (resizes ? kernel.inputs[0].shape.width : window.x.extent()) - 1);
  writer.Set(kKernelStride,
             Pack(isa::kStrideXLow, (window.x.stride - 1) % 2) | Pack(isa::kStrideXHigh, (window.x.stride - 1) / 2) |
                 Pack(isa::kStrideYLow, (window.y.stride - 1) % 2) |
                 Pack(isa::kStrideYHigh, (window.y.stride - 1) / 2) | Pack(isa::kDilationX, window.x.dilation - 1) |
                 Pack(isa::kDilationY, window.y.dilation - 1) |
                 Pack(isa::kPartKernelFirst, kernel.tiling.part_kernel_first ? 1 : 0));
}

void WriteWeightsAndScales(WordWriter& writer, const Kernel& kernel) {
  if (!kernel.weights.empty()) {
    writer.Set(isa::Code::kWeightRegion, static_cast<int>(kernel.weights[0].region));
    WriteStreams(writer, std::span(isa::kWeightRegisters).first(writer.accelerator().weight_decoders),
                 {kernel.weights.data(), kernel.weights.size()});
  }
  if (!kernel.scales.empty()) {
    writer.Set(isa::Code::kScaleRegion, static_cast<int>(kernel.scales[0].region));
    WriteStreams(writer, std::span(isa::kScaleRegisters).first(writer.accelerator().cores),
                 {kernel.scales.data(), kernel.scales.size()});
  }
}

void WriteClamp(WordWriter& writer, const npu::Stage& stage) {
  using enum isa::Code;
  writer.Set(kOfmZeroPoint, stage.requant.zero_point);
  if (SizeOf(stage.result) >= 4 && !stage.requant.table) {
    // Nothing is clamped. A U85 has a flag for that; on the others, Arm's streams give the widest bounds.
    if (writer.accelerator().family() == Family::kU85) {
      writer.Ensure(kActivationMin, INT8_MIN);
      writer.Ensure(kActivationMax, INT8_MAX);
    } else {
      writer.Set(kActivationMin, INT16_MIN);
      writer.Set(kActivationMax, INT16_MAX);
    }
    return;
  }
  const Bounds bounds = ClampOf(stage.requant, stage.result);
  writer.Set(kActivationMin, bounds.min);
  writer.Set(kActivationMax, bounds.max);
}

uint32_t PrecisionOf(DataType type, bool bricks, isa::Field width) {
  return Pack(isa::kSigned, IsSigned(type) ? 1 : 0) | Pack(width, BitLength(SizeOf(type)) - 1) |
         Pack(isa::kFormat, bricks ? isa::Format::kNhcwb16 : isa::Format::kNhwc);
}

uint32_t BroadcastOf(const Hwc& input, const Hwc& result) {
  return Pack(isa::kBroadcastHeight, input.height < result.height ? 1 : 0) |
         Pack(isa::kBroadcastWidth, input.width < result.width ? 1 : 0) |
         Pack(isa::kBroadcastDepth, input.depth < result.depth ? 1 : 0);
}

isa::ElementwiseMode ElementwiseModeOf(npu::Function function) {
  using enum isa::ElementwiseMode;
  constexpr isa::ElementwiseMode kModes[] = {kAdd, kSub, kMul, kMin,   kMax,   kDiv,   kShl,   kShr, kLsr,
                                             kAnd, kOr,  kXor, kCmpEq, kCmpNe, kCmpGt, kCmpGe, kAbs, kClz};
  CARINA_CHECK(npu::IsElementwise(function), "{} is not elementwise", npu::NameOf(function));
  return kModes[static_cast<int>(function) - static_cast<int>(npu::Function::kAdd)];
}

bool IsPadded(const Kernel& kernel) { return PaddingOf(kernel, 0) != Range{} || PaddingOf(kernel, 1) != Range{}; }

StartWord WriteDma(WordWriter& writer, const Dma& dma) {
  using enum isa::Code;
  const bool to_tables = dma.destination.region == Region::kTables;
  uint32_t source = Pack(isa::kDmaRegion, dma.source.region);
  uint32_t destination = to_tables ? isa::kDmaTableDestination : Pack(isa::kDmaRegion, dma.destination.region);
  if (dma.index) {
    source |= Pack(isa::kDmaMode, 1);
    (dma.index->on_source ? source : destination) |= Pack(isa::u85::kDmaIndexed, 1);
    writer.SetAddress(kDma0SrcStride0, dma.index->source_stride);
    writer.SetAddress(kDma0DstStride0, dma.index->destination_stride);
    writer.Set(kDma0IdxRegion, static_cast<int>(dma.index->indices.region));
    writer.SetAddress(kDma0Idx, dma.index->indices.bytes.begin);
    writer.SetLong(kDma0IdxMax, dma.index->max);
    for (const isa::Code unused : {kDma0SrcStride1, kDma0DstStride1, kDma0IdxSkip1}) writer.Ensure(unused);
    writer.Ensure(kDma0Size1, 1);
  }
  if (writer.accelerator().family() == Family::kU85) writer.Set(kDma0Size0, dma.index ? dma.index->count : 1);
  writer.Set(kDma0SrcRegion, source);
  writer.Set(kDma0DstRegion, destination);
  writer.SetAddress(kDma0Src, dma.source.bytes.begin);
  writer.SetAddress(kDma0Dst, dma.destination.bytes.begin + (to_tables ? writer.accelerator().table_address() : 0));
  writer.SetAddress(kDma0Len, dma.index ? dma.index->run_bytes : dma.source.bytes.size());
  return {kDmaStart};
}

}  // namespace carina
