#include "core/base/declared_tensor.h"

#include <fmt/format.h>

#include <algorithm>

namespace carina {
namespace {

struct TypeFacts {
  std::string_view name;
  int bits;
};

TypeFacts FactsOf(ElementType type) {
  static constexpr TypeFacts kTypes[] = {
      {"float32", 32}, {"float16", 16},      {"int32", 32},     {"uint8", 8},      {"int64", 64},
      {"string", 0},   {"bool", 8},          {"int16", 16},     {"complex64", 64}, {"int8", 8},
      {"float64", 64}, {"complex128", 128},  {"uint64", 64},    {"resource", 32},  {"variant", 0},
      {"uint32", 32},  {"uint16", 16},       {"int4", 4},       {"bfloat16", 16},  {"int2", 2},
      {"uint4", 4},    {"float8_e4m3fn", 8}, {"float8_e5m2", 8}};
  const auto index = static_cast<uint8_t>(type);
  return index < std::size(kTypes) ? kTypes[index] : TypeFacts{"", 0};
}

}  // namespace

std::string_view NameOf(ElementType type) { return FactsOf(type).name; }

int BitsOf(ElementType type) { return FactsOf(type).bits; }

int64_t DeclaredTensor::elements() const { return ElementCount(shape); }

bool DeclaredTensor::has_open_shape() const { return std::ranges::count(shape_signature, -1) != 0; }

TensorType GraphTypeOf(const DeclaredTensor& tensor) {
  switch (tensor.type) {
    case ElementType::kInt4:
      if (!tensor.is_constant()) break;
      [[fallthrough]];
    case ElementType::kBool:
    case ElementType::kInt8:
      return {DataType::kInt8, tensor.shape};
    case ElementType::kUint8:
      return {DataType::kUint8, tensor.shape};
    case ElementType::kInt16:
      return {DataType::kInt16, tensor.shape};
    case ElementType::kUint16:
      return {DataType::kUint16, tensor.shape};
    case ElementType::kInt32:
      return {DataType::kInt32, tensor.shape};
    case ElementType::kInt64:
      return {DataType::kInt64, tensor.shape};
    case ElementType::kFloat32:
      return {DataType::kFloat32, tensor.shape};
    default:
      break;
  }
  return {DataType::kOpaque, {std::max<int64_t>(tensor.size_bytes(), 1)}};
}

std::string ShapeText(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ",")); }

}  // namespace carina
