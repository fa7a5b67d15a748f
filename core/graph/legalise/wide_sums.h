#pragma once

// Sums that can exceed 32 bits, where no single operation can both accumulate and scale them. They are taken in parts
// that fit an int32, and then added and scaled by long arithmetic. That takes some dozens of elementwise operations on
// tensors of the result's size.

#include "core/graph/legalise/rules.h"

namespace carina::legalise {

// Of int16 data and constant weights.
ValueId WideProduct(Rewriter& graph, Conv op, const TensorType& type);

// Of two int16 operands.
ValueId WideProduct(Rewriter& graph, const MatMul& op, const TensorType& type);

// Of a pool that sums.
bool SumsFitInt32(const Rewriter& graph, const Pool& op);
ValueId WideSum(Rewriter& graph, const Pool& op, const TensorType& type);

// An average whose Requant does not scale. `counts` has the number of elements in each window, row by row, or one
// number for all.
ValueId WideAverage(Rewriter& graph, const Pool& op, const TensorType& type, const std::vector<int64_t>& counts);

}  // namespace carina::legalise
