// The registers of a U55 or U65.

#include <utility>

#include "core/base/math.h"
#include "core/check/sim/decode.h"

namespace carina::sim::decoding {
namespace {

using isa::Code;
using isa::ElementwiseMode;

Scaling::Rounding U55Rounding(uint16_t precision) {
  using enum Scaling::Rounding;
  constexpr Scaling::Rounding kModes[] = {kDoubleSymmetric, kTruncateToZero, kNatural};
  return kModes[isa::u55::kRounding.Of(precision)];
}

bool HasGlobalScale(const Registers& r) { return isa::kGlobalScale.Of(r[Code::kOfmPrecision]) != 0; }

void ReadGlobalScale(const Registers& r, Operation& op) {
  if (!HasGlobalScale(r)) {
    op.unknown = "per-channel scaling on an operation that needs a global scale";
    return;
  }
  op.output.scaling.multiplier = r.Payload(Code::kOfmScale);
  op.output.scaling.shift = r[Code::kOfmScale];
}

void ReadActivation(const Registers& r, Operation& op) {
  using Function = OutputStage::Function;
  using isa::u55::ClipType;
  OutputStage& stage = op.output;
  const uint32_t function = isa::kActivationFunction.Of(r[Code::kActivation]);
  const auto clip = static_cast<ClipType>(isa::u55::kClipType.Of(r[Code::kActivation]));
  const bool is_signed = clip == ClipType::kOfm ? op.ofm.is_signed : clip != ClipType::kUint8;
  const int64_t bytes = clip == ClipType::kOfm ? op.ofm.element_bytes : (clip == ClipType::kInt16 ? 2 : 1);
  const Range clamp{r.Value(Code::kActivationMin, is_signed), r.Value(Code::kActivationMax, is_signed) + 1};
  op.signed_bounds = {r.Value(Code::kActivationMin, true), r.Value(Code::kActivationMax, true) + 1};

  const auto first_table = static_cast<uint32_t>(isa::u55::Function::kTable);
  if (function >= first_table) {
    if (bytes == 1 && op.ofm.element_bytes == 1) {
      stage.function = is_signed ? Function::kInt8ToInt8 : Function::kUint8ToUint8;
    } else if (bytes == 1 && is_signed && op.ofm.element_bytes == 4) {
      stage.function = Function::kInt8ToInt32;
    } else if (bytes == 2 && is_signed && op.ofm.element_bytes == 2) {
      stage.function = Function::kInt16ToInt16;
    } else {
      op.unknown = "a table between these types";
    }
    const int64_t start = (function - first_table) * isa::u55::kTableSlotBytes;
    stage.table = {start, start + (op.ofm.element_bytes == 2 ? 2048 : 256 * op.ofm.element_bytes)};
  } else if (function != 0) {
    stage.function =
        function == static_cast<uint32_t>(isa::u55::Function::kTanh) ? Function::kTanh : Function::kSigmoid;
    stage.built_in = true;
    if (op.ofm.element_bytes != 2 || op.ofm.zero_point != 0) op.unknown = "TANH or SIGMOID into anything but int16";
  }

  if (op.ofm.element_bytes >= 4 && stage.table.empty()) return;
  stage.zero_point = op.ofm.zero_point;
  stage.clamp = clamp;
  const int64_t count = Pow2(static_cast<int>(8 * std::min<int64_t>(bytes, 4))), lowest = is_signed ? -count / 2 : 0;
  if (clamp.empty() || clamp.begin < lowest || clamp.end > lowest + count) op.unknown = "a clamp outside its type";
}

// ADD and SUB scale one operand fully and shift the other, or multiply both by 16-bit factors.
void ReadOperandScaling(const Registers& r, Operation& op) {
  using isa::u55::OperandScaling;
  Scaling& first = (op.swap_operands ? op.ifm2 : op.ifm).scaling;
  Scaling& second = (op.swap_operands ? op.ifm : op.ifm2).scaling;
  const uint16_t precision = r[Code::kIfmPrecision];
  const auto mode = static_cast<OperandScaling>(isa::u55::kOperandScaling.Of(precision));
  if (mode == OperandScaling::kBoth16Bit) {
    first.multiplier = r.Payload(Code::kOpaScale) & 0xFFFF;
    second.multiplier = r.Payload(Code::kOpbScale);
  } else {
    const int left_shift = op.ifm.map.element_bytes == 1 ? 20 : 15;
    first = {r.Payload(Code::kOpaScale), r[Code::kOpaScale], U55Rounding(precision), left_shift};
    second.multiplier = Pow2(left_shift - 1);
    if (mode == OperandScaling::kSecond) std::swap(first, second);
  }
  if (std::max(op.ifm.map.element_bytes, op.ofm.element_bytes) == 4 && !(first.is_unit() && second.is_unit())) {
    op.unknown = "operand scaling with 32-bit data";
  }
}

void ReadU55Elementwise(const Registers& r, Operation& op) {
  using enum ElementwiseMode;
  const auto mode = static_cast<ElementwiseMode>(op.mode);
  op.ifm.map = ReadMap(r, isa::kIfmRegisters, FeatureMap::Storage::kMemory, op.shape);
  if (!IsUnary(mode)) {
    const uint16_t broadcast = r[Code::kIfm2Broadcast];
    const bool scalar = isa::u55::kScalar.Of(broadcast) != 0;
    op.swap_operands = isa::u55::kSwapOperands.Of(broadcast) != 0;
    op.ifm2.map = ReadMap(r, isa::kIfm2Registers, scalar ? FeatureMap::Storage::kNone : FeatureMap::Storage::kMemory,
                          BroadcastShape(op.shape, broadcast));
    op.ifm2.broadcast = op.ifm2.map.shape != op.shape;
    if (scalar) {
      op.ifm2.scalar = r.Value(Code::kIfm2Scalar, op.ifm2.map.is_signed) - op.ifm2.map.zero_point;
    } else {
      op.ifm2_ib_start = r[Code::kIfm2IbStart];
    }
  }

  if (mode == kAdd || mode == kSub) ReadOperandScaling(r, op);
  if (mode == kMul || mode == kAdd || mode == kSub || mode == kLrelu || mode == kAbs) ReadGlobalScale(r, op);
  if (std::max(op.ifm.map.element_bytes, op.ofm.element_bytes) == 4) op.output.scaling.multiplier = 1;
  if (mode == kLrelu) op.ifm2.scaling = std::exchange(op.output.scaling, {});  // Only negative values are scaled.
  op.output.wraps = mode == kShl;
  if ((mode == kClz || mode == kShr || mode == kShl) && op.ifm.map.element_bytes != 4) {
    op.unknown = "a shift or CLZ of narrow data";
  }
}

void ReadU55Pool(const Registers& r, int cores, Operation& op) {
  const bool sums = op.Is(isa::PoolMode::kReduceSum) || (op.Is(isa::PoolMode::kAverage) && !op.is_padded());
  if (!sums) {
    if (HasGlobalScale(r)) ReadGlobalScale(r, op);
    if (!op.output.scaling.is_unit()) op.unknown = "a scale on a maximum or a padded average";
  } else if (op.Is(isa::PoolMode::kAverage) && op.has_unit_window() && !HasGlobalScale(r)) {
    ReadScales(r, cores, op);
  } else {
    ReadGlobalScale(r, op);
  }
}

}  // namespace

void DecodeU55(const Registers& r, Operation& op) {
  const Accelerator& accelerator = r.accelerator();
  const int cores = accelerator.product == Product::kU65 ? 1 + r[Code::kParallelMode] : 1;
  op.micro_block = accelerator.micro_blocks.front();
  op.ib_end = r[Code::kIfmIbEnd];
  op.ab_start = r[Code::kAbStart];
  constexpr int kAccumulatorBits[] = {32, 40, 16};
  op.accumulator_bits = kAccumulatorBits[r[Code::kAccFormat]];
  op.ifm_depth = r.PlusOne(Code::kIfmDepthM1);
  op.ofm = ReadMap(r, isa::kOfmRegisters, FeatureMap::Storage::kMemory, op.shape);
  op.output.scaling.rounding = U55Rounding(r[Code::kOfmPrecision]);
  ReadActivation(r, op);

  if (op.is_elementwise()) {
    ReadU55Elementwise(r, op);
  } else {
    Hwc ifm_shape = ReadWindow(r, op);
    if (!op.sums_depth()) ifm_shape.depth = op.shape.depth;
    op.ifm.map = ReadMap(r, isa::kIfmRegisters, FeatureMap::Storage::kMemory, ifm_shape);
    if (op.has_weight_streams()) {
      ReadWeights(r, cores, op);
      ReadScales(r, cores, op);
      op.weight_shape.cores = cores;
      if (HasGlobalScale(r)) op.unknown = "a global scale on a convolution";
    } else {
      ReadU55Pool(r, cores, op);
    }
  }
  for (const Input* input : {&op.ifm, &op.ifm2}) {
    if (input->map.element_bytes == 4 && input->map.zero_point != 0) op.unknown = "a zero point on 32-bit data";
  }
}

}  // namespace carina::sim::decoding
