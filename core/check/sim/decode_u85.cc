// The registers of a U85.

#include "core/check/sim/decode.h"
#include "core/check/sim/fault.h"

namespace carina::sim::decoding {
namespace {

namespace u85 = isa::u85;
using isa::Code;
using isa::ElementwiseMode;
using isa::PoolMode;

FeatureMap ReadStoredMap(const Registers& r, const isa::MapRegisters& codes, const Hwc& shape) {
  return ReadMap(r, codes, static_cast<FeatureMap::Storage>(u85::kStorage.Of(r[codes.precision])), shape);
}

Scaling ReadScaling(const Registers& r, Code code) {
  const uint16_t bits = r[code];
  return {r.Payload(code), static_cast<int>(isa::kScaleShift.Of(bits)),
          static_cast<u85::Rounding>(u85::kOfmRounding.Of(bits)), static_cast<int>(u85::kDoubleRound.Of(bits))};
}

int64_t TableBytes(u85::Function function) {
  using enum u85::Function;
  if (function == kNone) return 0;
  if (function == kUint8ToUint8 || function == kInt8ToInt8) return 256;
  return function == kInt8ToInt16 ? 512 : (function == kInt8ToInt32 ? 1024 : 2048);
}

void ReadU85Output(const Registers& r, Operation& op) {
  const uint16_t precision = r[Code::kOfmPrecision], activation = r[Code::kActivation];
  op.transpose = static_cast<u85::Transpose>(u85::kTranspose.Of(precision));
  op.reverse = static_cast<u85::Reverse>(u85::kReverse.Of(precision));
  op.ofm = ReadStoredMap(r, isa::kOfmRegisters, op.Stored(op.shape));
  if (op.has_output == (op.ofm.storage == FeatureMap::Storage::kNone)) {
    op.unknown = "an OFM whose storage disagrees with ACC_FORMAT";
  }
  if (!op.has_output) return;

  OutputStage& stage = op.output;
  stage.wraps = true;
  stage.scaling = ReadScaling(r, Code::kOfmScale);
  if (isa::kGlobalScale.Of(precision) == 0) ReadScales(r, 1, op);
  stage.zero_point = op.ofm.zero_point;
  stage.function = static_cast<u85::Function>(isa::kActivationFunction.Of(activation));
  const int64_t table_bytes = TableBytes(stage.function), table = u85::kTableNumber.Of(activation);
  stage.table = {table * table_bytes, (table + 1) * table_bytes};

  const Range clamp{r.Value(Code::kActivationMin, op.ofm.is_signed),
                    r.Value(Code::kActivationMax, op.ofm.is_signed) + 1};
  if (u85::kNoClip.Of(activation) == 0) stage.clamp = clamp;
  if (stage.clamp && clamp.empty()) op.unknown = "a clamp whose minimum exceeds its maximum";
  if (stage.function == u85::Function::kTanh || stage.function == u85::Function::kSigmoid) {
    if (stage.clamp && clamp != Range{-32768, 32768}) op.unknown = "a clamp before TANH or SIGMOID";
    stage.clamp.reset();
  }
}

Input ReadOperand(const Registers& r, const isa::MapRegisters& codes, Code broadcast, Code scale, const Hwc& shape) {
  Input input{ReadStoredMap(r, codes, BroadcastShape(shape, r[broadcast]))};
  input.broadcast = input.map.shape != shape;
  input.scaling = ReadScaling(r, scale);
  if (u85::kScalar.Of(r[broadcast]) != 0) {
    input.scalar = static_cast<int32_t>(r.Payload(Code::kOpScalar)) - input.map.zero_point;
  }
  Require(input.scalar.has_value() == (input.map.storage == FeatureMap::Storage::kNone), Rule::kField,
          "an operand is both a scalar and a map, or neither");
  return input;
}

void ReadU85Elementwise(const Registers& r, Operation& op) {
  using enum ElementwiseMode;
  const auto mode = static_cast<ElementwiseMode>(op.mode);
  op.ifm = ReadOperand(r, isa::kIfmRegisters, Code::kIfmBroadcast, Code::kIfmScale, op.shape);
  if (!IsUnary(mode)) op.ifm2 = ReadOperand(r, isa::kIfm2Registers, Code::kIfm2Broadcast, Code::kIfm2Scale, op.shape);
  if (mode == kLrelu) op.ifm2.scaling = ReadScaling(r, Code::kIfm2Scale);

  const bool wide = op.ifm.map.element_bytes == 4;
  if (mode == kMul && wide) op.output.scaling.multiplier = 1;
  const bool scales_inputs = !op.ifm.scaling.is_unit() || !op.ifm2.scaling.is_unit();
  if (scales_inputs && (wide || mode == kMul || mode == kDiv)) op.unknown = "input scales on 32-bit data, MUL or DIV";
  const bool may_scale = mode <= kMax || mode == kAbs || mode == kAnd;
  if (!may_scale && !op.output.scaling.is_unit()) op.unknown = "an output scale in this mode";
  if (mode == kLsr && op.ofm.element_bytes != op.ifm.map.element_bytes) op.unknown = "an LSR that changes the width";
  if (op.ifm.scalar && op.ifm2.scalar) op.unknown = "two scalar operands";
}

ResizeAxis ReadResizeAxis(const Registers& r, Code numerator, Code offset, Code steps) {
  ResizeAxis axis{r.PlusOne(numerator)};
  axis.offset = static_cast<int16_t>(r[offset] << 4) / 16;
  axis.step_remainder = u85::kStepMod.Of(r.Payload(steps));
  axis.denominator = u85::kStepInt.Of(r[steps]) * axis.numerator + axis.step_remainder;
  axis.block_quotient = u85::kBlockInt.Of(r[steps]);
  axis.block_remainder = u85::kBlockMod.Of(r.Payload(steps));
  return axis;
}

void ReadResize(const Registers& r, Operation& op) {
  const Hwc shape{r.PlusOne(Code::kKernelHeightM1), r.PlusOne(Code::kKernelWidthM1), op.shape.depth};
  op.ifm.map = ReadStoredMap(r, isa::kIfmRegisters, shape);
  op.resize_y = ReadResizeAxis(r, Code::kResizeYScaleNM1, Code::kResizeYOffset, Code::kResizeY);
  op.resize_x = ReadResizeAxis(r, Code::kResizeXScaleNM1, Code::kResizeXOffset, Code::kResizeX);
  if (static_cast<u85::ResizeMode>(op.mode) == u85::ResizeMode::kReplicate) op.unknown = "REPLICATE";
  if (op.ifm.map.zero_point != 0 || r[Code::kIfm2ZeroPoint] != 0) op.unknown = "a resize with a zero point";
  if (op.output.scaling.multiplier != 1) op.unknown = "a resize with a multiplier";
  const auto steps_agree = [](const ResizeAxis& axis, int64_t block) {
    return axis.step_remainder < axis.numerator && axis.block_remainder < axis.numerator &&
           axis.block_quotient * axis.numerator + axis.block_remainder == (block - 1) * axis.denominator;
  };
  if (!steps_agree(op.resize_y, op.block.height) || !steps_agree(op.resize_x, op.block.width)) {
    op.unknown = "a resize whose steps disagree with its block";
  }
}

void ReadU85Window(const Registers& r, Operation& op) {
  if (op.sums_depth()) op.ifm_depth = r.PlusOne(Code::kIfmDepthM1);
  const Hwc ifm_shape = ReadWindow(r, op);
  if (!op.Is(PoolMode::kNone)) {
    op.ifm.map = ReadStoredMap(r, isa::kIfmRegisters, ifm_shape);
    Require(op.ifm.map.storage != FeatureMap::Storage::kNone, Rule::kField, "its IFM has no storage");
  }
  if (op.accumulator_input == u85::AccumulatorInput::kIfm2) {
    op.ifm2.map = ReadStoredMap(r, isa::kIfm2Registers, op.shape);
    if (op.ifm2.map.element_bytes != (op.accumulator_bits == 32 ? 4 : 8))
      op.unknown = "accumulators from another width";
  }

  if (op.has_ifm2_weights()) {
    if (op.ifm2.map.storage != FeatureMap::Storage::kNone) op.unknown = "weights and accumulators both from IFM2";
    op.ifm2.map = ReadStoredMap(r, isa::kIfm2Registers, {1, op.shape.depth, op.ifm_depth});
    if (op.shape.height != 1 || op.is_padded() || op.output.per_channel || r[Code::kWeightFormat] != 0 ||
        op.ifm2.map.element_bytes != op.ifm.map.element_bytes) {
      op.unknown = "weights from IFM2 with several rows, padding, scale records, a weight format or another width";
    }
  } else if (op.has_weight_streams()) {
    ReadWeights(r, r.accelerator().weight_decoders, op);
    op.weight_shape.fast = u85::kFastWeights.Of(r[Code::kWeightFormat]) != 0;
    op.weight_shape.sparse = u85::kSparseWeights.Of(r[Code::kWeightFormat]) != 0;
    if (op.has_output && !op.output.per_channel) op.unknown = "a global scale on a convolution";
  } else if (op.Is(PoolMode::kMax) || op.Is(PoolMode::kMin) || op.Is(PoolMode::kAverage)) {
    if (!op.output.scaling.is_unit()) op.unknown = "a scale on a maximum, a minimum or an average";
  } else if (op.Is(PoolMode::kArgmaxX) || op.Is(PoolMode::kArgmaxY)) {
    const Scaling& scaling = op.output.scaling;
    if (scaling.multiplier != 1 || scaling.shift != 16 || scaling.rounding != u85::Rounding::kTruncateToLower) {
      op.unknown = "an ARGMAX that keeps more than the index";
    }
  }
}

bool HasAllowedZeroPoint(const FeatureMap& map, bool is_output) {
  const int64_t zero_point = map.zero_point;
  if (is_output || map.element_bytes == 1) {
    return map.is_signed ? zero_point >= -128 && zero_point < 128
                         : zero_point < 256 || (is_output && zero_point == 32768);
  }
  return zero_point == 0 || (map.element_bytes == 2 && zero_point == 32768);
}

}  // namespace

void DecodeU85(const Registers& r, Operation& op) {
  const uint16_t format = r[Code::kAccFormat];
  const auto [height, width] = u85::kMicroBlockShapes[u85::kMicroBlock.Of(format)];
  op.micro_block = {height, width, r.accelerator().macs / 8 / (height * width)};
  op.ifm_depth = op.shape.depth;
  if (op.has_window()) {
    op.accumulator_bits = isa::kAccumulatorWidth.Of(format) == 0 ? 32 : 48;
    op.accumulator_input = static_cast<u85::AccumulatorInput>(u85::kAccumulatorInput.Of(format));
    op.has_output = u85::kNoOutput.Of(format) == 0;
  }
  ReadU85Output(r, op);
  (op.is_elementwise() ? ReadU85Elementwise : (op.is_resize() ? ReadResize : ReadU85Window))(r, op);

  if (op.output.per_channel && !op.has_weight_streams() && !op.Is(PoolMode::kSum) && !op.Is(PoolMode::kNone)) {
    op.unknown = "per-channel scaling on an operation that needs a global scale";
  }
  if (op.accumulator_bits == 48 && !op.output.per_channel && op.output.scaling.multiplier >= 1 << 15) {
    op.unknown = "a multiplier of more than 15 bits on 48-bit accumulators";
  }
  if (!HasAllowedZeroPoint(op.ifm.map, false) || !HasAllowedZeroPoint(op.ifm2.map, false) ||
      !HasAllowedZeroPoint(op.ofm, true)) {
    op.unknown = "a zero point that the type does not allow";
  }
}

}  // namespace carina::sim::decoding
