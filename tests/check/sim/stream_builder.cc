#include "tests/check/sim/stream_builder.h"

#include "core/base/math.h"

namespace carina::test {

using isa::Code;

StreamBuilder& StreamBuilder::Set(Code code, int64_t parameter, int64_t payload) {
  words_.push_back(static_cast<uint32_t>(parameter << 16 | static_cast<int64_t>(code)));
  if (IsLong(code)) words_.push_back(static_cast<uint32_t>(payload));
  return *this;
}

void StreamBuilder::SetMap(const isa::MapRegisters& registers, const Hwc& shape, Map map) {
  const int64_t size = SizeOf(map.type), width = BitLength(size) - 1;
  const bool is_ofm = registers.precision == Code::kOfmPrecision;
  Set(registers.precision,
      (IsSigned(map.type) ? 1 : 0) | (is_ofm ? width << 1 | isa::kGlobalScale.mask() : width << 2));
  Set(registers.zero_point, 0).Set(registers.region, isa::kScratchRegion);
  Set(registers.width0_m1, shape.width - 1).Set(registers.height0_m1, shape.height - 1);
  Set(registers.height1_m1, shape.height - 1);
  for (const Code base : registers.base) Set(base, 0, map.address);
  Set(registers.stride_c, 0, size).Set(registers.stride_x, 0, size * shape.depth);
  Set(registers.stride_y, 0, size * shape.depth * shape.width);
}

StreamBuilder& StreamBuilder::Elementwise(isa::ElementwiseMode mode, const Hwc& shape, Map a, Map b, Map result) {
  mode_ = mode;
  SetMap(isa::kIfmRegisters, shape, a);
  SetMap(isa::kIfm2Registers, shape, b);
  SetMap(isa::kOfmRegisters, shape, result);
  Set(Code::kOfmHeightM1, shape.height - 1).Set(Code::kOfmWidthM1, shape.width - 1);
  Set(Code::kOfmDepthM1, shape.depth - 1).Set(Code::kIfmDepthM1, shape.depth - 1);
  Set(Code::kOfmBlkHeightM1, 1).Set(Code::kOfmBlkWidthM1, 1).Set(Code::kOfmBlkDepthM1, 15);
  Set(Code::kIfmUpscale, 0).Set(Code::kIfm2Broadcast, 0).Set(Code::kBlockdep, 0);
  Set(Code::kOfmScale, 0, 1).Set(Code::kOpaScale, 0, 1).Set(Code::kOpbScale, 0, 1);
  const bool is_wide = SizeOf(result.type) > 2;
  Set(Code::kActivationMin, is_wide ? INT16_MIN : MinOf(result.type))
      .Set(Code::kActivationMax, is_wide ? INT16_MAX : MaxOf(result.type));
  if (accelerator_.family() == Family::kU85) {
    Set(Code::kAccFormat, 3 << isa::u85::kMicroBlock.shift).Set(Code::kIfmBroadcast, 0);
    return Set(Code::kActivation, is_wide ? isa::u85::kNoClip.mask() : 0);
  }
  const int top = accelerator_.shram.banks - 2;
  Set(Code::kIfm2IbStart, 2 + accelerator_.shram.granule_32).Set(Code::kIfmIbEnd, top).Set(Code::kAbStart, top);
  return Set(Code::kAccFormat, 0).Set(Code::kActivation, 0);
}

StreamBuilder& StreamBuilder::Copy(int64_t from, int64_t to, int64_t size) {
  Set(Code::kDma0SrcRegion, isa::kScratchRegion).Set(Code::kDma0DstRegion, isa::kScratchRegion);
  return Set(Code::kDma0Src, 0, from).Set(Code::kDma0Dst, 0, to).Set(Code::kDma0Len, 0, size).Set(Code::kDmaStart, 0);
}

std::vector<uint32_t> StreamBuilder::Finish() { return Set(Code::kStop, isa::kStopParameter).words_; }

}  // namespace carina::test
