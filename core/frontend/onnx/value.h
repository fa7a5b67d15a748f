#pragma once

// What the translation knows of one ONNX tensor. Much is put off until an operator needs it, and often it never does:
// reshapes and transposes only change the layout, and functions of 8-bit data only the table.

#include <optional>
#include <vector>

#include "core/base/declared_tensor.h"
#include "core/formats/onnx/array.h"

namespace carina::onnx {

// Some elements that lie evenly spaced in a tensor.
struct Run {
  int64_t size = 1, stride = 1;
  bool operator==(const Run&) const = default;
};

// Nested runs, the outermost first, that visit a tensor's elements in ONNX's order. None has one element, and no two
// neighbours could be one. It is empty if the elements are stored in that order.
using Layout = std::vector<Run>;

// A permutation of a value's axes: axis k of the stored tensor is axis order[k] of the value.
using Order = std::vector<int>;

struct Value {
  Type type = Type::kFloat32;  // As ONNX sees it, and so is the shape.
  Shape shape;

  // A constant has its numbers here. With a quantisation they are the integers behind a DequantizeLinear.
  std::optional<Array> constant;
  Quantization quantization;

  // Any other value is held by a tensor of the translated model. Floats may be held on a grid. Unsigned integers are
  // held as signed ones of the same width, less half their range, and int64 is held as int32.
  int tensor = -1;
  Layout layout;
  // If present, the tensor is int8, and each of its 256 values from the lowest up stands for an entry here.
  std::optional<Array> table;

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t elements() const { return ElementCount(shape); }
};

inline Value ConstantValue(const Array& array) { return {array.type(), array.shape(), array}; }

inline Value Scalar(double number, Type type = Type::kFloat32) {
  return ConstantValue(Array::Of(type, {}, [&](int64_t) { return number; }));
}

}  // namespace carina::onnx
