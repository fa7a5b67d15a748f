#include "core/formats/onnx/array.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/base/declared_tensor.h"
#include "core/base/error.h"
#include "core/formats/tflite/file.h"

namespace carina::onnx {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

constexpr TypeFacts kTypes[] = {
    {Type::kFloat32, "float32", 4, -kInfinity, kInfinity},
    {Type::kInt8, "int8", 1, INT8_MIN, INT8_MAX},
    {Type::kUint8, "uint8", 1, 0, UINT8_MAX},
    {Type::kInt16, "int16", 2, INT16_MIN, INT16_MAX},
    {Type::kUint16, "uint16", 2, 0, UINT16_MAX},
    {Type::kInt32, "int32", 4, INT32_MIN, INT32_MAX},
    {Type::kInt64, "int64", 8, -0x1p62, 0x1p62},
    {Type::kBool, "bool", 1, 0, 1},
    {Type::kFloat64, "float64", 8, -kInfinity, kInfinity},
    {Type::kInt4, "int4", 1, -8, 7},
    {Type::kUint4, "uint4", 1, 0, 15},
};

}  // namespace

const TypeFacts& FactsOf(Type type) { return *std::ranges::find(kTypes, type, &TypeFacts::type); }

Type TypeNumbered(int64_t number) {
  for (const TypeFacts& facts : kTypes) {
    if (static_cast<int64_t>(facts.type) == number) return facts.type;
  }
  constexpr int64_t kFloat16 = 10, kBfloat16 = 16;
  if (number == kFloat16 || number == kBfloat16)
    throw InputError("it has 16-bit floats; export the model in float32, and quantise that");
  throw InputError("its type, number {}, is none of float32, float64, bool and the usual integers", number);
}

void CheckShape(const Shape& shape, Type type) {
  if (shape.size() > tflite::kMaxRank)
    throw InputError("the rank {} exceeds the limit of {}", shape.size(), tflite::kMaxRank);
  double bytes = FactsOf(type).size_bytes;
  for (const int64_t size : shape) {
    if (size < 0) throw InputError("the shape {} has a negative dimension", ShapeText(shape));
    bytes *= static_cast<double>(std::max<int64_t>(size, 1));
  }
  if (bytes > tflite::kMaxTensorBytes)
    throw InputError("the shape {} is too large: a tensor must be smaller than 2 GiB", ShapeText(shape));
}

Array::Array(Type type, Shape shape, Bytes bytes)
    : type_(type),
      shape_(std::move(shape)),
      size_(ElementCount(shape_)),
      bytes_(std::make_shared<const Bytes>(std::move(bytes))) {
  CARINA_CHECK(std::ssize(*bytes_) == size_ * FactsOf(type).size_bytes, "an array's bytes do not suit its shape");
}

void Array::Put(const TypeFacts& facts, double value, uint8_t* at) {
  if (facts.type == Type::kFloat64) return Store(at, value);
  if (facts.type == Type::kFloat32) return Store(at, static_cast<float>(value));
  if (facts.type == Type::kBool) return Store(at, value != 0);
  const auto whole = static_cast<int64_t>(std::isnan(value) ? 0 : std::clamp(value, facts.lowest, facts.highest));
  for (int byte = 0; byte < facts.size_bytes; ++byte) at[byte] = static_cast<uint8_t>(whole >> (8 * byte));
}

double Array::operator[](int64_t index) const {
  const uint8_t* data = bytes_->data();
  switch (type_) {
    case Type::kFloat32:
      return Load<float>(data + 4 * index);
    case Type::kFloat64:
      return Load<double>(data + 8 * index);
    case Type::kInt4:
    case Type::kInt8:
      return Load<int8_t>(data + index);
    case Type::kInt16:
      return Load<int16_t>(data + 2 * index);
    case Type::kUint16:
      return Load<uint16_t>(data + 2 * index);
    case Type::kInt32:
      return Load<int32_t>(data + 4 * index);
    case Type::kInt64:
      return static_cast<double>(Load<int64_t>(data + 8 * index));
    default:
      return data[index];
  }
}

std::vector<int64_t> Array::Ints() const {
  std::vector<int64_t> values(size_);
  for (int64_t i = 0; i < size_; ++i) {
    const double value = (*this)[i];
    values[i] = std::isnan(value) ? 0 : static_cast<int64_t>(std::clamp<double>(value, INT32_MIN, INT32_MAX));
  }
  return values;
}

double Array::Largest() const {
  double largest = 0;
  for (int64_t i = 0; i < size_; ++i) {
    const double value = (*this)[i];
    if (std::isnan(value)) return kInfinity;
    largest = std::max(largest, std::abs(value));
  }
  return largest;
}

Array Array::Reshaped(Shape shape) const {
  CARINA_CHECK(ElementCount(shape) == size_, "an array is reshaped to another size");
  Array reshaped = *this;
  reshaped.shape_ = std::move(shape);
  return reshaped;
}

}  // namespace carina::onnx
