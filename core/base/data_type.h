#pragma once

#include <cstdint>
#include <string_view>

namespace carina {

// Booleans are kInt8 holding 0 or 1, and TOSA's int48 is kInt64. kOpaque is a byte that only the CPU reads.
enum class DataType : uint8_t { kInt8, kUint8, kInt16, kUint16, kInt32, kInt64, kFloat32, kOpaque };

constexpr int64_t SizeOf(DataType type) {
  constexpr int64_t kBytes[] = {1, 1, 2, 2, 4, 8, 4, 1};
  return kBytes[static_cast<int>(type)];
}

constexpr std::string_view NameOf(DataType type) {
  constexpr std::string_view kNames[] = {"int8", "uint8", "int16", "uint16", "int32", "int64", "float32", "opaque"};
  return kNames[static_cast<int>(type)];
}

constexpr bool IsInteger(DataType type) { return type <= DataType::kInt64; }
constexpr bool IsSigned(DataType type) { return type != DataType::kUint8 && type != DataType::kUint16; }

// The range of an integer type.
constexpr int64_t MaxOf(DataType type) { return INT64_MAX >> (64 - 8 * SizeOf(type) - (IsSigned(type) ? 0 : 1)); }
constexpr int64_t MinOf(DataType type) { return IsSigned(type) ? -MaxOf(type) - 1 : 0; }

}  // namespace carina
