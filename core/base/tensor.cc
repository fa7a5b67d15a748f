#include "core/base/tensor.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <numeric>

#include "core/base/error.h"

namespace carina {

int64_t ElementCount(std::span<const int64_t> shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

std::vector<int64_t> DenseStrides(const Shape& shape) {
  std::vector<int64_t> strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), int64_t{1}, std::multiplies<>());
  return strides;
}

Shape BroadcastShape(const Shape& a, const Shape& b) {
  Shape result = a.size() < b.size() ? b : a;
  const Shape& other = a.size() < b.size() ? a : b;
  for (size_t axis = 0; axis < other.size(); ++axis) {
    int64_t& size = result[result.size() - other.size() + axis];
    CARINA_CHECK(size == other[axis] || size == 1 || other[axis] == 1, "shapes [{}] and [{}] do not broadcast",
                 fmt::join(a, ","), fmt::join(b, ","));
    if (size == 1) size = other[axis];
  }
  return result;
}

Shape WithRank(Shape shape, size_t rank) {
  if (shape.size() < rank) shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

std::string ToString(const TensorType& type) {
  return fmt::format("{}[{}]", NameOf(type.element), fmt::join(type.shape, ","));
}

Tensor::Tensor(TensorType type, Bytes bytes) {
  auto owner = std::make_shared<const Bytes>(std::move(bytes));
  *this = Borrow(std::move(type), *owner);
  owner_ = std::move(owner);
}

Tensor Tensor::FromValues(TensorType type, std::span<const int64_t> values) {
  const auto width = static_cast<size_t>(SizeOf(type.element));
  Bytes bytes(values.size() * width);
  if (width == 1) {
    std::ranges::transform(values, bytes.begin(), [](int64_t value) { return static_cast<uint8_t>(value); });
  } else {
    for (size_t i = 0; i < values.size(); ++i) std::memcpy(&bytes[i * width], &values[i], width);
  }
  return {std::move(type), std::move(bytes)};
}

Tensor Tensor::Borrow(TensorType type, ByteView bytes) {
  CARINA_CHECK(type.size_bytes() == std::ssize(bytes), "{} bytes for {}", bytes.size(), ToString(type));
  Tensor tensor;
  tensor.type_ = std::move(type);
  tensor.bytes_ = bytes;
  return tensor;
}

int64_t Tensor::operator[](int64_t index) const {
  const uint8_t* at = bytes_.data() + index * SizeOf(type_.element);
  switch (type_.element) {
    case DataType::kInt8:
      return Load<int8_t>(at);
    case DataType::kInt16:
      return Load<int16_t>(at);
    case DataType::kUint16:
      return Load<uint16_t>(at);
    case DataType::kInt32:
    case DataType::kFloat32:
      return Load<int32_t>(at);
    case DataType::kInt64:
      return Load<int64_t>(at);
    default:
      return *at;
  }
}

std::vector<int64_t> Tensor::Values() const {
  std::vector<int64_t> values(type_.elements());
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = (*this)[i];
  return values;
}

Tensor Tensor::As(TensorType type) const {
  Tensor tensor = Borrow(std::move(type), bytes_);
  tensor.owner_ = owner_;
  return tensor;
}

}  // namespace carina
