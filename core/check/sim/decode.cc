#include "core/check/sim/decode.h"

#include <algorithm>

#include "core/base/math.h"
#include "core/check/sim/fault.h"

namespace carina::sim {

using isa::Code;

Hwc Operation::Stored(const Hwc& of_result) const {
  using enum isa::u85::Transpose;
  const auto [h, w, c] = of_result;
  switch (transpose) {
    case kWhc:
      return {w, h, c};
    case kHcw:
      return {h, c, w};
    case kWch:
      return {w, c, h};
    case kChw:
      return {c, h, w};
    case kCwh:
      return {c, w, h};
    default:
      return of_result;
  }
}

std::vector<isa::Command> DecodeCommands(std::span<const uint32_t> words) {
  try {
    return isa::Decode(words);
  } catch (const InputError& error) {
    throw Fault(Rule::kStream, "{}", error.what());
  }
}

int64_t BranchTarget(std::span<const isa::Command> commands, const isa::Command& branch) {
  const auto target = std::ranges::lower_bound(commands, branch.payload / 4, {}, &isa::Command::word);
  Require(target != commands.end() && target->word * 4 == branch.payload, Rule::kStream,
          "no command starts at byte {}, where a branch leads", branch.payload);
  return target - commands.begin();
}

std::string PlaceOf(const isa::Command& command, Family family) {
  return fmt::format("word {} ({})", command.word, ToString(command, family));
}

void Decoder::Accept(const isa::Command& command) {
  CheckFields(command, registers_.accelerator());
  if (IsRegister(command.code)) registers_.Write(command);
}

Operation Decoder::Issue(const isa::Command& command) {
  const Registers& r = registers_;
  const bool u85 = r.accelerator().family() == Family::kU85;
  const auto writes_link = [&] {
    return static_cast<FeatureMap::Storage>(isa::u85::kStorage.Of(r[Code::kOfmPrecision])) ==
           FeatureMap::Storage::kChained;
  };
  const bool is_member = u85 && (in_chain_ || writes_link());
  if (is_member) ForgetChainRegisters();

  Operation op{command.code, command.parameter};
  op.shape = {r.PlusOne(Code::kOfmHeightM1), r.PlusOne(Code::kOfmWidthM1), r.PlusOne(Code::kOfmDepthM1)};
  op.block = {r.PlusOne(Code::kOfmBlkHeightM1), r.PlusOne(Code::kOfmBlkWidthM1), r.PlusOne(Code::kOfmBlkDepthM1)};
  op.blockdep = r[Code::kBlockdep];
  op.upscale = static_cast<isa::Upscale>(r[Code::kIfmUpscale]);
  (u85 ? decoding::DecodeU85 : decoding::DecodeU55)(r, op);
  op.ifm_depth_register = r.IfWritten(Code::kIfmDepthM1);
  op.accumulator_format_register = r[Code::kAccFormat];

  registers_.NextEpoch();
  if (is_member) ForgetChainRegisters();
  in_chain_ = op.ofm.chained();
  return op;
}

// Each member of a chain, and the operation after it, must set these itself.
void Decoder::ForgetChainRegisters() {
  registers_.ForgetIfOld(Code::kOfmPrecision);
  for (const isa::MapRegisters& m : {isa::kIfmRegisters, isa::kIfm2Registers}) {
    for (const Code code : {m.precision, m.zero_point, m.width0_m1, m.height0_m1, m.height1_m1, m.region, m.base[0],
                            m.base[1], m.base[2], m.base[3], m.stride_x, m.stride_y, m.stride_c}) {
      registers_.ForgetIfOld(code);
    }
  }
}

Transfer Decoder::StartTransfer() const {
  const Registers& r = registers_;
  const auto side = [&](Code region, Code address) {
    const uint16_t bits = r[region];
    return TransferSide{static_cast<int>(isa::kDmaRegion.Of(bits)), isa::kDmaInternal.Of(bits) != 0,
                        isa::u85::kDmaIndexed.Of(bits) != 0, r.Address(address)};
  };
  Transfer transfer{side(Code::kDma0SrcRegion, Code::kDma0Src), side(Code::kDma0DstRegion, Code::kDma0Dst)};
  transfer.length = r.Address(Code::kDma0Len);
  transfer.dimensions += static_cast<int>(isa::kDmaMode.Of(r[Code::kDma0SrcRegion]));
  if (r.accelerator().family() == Family::kU55) {
    Require(transfer.dimensions == 1 && isa::kDmaMode.Of(r[Code::kDma0DstRegion]) == 0, Rule::kDma,
            "the transfer has more than one dimension");
  }
  if (transfer.dimensions > 1) transfer.size0 = r[Code::kDma0Size0];
  if (transfer.dimensions > 1 || transfer.source.indexed) transfer.source.stride0 = r.Address(Code::kDma0SrcStride0);
  if (transfer.dimensions > 1 || transfer.destination.indexed) {
    transfer.destination.stride0 = r.Address(Code::kDma0DstStride0);
  }
  if (transfer.dimensions > 2) {
    transfer.size1 = r[Code::kDma0Size1];
    transfer.source.stride1 = r.Address(Code::kDma0SrcStride1);
    transfer.destination.stride1 = r.Address(Code::kDma0DstStride1);
  }
  if (transfer.indexed()) {
    transfer.index_region = r[Code::kDma0IdxRegion];
    transfer.index_address = r.Address(Code::kDma0Idx);
    transfer.index_max = r.Payload(Code::kDma0IdxMax);
    if (transfer.dimensions > 2) transfer.index_skip = r.Address(Code::kDma0IdxSkip1);
  }
  Require(!transfer.source.internal, Rule::kDma, "the transfer reads internal memory");
  Require(!transfer.source.indexed || !transfer.destination.indexed, Rule::kDma, "both sides are indexed");
  const int64_t stride = transfer.source.indexed ? transfer.source.stride0 : transfer.destination.stride0;
  Require(stride <= (int64_t{1} << 40) / (transfer.index_max + 1), Rule::kOverlap, "its indices reach beyond memory");
  return transfer;
}

namespace decoding {

FeatureMap ReadMap(const Registers& r, const isa::MapRegisters& codes, FeatureMap::Storage storage, const Hwc& shape) {
  const uint16_t precision = r[codes.precision];
  const isa::Field width = codes.precision == Code::kOfmPrecision ? isa::kOfmWidth : isa::kIfmWidth;
  FeatureMap map{storage, shape, int64_t{1} << width.Of(precision), isa::kSigned.Of(precision) != 0};
  map.zero_point = r.Value(codes.zero_point, map.is_signed);
  map.bricks = static_cast<isa::Format>(isa::kFormat.Of(precision)) == isa::Format::kNhcwb16;
  if (storage != FeatureMap::Storage::kNone) map.region = r[codes.region];
  if (!map.in_memory()) return map;
  for (size_t tile = 0; tile < 4; ++tile) map.bases[tile] = r.Address(codes.base[tile]);
  map.width0 = r.PlusOne(codes.width0_m1);
  map.height0 = r.PlusOne(codes.height0_m1);
  map.height1 = r.PlusOne(codes.height1_m1);
  map.stride_y = r.Stride(codes.stride_y);
  map.stride_x = r.Stride(codes.stride_x);
  map.stride_c = r.Stride(codes.stride_c);
  return map;
}

Hwc ReadWindow(const Registers& r, Operation& op) {
  const uint16_t bits = r[Code::kKernelStride];
  op.y = {r.PlusOne(Code::kKernelHeightM1), 1 + isa::kStrideYLow.Of(bits) + 2 * isa::kStrideYHigh.Of(bits),
          1 + isa::kDilationY.Of(bits), r[Code::kIfmPadTop], r[Code::kIfmPadBottom]};
  op.x = {r.PlusOne(Code::kKernelWidthM1), 1 + isa::kStrideXLow.Of(bits) + 2 * isa::kStrideXHigh.Of(bits),
          1 + isa::kDilationX.Of(bits), r[Code::kIfmPadLeft], r[Code::kIfmPadRight]};
  op.small_sub_kernels = isa::kSmallSubKernels.Of(bits) != 0;
  const int64_t height = op.y.InputSize(op.shape.height), width = op.x.InputSize(op.shape.width);
  Require(height > 0 && width > 0, Rule::kKernel, "its padding leaves no input");
  const int64_t factor = op.upscale == isa::Upscale::kNone ? 1 : 2;
  return {CeilDiv(height, factor), CeilDiv(width, factor), op.ifm_depth};
}

namespace {

std::vector<Extent> ReadStreams(const Registers& r, Code region, std::span<const isa::StreamRegisters> codes) {
  std::vector<Extent> streams;
  for (const auto& [base, length] : codes) {
    const int64_t size = r.Payload(length), start = size > 0 ? r.Address(base) : 0;
    streams.push_back({r[region], {start, start + size}});
  }
  return streams;
}

}  // namespace

void ReadWeights(const Registers& r, int streams, Operation& op) {
  op.weights = ReadStreams(r, Code::kWeightRegion, std::span(isa::kWeightRegisters).first(streams));
  WeightShape& shape = op.weight_shape;
  shape.depthwise = op.code == Code::kDepthwise;
  shape.outputs = op.shape.depth;
  shape.height = op.y.taps();
  shape.width = op.x.taps();
  shape.inputs = shape.depthwise ? 1 : op.ifm_depth;
  shape.block_depth = op.block.depth;
  shape.micro_block_depth = op.micro_block.depth;
  shape.sub_kernel_height = (op.small_sub_kernels ? 4 : 8) / op.y.dilation;
  shape.sub_kernel_width = (op.small_sub_kernels ? 4 : 8) / op.x.dilation;
  shape.stride_y = op.y.stride;
  shape.stride_x = op.x.stride;
  shape.wide_ifm = op.ifm.map.element_bytes == 2;
  shape.part_kernel_first = !shape.depthwise && isa::kPartKernelFirst.Of(r[Code::kKernelStride]) != 0;
}

void ReadScales(const Registers& r, int streams, Operation& op) {
  op.scales = ReadStreams(r, Code::kScaleRegion, std::span(isa::kScaleRegisters).first(streams));
  op.output.per_channel = true;
}

Hwc BroadcastShape(const Hwc& shape, uint32_t broadcast) {
  return {isa::kBroadcastHeight.Of(broadcast) != 0 ? 1 : shape.height,
          isa::kBroadcastWidth.Of(broadcast) != 0 ? 1 : shape.width,
          isa::kBroadcastDepth.Of(broadcast) != 0 ? 1 : shape.depth};
}

bool IsUnary(isa::ElementwiseMode mode) {
  using enum isa::ElementwiseMode;
  return mode == kLrelu || mode == kAbs || mode == kClz || mode == kNot;
}

}  // namespace decoding
}  // namespace carina::sim
