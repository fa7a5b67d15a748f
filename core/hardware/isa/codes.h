#pragma once

// The commands of both NPU families. A stream is a sequence of 32-bit words. A command's first word holds its code in
// the low half and a parameter in the high half; a long command has a second word, its payload.

#include <cstdint>

namespace carina::isa {

// A name ending in M1 holds its value minus one. A comment names the only family that has the command; the U65 belongs
// to the U55's. Some codes mean different things in the two.
enum class Code : uint16_t {
  // Operations.
  kStop = 0x0000,
  kIrq = 0x0001,
  kConv = 0x0002,
  kDepthwise = 0x0003,
  kPool = 0x0005,
  kElementwise = 0x0006,
  kResize = 0x0007,  // U85
  kDmaStart = 0x0010,
  kDmaWait = 0x0011,
  kKernelWait = 0x0012,
  kPmuMask = 0x0013,
  kBranch = 0x4100,  // U85

  // Registers of 16 bits.
  kIfmPadTop = 0x0100,
  kIfmPadLeft = 0x0101,
  kIfmPadRight = 0x0102,
  kIfmPadBottom = 0x0103,
  kIfmDepthM1 = 0x0104,
  kIfmPrecision = 0x0105,
  kIfmUpscale = 0x0107,
  kIfmBroadcast = 0x0108,  // U85
  kIfmZeroPoint = 0x0109,
  kIfmWidth0M1 = 0x010A,
  kIfmHeight0M1 = 0x010B,
  kIfmHeight1M1 = 0x010C,
  kIfmIbEnd = 0x010D,  // U55
  kIfmRegion = 0x010F,
  kOfmWidthM1 = 0x0111,
  kOfmHeightM1 = 0x0112,
  kOfmDepthM1 = 0x0113,
  kOfmPrecision = 0x0114,
  kOfmBlkWidthM1 = 0x0115,
  kOfmBlkHeightM1 = 0x0116,
  kOfmBlkDepthM1 = 0x0117,
  kOfmZeroPoint = 0x0118,
  kOfmWidth0M1 = 0x011A,
  kOfmHeight0M1 = 0x011B,
  kOfmHeight1M1 = 0x011C,
  kOfmRegion = 0x011F,
  kKernelWidthM1 = 0x0120,
  kKernelHeightM1 = 0x0121,
  kKernelStride = 0x0122,
  kParallelMode = 0x0123,  // U55
  kAccFormat = 0x0124,
  kActivation = 0x0125,
  kActivationMin = 0x0126,
  kActivationMax = 0x0127,
  kWeightRegion = 0x0128,
  kScaleRegion = 0x0129,
  kResizeXScaleNM1 = 0x012A,  // U85
  kResizeYScaleNM1 = 0x012B,  // U85
  kResizeXOffset = 0x012C,    // U85
  kAbStart = 0x012D,          // U55
  kResizeYOffset = 0x012D,    // U85
  kWeightFormat = 0x012E,     // U85
  kBlockdep = 0x012F,
  kDma0SrcRegion = 0x0130,
  kDma0DstRegion = 0x0131,
  kDma0Size0 = 0x0132,
  kDma0Size1 = 0x0133,
  kDma0IdxRegion = 0x0134,  // U85
  kIfm2Broadcast = 0x0180,
  kIfm2Scalar = 0x0181,  // U55
  kIfm2Precision = 0x0185,
  kIfm2ZeroPoint = 0x0189,
  kIfm2Width0M1 = 0x018A,
  kIfm2Height0M1 = 0x018B,
  kIfm2Height1M1 = 0x018C,
  kIfm2IbStart = 0x018D,  // U55
  kIfm2Region = 0x018F,

  // Long registers. An address has its bits 32 to 39 in the parameter.
  kIfmBase0 = 0x4000,
  kIfmBase1 = 0x4001,
  kIfmBase2 = 0x4002,
  kIfmBase3 = 0x4003,
  kIfmStrideX = 0x4004,
  kIfmStrideY = 0x4005,
  kIfmStrideC = 0x4006,
  kOfmBase0 = 0x4010,
  kOfmBase1 = 0x4011,
  kOfmBase2 = 0x4012,
  kOfmBase3 = 0x4013,
  kOfmStrideX = 0x4014,
  kOfmStrideY = 0x4015,
  kOfmStrideC = 0x4016,
  kWeightBase = 0x4020,
  kWeightLength = 0x4021,
  kScaleBase = 0x4022,
  kScaleLength = 0x4023,
  kOfmScale = 0x4024,
  kOpaScale = 0x4025,   // U55
  kIfmScale = 0x4025,   // U85
  kOpbScale = 0x4026,   // U55
  kIfm2Scale = 0x4026,  // U85
  kOpScalar = 0x4027,   // U85
  kDma0Src = 0x4030,
  kDma0Dst = 0x4031,
  kDma0Len = 0x4032,
  kDma0Skip0 = 0x4033,       // U55
  kDma0SrcStride0 = 0x4033,  // U85
  kDma0Skip1 = 0x4034,       // U55
  kDma0SrcStride1 = 0x4034,  // U85
  kDma0DstStride0 = 0x4035,  // U85
  kDma0DstStride1 = 0x4036,  // U85
  kDma0Idx = 0x4037,         // U85
  kDma0IdxMax = 0x4038,      // U85
  kDma0IdxSkip1 = 0x4039,    // U85
  kIfm2Base0 = 0x4080,
  kIfm2Base1 = 0x4081,
  kIfm2Base2 = 0x4082,
  kIfm2Base3 = 0x4083,
  kIfm2StrideX = 0x4084,
  kIfm2StrideY = 0x4085,
  kIfm2StrideC = 0x4086,
  kWeight1Base = 0x4090,
  kWeight1Length = 0x4091,
  kScale1Base = 0x4092,     // U55
  kWeight2Base = 0x4092,    // U85
  kScale1Length = 0x4093,   // U55
  kWeight2Length = 0x4093,  // U85
  kWeight3Base = 0x4094,    // U85
  kWeight3Length = 0x4095,  // U85
  kResizeX = 0x4096,        // U85
  kResizeY = 0x4097,        // U85
};

constexpr bool IsLong(Code code) { return (static_cast<uint16_t>(code) & 0xC000) == 0x4000; }
constexpr bool IsRegister(Code code) { return code >= Code::kIfmPadTop && code != Code::kBranch; }

// The registers that describe one feature map.
struct MapRegisters {
  Code precision, zero_point, width0_m1, height0_m1, height1_m1, region;
  Code base[4];
  Code stride_x, stride_y, stride_c;
};

// clang-format off
inline constexpr MapRegisters kIfmRegisters = {
    Code::kIfmPrecision, Code::kIfmZeroPoint, Code::kIfmWidth0M1, Code::kIfmHeight0M1, Code::kIfmHeight1M1,
    Code::kIfmRegion, {Code::kIfmBase0, Code::kIfmBase1, Code::kIfmBase2, Code::kIfmBase3},
    Code::kIfmStrideX, Code::kIfmStrideY, Code::kIfmStrideC};
inline constexpr MapRegisters kIfm2Registers = {
    Code::kIfm2Precision, Code::kIfm2ZeroPoint, Code::kIfm2Width0M1, Code::kIfm2Height0M1, Code::kIfm2Height1M1,
    Code::kIfm2Region, {Code::kIfm2Base0, Code::kIfm2Base1, Code::kIfm2Base2, Code::kIfm2Base3},
    Code::kIfm2StrideX, Code::kIfm2StrideY, Code::kIfm2StrideC};
inline constexpr MapRegisters kOfmRegisters = {
    Code::kOfmPrecision, Code::kOfmZeroPoint, Code::kOfmWidth0M1, Code::kOfmHeight0M1, Code::kOfmHeight1M1,
    Code::kOfmRegion, {Code::kOfmBase0, Code::kOfmBase1, Code::kOfmBase2, Code::kOfmBase3},
    Code::kOfmStrideX, Code::kOfmStrideY, Code::kOfmStrideC};
// clang-format on

// The registers of one stream of weights or scales.
struct StreamRegisters {
  Code base, length;
};

inline constexpr StreamRegisters kWeightRegisters[] = {{Code::kWeightBase, Code::kWeightLength},
                                                       {Code::kWeight1Base, Code::kWeight1Length},
                                                       {Code::kWeight2Base, Code::kWeight2Length},
                                                       {Code::kWeight3Base, Code::kWeight3Length}};
inline constexpr StreamRegisters kScaleRegisters[] = {{Code::kScaleBase, Code::kScaleLength},
                                                      {Code::kScale1Base, Code::kScale1Length}};

}  // namespace carina::isa
