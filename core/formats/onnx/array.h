#pragma once

// The constants of an ONNX model.

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "core/base/bytes.h"
#include "core/base/tensor.h"

namespace carina::onnx {

// Numbered as in ONNX files.
enum class Type : uint8_t {
  kFloat32 = 1,
  kUint8 = 2,
  kInt8 = 3,
  kUint16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kBool = 9,
  kFloat64 = 11,
  kUint4 = 21,
  kInt4 = 22,
};

struct TypeFacts {
  Type type;
  std::string_view name;
  int size_bytes;  // In an Array, where 4-bit types take a byte.
  double lowest, highest;
};
const TypeFacts& FactsOf(Type type);
inline std::string_view NameOf(Type type) { return FactsOf(type).name; }
inline bool IsFloat(Type type) { return type == Type::kFloat32 || type == Type::kFloat64; }

// Throws InputError for a number that is none of the types above.
Type TypeNumbered(int64_t number);

// Throws InputError unless a tensor of the shape is within the limits. Its sizes may be 0.
void CheckShape(const Shape& shape, Type type);

// Immutable dense data, which copies share. Elements are read as doubles: those hold every value but an int64 beyond
// 2^53, which in a model only ever means "as far as there is".
class Array {
 public:
  // The shape must have been checked, and the bytes must suit it.
  Array(Type type, Shape shape, Bytes bytes);

  // Calls `element` with each index in turn. For an integer type its results are cut towards 0, and saturate.
  template <typename Element>
  static Array Of(Type type, Shape shape, Element element) {
    CheckShape(shape, type);
    const TypeFacts& facts = FactsOf(type);
    Bytes bytes(ElementCount(shape) * facts.size_bytes);
    for (int64_t i = 0; i * facts.size_bytes < std::ssize(bytes); ++i)
      Put(facts, static_cast<double>(element(i)), &bytes[i * facts.size_bytes]);
    return {type, std::move(shape), std::move(bytes)};
  }

  Type type() const { return type_; }
  const Shape& shape() const { return shape_; }
  int64_t size() const { return size_; }
  const Bytes& bytes() const { return *bytes_; }

  double operator[](int64_t index) const;
  // Saturated to int32, so that sums and products of two cannot overflow.
  std::vector<int64_t> Ints() const;
  // The largest magnitude; infinite if an element is not a number.
  double Largest() const;

  // The shape must have as many elements.
  Array Reshaped(Shape shape) const;

 private:
  static void Put(const TypeFacts& facts, double value, uint8_t* at);

  Type type_;
  Shape shape_;
  int64_t size_;
  std::shared_ptr<const Bytes> bytes_;
};

}  // namespace carina::onnx
