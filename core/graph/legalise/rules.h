#pragma once

// The rules of LegaliseRules, by file, and what they share. One rule takes one step, and relies on the others to
// legalise what it builds.

#include "core/graph/passes/rewriter.h"

namespace carina::legalise {

using Result = std::optional<ValueId>;
using Kind = Elementwise::Kind;
inline constexpr DataType kInt32 = DataType::kInt32;

// The window along axis 1 or 2 of a Conv or a Pool.
template <typename WindowOp>
auto& AxisOf(WindowOp& op, int axis) {
  return axis == 1 ? op.window.y : op.window.x;
}

// output_stage.cc
Result RefuseWideOperands(Rewriter& graph, const Operation& operation);
Result SplitOutputStage(Rewriter& graph, const Operation& operation);
Result LegaliseRescale(Rewriter& graph, const Rescale& op, const TensorType& type);

// saturation.cc
Result KeepScaledValuesInRange(Rewriter& graph, const Operation& operation);

// windows.cc
Result CropConvWindow(Rewriter& graph, const Conv& op, const TensorType& type);
Result CropPoolWindow(Rewriter& graph, const Pool& op, const TensorType& type);
Result LegaliseConvWindow(Rewriter& graph, const Conv& op, const TensorType& type);
Result LegalisePoolWindow(Rewriter& graph, const Pool& op, const TensorType& type);

// dilations.cc: one step towards dilations that the registers hold. Nothing if they do.
Result ReduceDilation(Rewriter& graph, const Conv& op, const TensorType& type);

// stages.cc: forms that are faster, although the target has the operation as it is.
Result SeparatePool(Rewriter& graph, const Pool& op, const TensorType& type);
Result StrideByRows(Rewriter& graph, const Conv& op, const TensorType& type);
Result ReduceInStages(Rewriter& graph, const Reduce& op, const TensorType& type);

// convolutions.cc
Result LegaliseConv(Rewriter& graph, const Conv& op, const TensorType& type);
Result LegaliseMatMul(Rewriter& graph, const MatMul& op, const TensorType& type);
Result LegaliseGather(Rewriter& graph, const Gather& op, const TensorType& type);
Result LegaliseScatter(Rewriter& graph, const Scatter& op, const TensorType& type);

// weight_streams.cc
Result WriteWeightsIfItPays(Rewriter& graph, const MatMul& op, const TensorType& type);

// reductions.cc
Result LegalisePool(Rewriter& graph, const Pool& op, const TensorType& type);
Result LegaliseReduce(Rewriter& graph, const Reduce& op, const TensorType& type);

// arithmetic.cc
Result LegaliseElementwise(Rewriter& graph, const Elementwise& op, const TensorType& type);

// logic.cc: shifts, comparisons, bitwise operations and division.
Result LegaliseLogic(Rewriter& graph, const Elementwise& op, const TensorType& type);

// resizes.cc
Result LegaliseResize(Rewriter& graph, const Resize& op, const TensorType& type);
// Whether a target without a resize unit does this bilinear resize with depthwise layers, and not in int32.
bool ResizesByConvolutions(const Resize& op, const TensorType& input, const TensorType& type);

// idioms.cc

// Whether the target cannot take a zero point off an operand as it reads it.
bool LacksZeroPoint(const Rewriter& graph, ValueId operand, int64_t zero_point);

// Whether the Requant only stores the value, saturating if the type is narrow.
bool IsPlain(const Requant& requant, DataType result);

// The operation with its raw value as `between`, then its Requant as a step of its own.
ValueId WithRequantApart(Rewriter& graph, Op op, const TensorType& type, DataType between);

// `value` through a Requant, unless that does nothing.
ValueId Finished(Rewriter& graph, ValueId value, const Requant& requant, DataType result);

// The same scale and rounding with a multiplier below 2^bits, if there is one.
std::optional<Requant> WithShortMultipliers(Requant requant, int bits);

// Of an int32: -1 if it is negative, else 0.
ValueId Negativity(Rewriter& graph, ValueId value);

// The positions of an [N, H, W, C] map that the windows read, [N, out height, out width, taps, C]. There is no padding.
ValueId Patches(Rewriter& graph, ValueId input, const Window& window, const Shape& output);

// Makes the padding of a window real. It is 0 afterwards.
ValueId PaddedFor(Rewriter& graph, ValueId input, Window& window, const Shape& output, int64_t value);

ValueId Filled(Rewriter& graph, const TensorType& type, int64_t value);

// Whether each sum with its bias fits an int32 whatever the data, so that it can be stored before it is scaled. Sums of
// 8-bit data are int32 in the source too, and so count as fitting.
bool SumsFitInt32(const Rewriter& graph, const Conv& op);
bool SumsFitInt32(const Rewriter& graph, const MatMul& op);

}  // namespace carina::legalise
