#pragma once

#include <cstdint>

#include "core/base/bytes.h"
#include "core/formats/tflite/model.h"

namespace carina::tflite {

// The limits of a model. A tensor's size is bounded by the 32-bit offsets of a TFLite Micro arena.
inline constexpr int kMaxRank = 16;
inline constexpr int64_t kMaxTensorBytes = INT32_MAX;
inline constexpr int64_t kMaxFileBytes = INT32_MAX - 1;
inline constexpr int kMaxCallDepth = 64;

// Whether the file has TFLite's identifier.
bool IsTflite(ByteView file);

// Verifies and validates a file, or throws an InputError that names the fault. The model borrows the bytes of `file`,
// which must be aligned to 8.
Model Read(ByteView file, int64_t max_operators = INT32_MAX);

// Throws InputError unless every index is in range, every tensor is within the limits and has sound data and
// quantisation, operators read only what has been written, and no subgraph calls itself. Whether operands suit their
// operator is the importers' business.
void Validate(const Model& model);

// The part of that which concerns one tensor alone.
void Validate(const Tensor& tensor);

// The file of a model, with each buffer aligned to 16 bytes. Tensors that borrow the same bytes share a buffer.
Bytes Write(const Model& model);

}  // namespace carina::tflite
