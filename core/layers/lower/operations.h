#pragma once

// The layers of each primitive. Legalisation has left only the forms that the target has.

#include "core/layers/lower/values.h"

namespace carina {

struct Lowering {
  const Graph& graph;
  Emitter& emitter;
  Values& values;
  ValueId result;

  const TensorType& type(ValueId value) const { return graph[value].type; }
};

// In computing.cc.
void LowerOp(const Lowering& at, const Conv& op);
void LowerOp(const Lowering& at, const MatMul& op);
void LowerOp(const Lowering& at, const Pool& op);
void LowerOp(const Lowering& at, const Reduce& op);
void LowerOp(const Lowering& at, const Resize& op);
void LowerOp(const Lowering& at, const Elementwise& op);
void LowerOp(const Lowering& at, const Rescale& op);

// In weight_streams.cc.
void LowerWithWrittenWeights(const Lowering& at, const MatMul& op);

// In moving.cc.
void LowerOp(const Lowering& at, const Gather& op);
void LowerOp(const Lowering& at, const Scatter& op);
void LowerOp(const Lowering& at, const Reshape& op);
void LowerOp(const Lowering& at, const Slice& op);
void LowerOp(const Lowering& at, const Transpose& op);
void LowerOp(const Lowering& at, const Join& op);
void LowerOp(const Lowering& at, const Pad& op);

}  // namespace carina
