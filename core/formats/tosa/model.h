#pragma once

// A TOSA 1.0 graph of the integer profile as plain values. Names have been resolved to indices.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/bytes.h"

namespace carina::tosa {

// kShape is a list of int64 values that is known at compile time.
enum class Type : uint8_t { kBool, kInt4, kInt8, kInt16, kInt32, kInt48, kShape };

std::string_view NameOf(Type type);

struct Tensor {
  std::string name;
  Type type = Type::kInt8;
  std::vector<int64_t> shape;
  bool is_constant = false;
  ByteView data;  // Borrowed, packed, and long enough for the shape.
};

// The attributes of all operators together. Those that an operator lacks are 0 or empty.
struct Attributes {
  int64_t axis = 0;
  std::vector<int64_t> kernel, stride, dilation, pad, perms;
  ByteView min_val, max_val;
  bool round = false, bilinear = false;
  bool double_round = false, per_channel = false, input_unsigned = false, output_unsigned = false;
  std::vector<int> blocks;  // Then and else, or condition and body.
};

struct Operator {
  std::string type;  // As in "CONV2D".
  std::vector<int> inputs, outputs;
  Attributes attributes;
};

struct Block {
  std::vector<Tensor> tensors;
  std::vector<int> inputs, outputs;
  std::vector<Operator> operators;  // In an order in which they can run, and without those that only define constants.
};

struct Model {
  std::vector<Block> blocks;  // The first is the entry.
};

// Whether the file has TOSA's identifier.
bool IsTosa(ByteView file);

// Verifies a file, or throws an InputError that names the fault. Each tensor that is read is defined once. The model
// borrows the bytes of `file`, which must be aligned to 8.
Model Read(ByteView file, int64_t max_operators = INT32_MAX);

}  // namespace carina::tosa
