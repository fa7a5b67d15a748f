#include "core/check/sim/registers.h"

#include <initializer_list>

#include "core/check/sim/fault.h"
#include "core/hardware/isa/fields.h"

namespace carina::sim {
namespace {

using isa::Code;

// The bits that may be set.
struct Masks {
  uint32_t parameter = 0xFFFF, payload = UINT32_MAX;
};

Masks MasksOf(Code code, const Accelerator& accelerator) {
  using enum Code;
  const bool u85 = accelerator.family() == Family::kU85;
  const Masks address{accelerator.product == Product::kU55 ? 0U : 0xFFU};
  // clang-format off
  switch (code) {
    case kDepthwise: case kDmaStart: case kWeightLength: case kWeight1Length: case kWeight3Length: case kOpScalar:
      return {0};
    case kPmuMask: case kParallelMode: case kBranch: case kKernelWait: return {1};
    case kConv: return {u85 ? 1U : 0U};
    case kIfmPrecision: return {u85 ? 0xC0CDU : 0xC3CDU};
    case kIfm2Precision: return {u85 ? 0xC0CDU : 0x00CDU};
    case kOfmPrecision: return {u85 ? 0xFFC7U : 0xC1C7U};
    case kIfmRegion: case kIfm2Region: case kOfmRegion: case kWeightRegion: case kScaleRegion: case kDma0IdxRegion:
      return {7};
    case kIfmPadTop: case kIfmPadLeft: return {0x7F};
    case kIfmIbEnd: case kIfm2IbStart: return {0x3F};
    case kAbStart: return {u85 ? 0xFFFU : 0x3FU};  // Also RESIZE_Y_OFFSET.
    case kResizeXOffset: return {0xFFF};
    case kResizeXScaleNM1: case kResizeYScaleNM1: return {0x7FF};
    case kResizeX: case kResizeY: return {0x7FFF, 0x07FF07FF};
    case kOfmBlkWidthM1: return {u85 ? 0x7FU : 0x3FU};
    case kOfmBlkHeightM1: return {u85 ? 0x7FU : 0x1FU};
    case kOfmBlkDepthM1: return {u85 ? 0x3FFU : 0x7FU};
    case kKernelStride: return {0x27F};
    case kAccFormat: return {u85 ? 0x773U : 3U};
    case kActivation: return {u85 ? 0x10FFU : 0x701FU};
    case kWeightFormat: return {0x11};
    case kBlockdep: return {u85 ? 7U : 3U};
    case kDma0SrcRegion: return {u85 ? 0xF07U : 0x707U};
    case kDma0DstRegion: return {u85 ? 0x907U : 0x707U};
    case kIfmBroadcast: case kIfm2Broadcast: return {u85 ? 0xFU : 0xC7U};
    case kScaleLength: return {0, 0xFFFFF};
    case kScale1Length: return {0, u85 ? UINT32_MAX : 0xFFFFFU};  // Also WEIGHT2_LENGTH.
    case kOfmScale: return u85 ? Masks{0xE7FF, INT32_MAX} : Masks{0x3F};
    case kOpaScale: return u85 ? Masks{0x27FF, INT32_MAX} : Masks{0x3F};  // Also IFM_SCALE.
    case kOpbScale: return u85 ? Masks{0x27FF, INT32_MAX} : Masks{0, 0xFFFF};  // Also IFM2_SCALE.
    case kDma0IdxMax: return {0, INT32_MAX};
    case kIfmStrideX: case kIfmStrideY: case kIfmStrideC: case kIfm2StrideX: case kIfm2StrideY: case kIfm2StrideC:
    case kOfmStrideX: case kOfmStrideY: case kOfmStrideC:
      return {0xFF};
    default: return IsLong(code) ? address : Masks{};
  }
  // clang-format on
}

bool IsAmong(uint32_t value, std::initializer_list<uint32_t> allowed) {
  for (const uint32_t entry : allowed) {
    if (entry == value) return true;
  }
  return false;
}

bool HasKnownU55Value(Code code, uint32_t p) {
  switch (code) {
    case Code::kIfmPrecision:
      return isa::u55::kOperandScaling.Of(p) < 3 && isa::u55::kRounding.Of(p) < 3;
    case Code::kOfmPrecision:
      return isa::u55::kRounding.Of(p) < 3;
    case Code::kAccFormat:
      return p < 3;
    case Code::kActivation: {
      const uint32_t function = isa::kActivationFunction.Of(p);
      return (IsAmong(function, {0, 3, 4}) || function / 8 == 2) && IsAmong(isa::u55::kClipType.Of(p), {0, 2, 3, 5});
    }
    case Code::kPool:
      return p <= static_cast<uint32_t>(isa::PoolMode::kReduceSum);
    case Code::kElementwise:
      return p <= static_cast<uint32_t>(isa::ElementwiseMode::kShl);
    default:
      return true;
  }
}

bool HasKnownU85Value(Code code, uint32_t p) {
  namespace u85 = isa::u85;
  switch (code) {
    case Code::kIfmPrecision:
    case Code::kIfm2Precision:
      return u85::kStorage.Of(p) != 1;
    case Code::kOfmPrecision:
      return u85::kStorage.Of(p) != 1 && u85::kTranspose.Of(p) / 2 != 2;
    case Code::kAccFormat:
      return isa::kAccumulatorWidth.Of(p) < 2 && u85::kAccumulatorInput.Of(p) < 3 && u85::kMicroBlock.Of(p) < 6;
    case Code::kActivation:
      return IsAmong(isa::kActivationFunction.Of(p), {0, 1, 4, 5, 7, 8, 9, 10, 11});
    case Code::kIfmBroadcast:
    case Code::kIfm2Broadcast:
      return p <= 8;
    case Code::kOfmScale:
    case Code::kIfmScale:
    case Code::kIfm2Scale:
      return u85::kDoubleRound.Of(p) < 31 && u85::kOfmRounding.Of(p) < 6;
    case Code::kPool:
      return p < 8;
    case Code::kElementwise:
      return p <= 11 || IsAmong(p, {16, 17, 18, 19, 33, 34, 35, 36, 42});
    case Code::kResize:
      return p < 3;
    default:
      return true;
  }
}

bool HasKnownValue(const isa::Command& command, const Accelerator& accelerator) {
  const uint32_t p = command.parameter;
  switch (command.code) {
    case Code::kStop:
      return p == isa::kStopParameter;
    case Code::kDmaWait:
      return static_cast<int>(p) < accelerator.dma_queue;
    case Code::kIfmPadRight:
    case Code::kIfmPadBottom:
      return p <= 128;
    case Code::kIfmUpscale:
      return p < 3;
    case Code::kParallelMode:
      return static_cast<int>(p) < accelerator.cores;
    case Code::kDma0SrcRegion:
    case Code::kDma0DstRegion:
      return isa::kDmaMode.Of(p) < 3;
    case Code::kIfmPrecision:
    case Code::kIfm2Precision:
    case Code::kOfmPrecision:
      if (isa::kFormat.Of(p) > 1) return false;
      break;
    default:
      // Where addresses have 32 bits, the parameter can only repeat a stride's sign.
      if (accelerator.product == Product::kU55 && MasksOf(command.code, accelerator).parameter == 0xFF) {
        return p == 0 || (p == 0xFF && command.payload > INT32_MAX);
      }
  }
  return accelerator.family() == Family::kU55 ? HasKnownU55Value(command.code, p) : HasKnownU85Value(command.code, p);
}

}  // namespace

void CheckFields(const isa::Command& command, const Accelerator& accelerator) {
  Require(!isa::NameOf(command.code, accelerator.family()).empty(), Rule::kStream, "an {} has no such command",
          accelerator.name);
  const Masks masks = MasksOf(command.code, accelerator);
  Require((command.parameter & ~masks.parameter) == 0 && (command.payload & ~masks.payload) == 0, Rule::kField,
          "it sets a bit that an {} does not use", accelerator.name);
  Require(HasKnownValue(command, accelerator), Rule::kField, "its value is reserved on an {}", accelerator.name);
}

int64_t Registers::Value(Code code, bool is_signed) const {
  const uint16_t bits = (*this)[code];
  return is_signed ? int64_t{static_cast<int16_t>(bits)} : int64_t{bits};
}

int64_t Registers::Address(Code code) const { return int64_t{Read(code).parameter} << 32 | Read(code).payload; }

int64_t Registers::Stride(Code code) const {
  const int unused_bits = accelerator_.product == Product::kU55 ? 32 : 24;
  return Address(code) << unused_bits >> unused_bits;
}

const Registers::Slot& Registers::Read(Code code) const {
  const Slot& slot = slots_[IndexOf(code)];
  if (!slot.written) throw Fault(Rule::kUnset, "it uses {}, which is not set", NameOf(code, accelerator_.family()));
  return slot;
}

}  // namespace carina::sim
