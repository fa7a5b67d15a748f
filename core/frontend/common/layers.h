#pragma once

// Small graphs that the TFLite and the TOSA importer share.

#include "core/graph/ir/builder.h"

namespace carina {

// An operator that would take more operations than this is refused.
inline constexpr int64_t kMaxPieces = 4096;
// Throws Unsupported beyond that. `what` is a plural, as in "time steps".
void LimitPieces(int64_t count, std::string_view what);

// Products are summed from an input and weights, each less its zero point.
struct Factors {
  ValueId input, weights;
  int64_t input_zero_point = 0, weight_zero_point = 0;
};

Conv ConvOf(const Factors& factors, int64_t groups, const Window& window, const Requant& requant);

// `conv.input` is NHWC and the weights are [outputs, height, width, depth]. Input position i and tap t add to output
// i * stride + t - pad_before, and the padding may be negative.
ValueId TransposedConv(GraphBuilder& b, const Conv& conv, const TensorType& result);

// [rows, k] times the transpose of [columns, k].
ValueId Dense(GraphBuilder& b, const Factors& factors, const Requant& requant, DataType result);

// [batch, rows, k] times the transpose of [batch, columns, k]. The weights may have a batch of 1.
ValueId BatchedDense(GraphBuilder& b, const Factors& factors, const Requant& requant, DataType result);

// `condition` holds 0 or 1. All three broadcast.
ValueId Selected(GraphBuilder& b, ValueId condition, ValueId if_true, ValueId if_false);

// The value in a wider type, or its low bits in one that is not.
ValueId Converted(GraphBuilder& b, ValueId input, DataType type);

// A small file must not unfold into any amount of memory: packed and sparse constants grow by at most this factor.
inline constexpr int64_t kMaxUnpackedGrowth = 1024;
// Throws InputError if all of them together do not. Any number of tensors can share their data.
void LimitUnpacked(int64_t unpacked_bytes, ByteView file);

// int8 data from signed nibbles, the low one of a byte first.
Tensor UnpackedInt4(const Shape& shape, ByteView packed);

// The input repeated `multiples[axis]` times along each axis.
ValueId Tiled(GraphBuilder& b, ValueId input, const std::vector<int64_t>& multiples);

}  // namespace carina
