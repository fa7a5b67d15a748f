#include <algorithm>

#include "core/base/error.h"
#include "core/hardware/assemble/registers.h"
#include "core/hardware/command/tiling.h"

namespace carina {
namespace {

namespace u85 = isa::u85;
using isa::Code;
using npu::Function;

// The resize unit's results are this many bits too large.
constexpr int kResizeFractionBits = 16;

void WriteU85Input(WordWriter& writer, const Kernel& kernel, size_t stage_index, size_t position) {
  const npu::Stage& stage = kernel.layer->stages[stage_index];
  const npu::Input& input = stage.inputs[position];
  const isa::MapRegisters& registers = position == 0 ? isa::kIfmRegisters : isa::kIfm2Registers;
  u85::Storage storage = u85::Storage::kMemory;
  bool bricks = false;
  uint32_t broadcast = 0;
  if (input.source == npu::Input::Source::kScalar) {
    storage = u85::Storage::kNone;
    broadcast = Pack(u85::kScalar, 1);
    writer.SetLong(Code::kOpScalar, input.scalar);
  } else if (input.source == npu::Input::Source::kPreviousStage) {
    storage = u85::Storage::kChained;
    bricks = true;
    writer.Set(registers.region, static_cast<int64_t>(stage_index) - 1);
  }
  kernel.ForEachInput([&](const npu::Stage&, const npu::Input& other, const FeatureMap& map) {
    if (&other != &input) return;
    bricks = map.bricks;
    broadcast = BroadcastOf(map.shape, kernel.shape());
    writer.SetMap(registers, map);
    // The members of a chain run together, so the later ones leave the depth as the first has set it.
    if (position == 0 && stage_index == 0) writer.Set(Code::kIfmDepthM1, map.shape.depth - 1);
  });
  writer.Set(registers.zero_point, input.zero_point);
  writer.Set(registers.precision, PrecisionOf(input.map.type, bricks, isa::kIfmWidth) | Pack(u85::kStorage, storage));
  if (!npu::IsElementwise(stage.function)) return;
  writer.Set(position == 0 ? Code::kIfmBroadcast : Code::kIfm2Broadcast, broadcast);
  writer.SetLong(position == 0 ? Code::kIfmScale : Code::kIfm2Scale, input.scale.multiplier,
                 Pack(isa::kScaleShift, input.scale.shift) | Pack(u85::kDoubleRound, input.headroom_bits));
}

u85::Transpose TransposeOf(const npu::AxisOrder& order) {
  using enum u85::Transpose;
  constexpr u85::Transpose kByFirstTwo[3][3] = {{kHwc, kHwc, kHcw}, {kWhc, kHwc, kWch}, {kChw, kCwh, kHwc}};
  return kByFirstTwo[order[0]][order[1]];
}

u85::Function TableFunctionOf(const Table& table, DataType result) {
  using enum u85::Function;
  const bool widens = result == DataType::kInt32;
  switch (table.kind) {
    case Table::Kind::kDirect:
      if (widens) return kInt8ToInt32;
      return IsSigned(result) ? kInt8ToInt8 : kUint8ToUint8;
    case Table::Kind::kInterpolated:
      return widens ? kInt16ToInt32 : kInt16ToInt16;
    case Table::Kind::kTanh:
      return kTanh;
    default:
      return kSigmoid;
  }
}

void WriteU85Output(WordWriter& writer, const Kernel& kernel, size_t stage_index) {
  const npu::Layer& layer = *kernel.layer;
  const npu::Stage& stage = layer.stages[stage_index];
  const bool is_last = stage_index + 1 == layer.stages.size(), per_channel = stage_index == 0 && !kernel.scales.empty();
  is_last ? writer.SetMap(isa::kOfmRegisters, kernel.output)
          : writer.Set(Code::kOfmRegion, static_cast<int64_t>(stage_index));
  writer.Set(Code::kOfmPrecision, PrecisionOf(stage.result, !is_last || kernel.output.bricks, isa::kOfmWidth) |
                                      Pack(isa::kGlobalScale, per_channel ? 0 : 1) |
                                      Pack(u85::kReverse, layer.reversed_axis.value_or(-1) + 1) |
                                      Pack(u85::kTranspose, TransposeOf(layer.order)) |
                                      Pack(u85::kStorage, is_last ? u85::Storage::kMemory : u85::Storage::kChained));

  constexpr u85::Rounding kRoundings[] = {u85::Rounding::kDoubleSymmetric, u85::Rounding::kNatural,
                                          u85::Rounding::kSymmetric, u85::Rounding::kTruncateToLower};
  const Scale scale = per_channel ? Scale{} : stage.requant.scale(0);
  writer.SetLong(Code::kOfmScale, scale.multiplier,
                 Pack(isa::kScaleShift, scale.shift + (npu::IsResize(stage.function) ? kResizeFractionBits : 0)) |
                     Pack(u85::kOfmRounding, kRoundings[static_cast<int>(stage.requant.rounding)]));

  uint32_t activation = Pack(u85::kNoClip, SizeOf(stage.result) >= 4 ? 1 : 0);
  if (stage.requant.table) {
    const Range& bytes = kernel.tables[stage_index];
    activation = Pack(isa::kActivationFunction, TableFunctionOf(*stage.requant.table, stage.result)) |
                 Pack(u85::kTableNumber, bytes.begin / bytes.size());
  }
  writer.Set(Code::kActivation, activation);
  WriteClamp(writer, stage);
}

void WriteResizeAxis(WordWriter& writer, const Kernel& kernel, int axis) {
  const npu::Layer& layer = *kernel.layer;
  const auto [n, d, offset] = axis == 0 ? layer.resize_y : layer.resize_x;
  const npu::Stage& stage = layer.stages.front();
  const int64_t first_input = npu::InputBox(layer, stage, stage.inputs[0], kernel.box)[axis].begin;
  const int64_t start = kernel.box[axis].begin * d + offset - first_input * n;
  CARINA_CHECK(start >= -n && start < n, "a resize starts at {}/{}", start, n);
  const int64_t across_block = ((axis == 0 ? kernel.tiling.block.height : kernel.tiling.block.width) - 1) * d;
  writer.Set(axis == 0 ? Code::kResizeYScaleNM1 : Code::kResizeXScaleNM1, Pack({0, 11}, n - 1));
  writer.Set(axis == 0 ? Code::kResizeYOffset : Code::kResizeXOffset, start & 0xFFF);
  writer.SetLong(axis == 0 ? Code::kResizeY : Code::kResizeX,
                 Pack(u85::kStepMod, d % n) | Pack(u85::kBlockMod, across_block % n),
                 Pack(u85::kStepInt, d / n) | Pack(u85::kBlockInt, across_block / n));
}

StartWord U85StartOf(Function function) {
  using enum isa::PoolMode;
  if (npu::IsElementwise(function)) return {Code::kElementwise, static_cast<int>(ElementwiseModeOf(function))};
  if (npu::IsResize(function)) {
    return {Code::kResize, static_cast<int>(function == Function::kResizeBilinear ? u85::ResizeMode::kBilinear
                                                                                  : u85::ResizeMode::kNearest)};
  }
  if (function == Function::kDepthwise) return {Code::kDepthwise};
  if (function < Function::kReduceSum) return {Code::kConv, function == Function::kMatMul ? 1 : 0};
  constexpr isa::PoolMode kModes[] = {kReduceSum, kMax, kMin, kSum, kAverage, kArgmaxX};
  return {Code::kPool, static_cast<int>(kModes[static_cast<int>(function) - static_cast<int>(Function::kReduceSum)])};
}

}  // namespace

StartWord WriteU85Stage(WordWriter& writer, const Kernel& kernel, size_t stage_index) {
  const npu::Layer& layer = *kernel.layer;
  const npu::Stage& stage = layer.stages[stage_index];
  const Tiling& tiling = kernel.tiling;
  CARINA_CHECK(Fits(kernel, writer.accelerator()) && !stage.swaps_operands, "a U85 cannot run this kernel");
  if (layer.stages.size() > 1) ForgetChainRegisters(writer);

  for (size_t position = 0; position < stage.inputs.size(); ++position)
    WriteU85Input(writer, kernel, stage_index, position);
  writer.Ensure(Code::kIfmUpscale);
  if (!npu::IsElementwise(stage.function)) WriteWindow(writer, kernel);
  if (npu::IsResize(stage.function)) {
    writer.Set(Code::kIfm2ZeroPoint, 0);
    for (const int axis : {0, 1}) WriteResizeAxis(writer, kernel, axis);
  }
  if (npu::HasWeights(stage.function) || npu::ReducesDepth(stage.function)) {
    writer.Set(Code::kWeightFormat,
               Pack(u85::kFastWeights, tiling.fast_weights ? 1 : 0) | Pack(u85::kSparseWeights, tiling.sparse ? 1 : 0));
  }
  if (stage_index == 0) WriteWeightsAndScales(writer, kernel);
  WriteU85Output(writer, kernel, stage_index);
  WriteShapeAndBlock(writer, kernel);

  const auto* micro = std::ranges::find_if(u85::kMicroBlockShapes, [&](const u85::MicroBlockShape& shape) {
    return shape.height == tiling.micro_block.height && shape.width == tiling.micro_block.width;
  });
  writer.Set(Code::kAccFormat, Pack(isa::kAccumulatorWidth, layer.wide_accumulators ? 1 : 0) |
                                   Pack(u85::kMicroBlock, micro - std::begin(u85::kMicroBlockShapes)));
  return U85StartOf(stage.function);
}

void ForgetChainRegisters(WordWriter& writer) {
  writer.Forget(Code::kOfmPrecision);
  for (const isa::MapRegisters& map : {isa::kIfmRegisters, isa::kIfm2Registers}) {
    for (const Code code :
         {map.precision, map.region, map.zero_point, map.base[0], map.base[1], map.base[2], map.base[3], map.stride_x,
          map.stride_y, map.stride_c, map.width0_m1, map.height0_m1, map.height1_m1}) {
      writer.Forget(code);
    }
  }
}

}  // namespace carina
