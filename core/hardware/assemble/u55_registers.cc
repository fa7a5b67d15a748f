#include "core/base/error.h"
#include "core/base/math.h"
#include "core/hardware/assemble/registers.h"
#include "core/hardware/command/tiling.h"

namespace carina {
namespace {

namespace u55 = isa::u55;
using isa::Code;
using npu::Function;

// Sets the operand scales of an ADD or a SUB, and returns their bits of IFM_PRECISION.
uint32_t WriteOperandScales(WordWriter& writer, const npu::Stage& stage) {
  const npu::Input &a = stage.inputs[stage.swaps_operands ? 1 : 0], &b = stage.inputs[stage.swaps_operands ? 0 : 1];
  if (a.headroom_bits == 0) {
    CARINA_CHECK(a.scale.shift == 0 && b.scale.shift == 0, "operand factors must be whole");
    writer.SetLong(Code::kOpaScale, Pack({0, 16}, a.scale.multiplier));
    writer.SetLong(Code::kOpbScale, Pack({0, 16}, b.scale.multiplier));
    return Pack(u55::kOperandScaling, u55::OperandScaling::kBoth16Bit);
  }
  // The hardware scales one operand, and shifts the other by one bit less than the headroom.
  const bool shifts_b = b.scale.multiplier == Pow2(b.headroom_bits - 1 + b.scale.shift);
  const Scale& scale = shifts_b ? a.scale : b.scale;
  writer.SetLong(Code::kOpaScale, scale.multiplier, Pack(isa::kScaleShift, scale.shift));
  writer.Ensure(Code::kOpbScale);
  return Pack(u55::kOperandScaling, shifts_b ? u55::OperandScaling::kFirst : u55::OperandScaling::kSecond);
}

void WriteU55SecondInput(WordWriter& writer, const Kernel& kernel) {
  const npu::Stage& stage = kernel.layer->stages.front();
  const npu::Input& input = stage.inputs[1];
  const bool is_scalar = input.source == npu::Input::Source::kScalar;
  is_scalar ? writer.Set(Code::kIfm2Scalar, input.scalar) : writer.SetMap(isa::kIfm2Registers, kernel.inputs[1]);
  writer.Set(Code::kIfm2ZeroPoint, input.zero_point);
  writer.Set(Code::kIfm2Precision, PrecisionOf(input.map.type, !is_scalar && kernel.inputs[1].bricks, isa::kIfmWidth));
  writer.Set(Code::kIfm2Broadcast,
             (is_scalar ? Pack(u55::kScalar, 1) : BroadcastOf(kernel.inputs[1].shape, kernel.shape())) |
                 Pack(u55::kSwapOperands, stage.swaps_operands ? 1 : 0));
}

uint32_t U55ActivationOf(const Kernel& kernel) {
  const npu::Stage& stage = kernel.layer->stages.front();
  const std::optional<Table>& table = stage.requant.table;
  if (!table) return 0;
  if (table->entries.empty()) {
    return Pack(isa::kActivationFunction,
                table->kind == Table::Kind::kTanh ? u55::Function::kTanh : u55::Function::kSigmoid);
  }
  const int64_t slot = kernel.tables[0].begin / u55::kTableSlotBytes;
  return Pack(isa::kActivationFunction, static_cast<int>(u55::Function::kTable) + slot) |
         Pack(u55::kClipType, stage.result == DataType::kInt32 ? u55::ClipType::kInt8 : u55::ClipType::kOfm);
}

void WriteU55Output(WordWriter& writer, const Kernel& kernel) {
  const npu::Stage& stage = kernel.layer->stages.front();
  const Function function = stage.function;
  Scale scale = stage.requant.scale(0);
  Rounding rounding = stage.requant.rounding;
  // The hardware divides only where there is padding.
  if (function == Function::kAveragePool && !IsPadded(kernel)) {
    scale = DividingScale(kernel.layer->window.taps());
    rounding = Rounding::kNatural;
  }
  CARINA_CHECK(rounding == Rounding::kDouble || rounding == Rounding::kNatural, "a U55 lacks this rounding");
  const bool is_unscaled = function == Function::kMin || function == Function::kMax ||
                           function == Function::kShiftLeft || function == Function::kShiftRight ||
                           function == Function::kCountLeadingZeros;
  if (kernel.scales.empty()) writer.SetLong(Code::kOfmScale, scale.multiplier, Pack(isa::kScaleShift, scale.shift));
  writer.SetMap(isa::kOfmRegisters, kernel.output);
  writer.Set(Code::kOfmPrecision, PrecisionOf(stage.result, kernel.output.bricks, isa::kOfmWidth) |
                                      Pack(isa::kGlobalScale, kernel.scales.empty() && !is_unscaled ? 1 : 0) |
                                      Pack(u55::kRounding, rounding == Rounding::kDouble ? u55::Rounding::kDouble
                                                                                         : u55::Rounding::kNatural));
  writer.Set(Code::kActivation, U55ActivationOf(kernel));
  WriteClamp(writer, stage);
}

StartWord U55StartOf(Function function) {
  const auto pool = [](isa::PoolMode mode) { return StartWord{Code::kPool, static_cast<int>(mode)}; };
  switch (function) {
    case Function::kConv:
      return {Code::kConv};
    case Function::kDepthwise:
      return {Code::kDepthwise};
    case Function::kMaxPool:
      return pool(isa::PoolMode::kMax);
    case Function::kSumPool:
    case Function::kAveragePool:
      return pool(isa::PoolMode::kAverage);
    case Function::kReduceSum:
      return pool(isa::PoolMode::kReduceSum);
    default:
      CARINA_CHECK(ElementwiseModeOf(function) <= isa::ElementwiseMode::kShl, "a U55 lacks {}", npu::NameOf(function));
      return {Code::kElementwise, static_cast<int>(ElementwiseModeOf(function))};
  }
}

}  // namespace

StartWord WriteU55Kernel(WordWriter& writer, const Kernel& kernel) {
  const npu::Layer& layer = *kernel.layer;
  const npu::Stage& stage = layer.stages.front();
  const bool adds = stage.function == Function::kAdd || stage.function == Function::kSub;

  writer.SetMap(isa::kIfmRegisters, kernel.inputs[0]);
  writer.Set(Code::kIfmDepthM1, kernel.ifm_depth() - 1);
  writer.Set(Code::kIfmZeroPoint, stage.inputs[0].zero_point);
  writer.Set(Code::kIfmPrecision, PrecisionOf(layer.ifm().type, kernel.inputs[0].bricks, isa::kIfmWidth) |
                                      (adds ? WriteOperandScales(writer, stage) : 0));
  writer.Set(Code::kIfmUpscale, static_cast<int>(layer.upscales ? isa::Upscale::kNearest : isa::Upscale::kNone));
  if (stage.inputs.size() == 2) WriteU55SecondInput(writer, kernel);
  if (npu::UsesMacs(stage.function)) WriteWindow(writer, kernel);
  WriteWeightsAndScales(writer, kernel);
  WriteU55Output(writer, kernel);
  WriteShapeAndBlock(writer, kernel);

  const ShramLayout shram = ShramLayoutOf(kernel, writer.accelerator());
  CARINA_CHECK(shram.fits, "the block does not fit SHRAM");
  writer.Set(Code::kIfmIbEnd, shram.input_end);
  writer.Set(Code::kAbStart, shram.accumulator_start);
  if (stage.inputs.size() == 2) writer.Set(Code::kIfm2IbStart, shram.second_input_start);
  writer.Set(Code::kAccFormat, layer.wide_accumulators ? 1 : 0);
  return U55StartOf(stage.function);
}

}  // namespace carina
