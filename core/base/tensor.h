#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/base/bytes.h"
#include "core/base/data_type.h"

namespace carina {

// Sizes from the outermost axis in, each at least 1. A scalar has none.
using Shape = std::vector<int64_t>;

int64_t ElementCount(std::span<const int64_t> shape);

// The step of each axis in a dense row-major tensor, in elements.
std::vector<int64_t> DenseStrides(const Shape& shape);

// The shape to which two shapes broadcast, as in NumPy. They must be compatible.
Shape BroadcastShape(const Shape& a, const Shape& b);

// `shape` with leading 1s up to `rank`.
Shape WithRank(Shape shape, size_t rank);

struct TensorType {
  DataType element = DataType::kInt8;
  Shape shape;

  int64_t elements() const { return ElementCount(shape); }
  int64_t size_bytes() const { return elements() * SizeOf(element); }
  int rank() const { return static_cast<int>(shape.size()); }
  int64_t depth() const { return shape.empty() ? 1 : shape.back(); }
  bool operator==(const TensorType&) const = default;
};

// As in "int8[1,8,8,3]".
std::string ToString(const TensorType& type);

// Immutable dense data. Copies share it.
class Tensor {
 public:
  Tensor() = default;
  Tensor(TensorType type, Bytes bytes);
  // Keeps the low bits of each value.
  static Tensor FromValues(TensorType type, std::span<const int64_t> values);
  // Refers to bytes that outlive the tensor and its copies, such as those of the model's file.
  static Tensor Borrow(TensorType type, ByteView bytes);

  const TensorType& type() const { return type_; }
  ByteView bytes() const { return bytes_; }

  // Of an integer tensor, by row-major index.
  int64_t operator[](int64_t index) const;
  std::vector<int64_t> Values() const;

  // The same bytes under another type of the same size.
  Tensor As(TensorType type) const;

 private:
  TensorType type_;
  ByteView bytes_;
  std::shared_ptr<const Bytes> owner_;
};

}  // namespace carina
