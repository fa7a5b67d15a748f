#pragma once

// The bit fields of commands' parameters and their values. Names in u55 (which covers the U65) and u85 belong to one
// family; the others to both.

#include <cstdint>

namespace carina::isa {

struct Field {
  int shift, bits;

  constexpr uint32_t max() const { return (uint32_t{1} << bits) - 1; }
  constexpr uint32_t mask() const { return max() << shift; }
  constexpr uint32_t Of(uint32_t word) const { return (word >> shift) & max(); }
};

inline constexpr uint16_t kStopParameter = 0xFFFF;
// A tile may be larger than its map, but in Arm's streams then no higher or wider than this.
inline constexpr int64_t kLargestIdleTile = 32768;
inline constexpr int64_t kMaxStreamWords = (int64_t{1} << 22) - 1;
inline constexpr int64_t kTableMemoryBytes = 2048;
inline constexpr int64_t kBrickDepth = 16;

// Regions.
inline constexpr int kConstantRegion = 0, kScratchRegion = 1, kFastRegion = 2, kInputRegion = 3, kOutputRegion = 4;
inline constexpr int kRegionCount = 8;

// x_PRECISION. A width is the log2 of an element's bytes.
inline constexpr Field kSigned{0, 1}, kIfmWidth{2, 2}, kOfmWidth{1, 2}, kFormat{6, 2}, kGlobalScale{8, 1};
enum class Format : uint8_t { kNhwc, kNhcwb16 };

// KERNEL_STRIDE. A stride is 1 + low + 2 * high, and a dilation 1 + its bit.
inline constexpr Field kStrideXLow{0, 1}, kStrideYLow{1, 1}, kPartKernelFirst{2, 1}, kDilationX{3, 1}, kDilationY{4, 1};
inline constexpr Field kSmallSubKernels{5, 1}, kStrideXHigh{6, 1}, kStrideYHigh{9, 1};

// x_BROADCAST.
inline constexpr Field kBroadcastHeight{0, 1}, kBroadcastWidth{1, 1}, kBroadcastDepth{2, 1};

// The parameter of x_SCALE, whose payload is the multiplier.
inline constexpr Field kScaleShift{0, 6};

// ACC_FORMAT: 0 for 32 bits; 1 for 40, on a U85 48.
inline constexpr Field kAccumulatorWidth{0, 2};

// ACTIVATION.
inline constexpr Field kActivationFunction{0, 5};

// DMA0_SRC_REGION and DMA0_DST_REGION. The mode is the number of dimensions less one.
inline constexpr Field kDmaRegion{0, 3}, kDmaInternal{8, 1}, kDmaMode{9, 2};
inline constexpr uint16_t kDmaTableDestination = 0x103;

// IFM_UPSCALE.
enum class Upscale : uint8_t { kNone, kNearest, kZeros };

// The parameter of POOL. From kSum on, U85 only.
enum class PoolMode : uint8_t { kMax, kAverage, kReduceSum, kSum, kNone, kMin, kArgmaxX, kArgmaxY };

// The parameter of ELEMENTWISE. From kLsr on, U85 only.
enum class ElementwiseMode : uint8_t {
  kMul,
  kAdd,
  kSub,
  kMin,
  kMax,
  kLrelu,
  kAbs,
  kClz,
  kShr,
  kShl,
  kLsr,
  kDiv,
  kCmpEq = 16,
  kCmpNe,
  kCmpGe,
  kCmpGt,
  kAnd = 33,
  kOr,
  kXor,
  kNot,
  kAndNot = 42,
};

namespace u55 {

// IFM_PRECISION; kRounding also OFM_PRECISION.
inline constexpr Field kOperandScaling{8, 2}, kRounding{14, 2};
enum class Rounding : uint8_t { kDouble, kTruncate, kNatural };
enum class OperandScaling : uint8_t {
  kBoth16Bit,  // Each operand is multiplied by the low 16 bits of its register.
  kFirst,      // The first is scaled by OPA_SCALE, and the second shifted left.
  kSecond,     // The reverse, also by OPA_SCALE.
};

// IFM2_BROADCAST.
inline constexpr Field kSwapOperands{6, 1}, kScalar{7, 1};

// ACTIVATION. The function kTable + t looks up slot t.
inline constexpr Field kClipType{12, 3};
enum class Function : uint8_t { kNone = 0, kTanh = 3, kSigmoid = 4, kTable = 16 };
enum class ClipType : uint8_t { kOfm = 0, kUint8 = 2, kInt8 = 3, kInt16 = 5 };
inline constexpr int64_t kTableSlotBytes = 256;

}  // namespace u55

namespace u85 {

// OFM_PRECISION; kStorage also IFM_PRECISION and IFM2_PRECISION.
inline constexpr Field kReverse{9, 2}, kTranspose{11, 3}, kStorage{14, 2};
enum class Reverse : uint8_t { kNone, kHeight, kWidth, kDepth };
// Named for the order in which the result's axes are stored.
enum class Transpose : uint8_t { kHwc = 0, kWhc = 1, kHcw = 2, kWch = 3, kChw = 6, kCwh = 7 };
enum class Storage : uint8_t { kMemory, kMemory3x1, kChained, kNone };

// x_BROADCAST: the operand is OP_SCALAR.
inline constexpr Field kScalar{3, 1};

// The parameter of x_SCALE.
inline constexpr Field kDoubleRound{6, 5}, kOfmRounding{13, 3}, kIfmRounding{13, 1};
enum class Rounding : uint8_t {
  kDoubleSymmetric,
  kNatural,
  kDoubleAsymmetric,
  kSymmetric,
  kTruncateToZero,
  kTruncateToLower,
};

// ACC_FORMAT.
inline constexpr Field kAccumulatorInput{4, 2}, kNoOutput{6, 1}, kMicroBlock{8, 3};
enum class AccumulatorInput : uint8_t { kReset, kKeep, kIfm2 };
struct MicroBlockShape {
  int height, width;
};
// By the value of kMicroBlock. The depth is MACs / 8 / area.
inline constexpr MicroBlockShape kMicroBlockShapes[] = {{1, 1}, {1, 2}, {1, 4}, {2, 2}, {2, 4}, {4, 4}};

// ACTIVATION.
inline constexpr Field kTableNumber{5, 3}, kNoClip{12, 1};
enum class Function : uint8_t {
  kNone = 0,
  kUint8ToUint8 = 1,
  kInt8ToInt8 = 4,
  kInt8ToInt16 = 5,
  kInt8ToInt32 = 7,
  kInt16ToInt16 = 8,
  kInt16ToInt32 = 9,
  kTanh = 10,
  kSigmoid = 11,
};

// WEIGHT_FORMAT.
inline constexpr Field kFastWeights{0, 1}, kSparseWeights{4, 1};

// The parameters of CONV, RESIZE and BRANCH.
inline constexpr Field kWeightsFromIfm2{0, 1}, kBranchIfSet{0, 1};
enum class ResizeMode : uint8_t { kBilinear, kReplicate, kNearest };

// RESIZE_X and RESIZE_Y: the whole parts in the parameter, the remainders in the payload.
inline constexpr Field kStepInt{0, 4}, kBlockInt{4, 11}, kStepMod{0, 11}, kBlockMod{16, 11};

// DMA0_SRC_REGION and DMA0_DST_REGION.
inline constexpr Field kDmaIndexed{11, 1};

}  // namespace u85
}  // namespace carina::isa
