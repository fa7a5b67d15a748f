#include "core/check/verify/compare.h"

#include <algorithm>
#include <cmath>

#include "core/base/error.h"

namespace carina::verify {
namespace {

// Holds any int64 or float exactly on x86-64 and AArch64.
using Number = long double;

std::vector<Number> NumbersOf(const TensorType& type, ByteView bytes) {
  std::vector<Number> numbers;
  const Tensor tensor =
      Tensor::Borrow(type.element == DataType::kOpaque ? TensorType{DataType::kUint8, type.shape} : type, bytes);
  for (int64_t i = 0; i < type.elements(); ++i) {
    numbers.push_back(type.element == DataType::kFloat32 ? Number{Load<float>(&bytes[4 * i])}
                                                         : static_cast<Number>(tensor[i]));
  }
  return numbers;
}

std::string PositionOf(int64_t index, const Shape& shape) {
  Shape position(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) position[axis] = index % shape[axis];
  return ShapeText(position);
}

}  // namespace

std::string Difference(const TensorType& type, ByteView expected_bytes, ByteView actual_bytes, double float_tolerance) {
  if (std::ranges::equal(expected_bytes, actual_bytes)) return "";
  if (expected_bytes.size() != actual_bytes.size() || std::ssize(actual_bytes) != type.size_bytes()) {
    return fmt::format("has {} bytes instead of {}", actual_bytes.size(), expected_bytes.size());
  }
  const std::vector<Number> expected = NumbersOf(type, expected_bytes), actual = NumbersOf(type, actual_bytes);
  Number tolerance = 0, largest = 0;
  for (const Number value : expected) {
    if (type.element == DataType::kFloat32 && std::isfinite(value))
      tolerance = std::max(tolerance, std::abs(value) * float_tolerance);
  }
  int64_t count = 0, first = 0;
  for (int64_t i = type.elements() - 1; i >= 0; --i) {
    const Number distance = std::abs(expected[i] - actual[i]);
    if (expected[i] == actual[i] || distance <= tolerance || (std::isnan(expected[i]) && std::isnan(actual[i])))
      continue;
    ++count;
    first = i;
    largest = std::max(largest, distance);
  }
  if (count == 0) return "";
  const int digits = type.element == DataType::kFloat32 ? 7 : 19;
  return fmt::format("differs in {} of {} elements, by up to {:.{}g}; the first, at {}, is {:.{}g} instead of {:.{}g}",
                     count, type.elements(), largest, digits, PositionOf(first, type.shape), actual[first], digits,
                     expected[first], digits);
}

std::optional<std::string> FirstDifference(const Interface& subgraph, std::span<const Bytes> expected,
                                           std::span<const Bytes> actual, double float_tolerance) {
  if (expected.size() != actual.size() || actual.size() != subgraph.outputs.size()) {
    return fmt::format("there are {} outputs instead of {}", actual.size(), expected.size());
  }
  for (int k = 0; k < std::ssize(expected); ++k) {
    const DeclaredTensor& tensor = subgraph.tensors[subgraph.outputs[k]];
    const std::string text = Difference(GraphTypeOf(tensor), expected[k], actual[k], float_tolerance);
    if (!text.empty()) return fmt::format("output {} '{}' {}", k, tensor.name, text);
  }
  return std::nullopt;
}

}  // namespace carina::verify
