#include "core/hardware/assemble/word_writer.h"

#include "core/base/error.h"

namespace carina {

uint32_t Pack(isa::Field field, int64_t value) {
  CARINA_CHECK(value >= 0 && value <= field.max(), "{} does not fit a field of {} bits", value, field.bits);
  return static_cast<uint32_t>(value) << field.shift;
}

void WordWriter::Operation(isa::Code code, int64_t parameter) {
  words_.push_back(static_cast<uint32_t>(code) | Pack({16, 16}, parameter));
}

void WordWriter::Set(isa::Code code, int64_t value) {
  CARINA_CHECK(value >= INT16_MIN && value <= UINT16_MAX, "{} does not fit register {:#x}", value,
               static_cast<int>(code));
  Write(code, value & UINT16_MAX, 0);
}

void WordWriter::SetLong(isa::Code code, int64_t payload, int64_t parameter) {
  CARINA_CHECK(payload >= INT32_MIN && payload <= UINT32_MAX, "{} does not fit register {:#x}", payload,
               static_cast<int>(code));
  Write(code, parameter, payload & UINT32_MAX);
}

void WordWriter::SetAddress(isa::Code code, int64_t value) {
  CARINA_CHECK(std::abs(value) < accelerator_.address_space_bytes(), "the address {} is out of reach", value);
  Write(code, (value >> 32) & UINT8_MAX, value & UINT32_MAX);
}

void WordWriter::Ensure(isa::Code code, int64_t value) {
  if (slot(code)) return;
  isa::IsLong(code) ? SetLong(code, value) : Set(code, value);
}

void WordWriter::SetMap(const isa::MapRegisters& registers, const FeatureMap& map) {
  const int64_t alignment = map.bricks ? 16 : SizeOf(map.type);
  const auto set_if = [&](bool is_used, isa::Code code, int64_t value) {
    is_used ? SetAddress(code, value) : EnsureAligned(code, alignment);
  };
  Set(registers.region, static_cast<int>(map.region));
  SetAddress(registers.base[0], map.base);
  EnsureAligned(registers.base[1], alignment);
  set_if(map.wraps(), registers.base[2], map.wrapped_base);
  EnsureAligned(registers.base[3], alignment);
  SetCoveringTile(registers.width0_m1, map.shape.width);
  if (map.wraps()) {
    Set(registers.height0_m1, map.wrap_row - 1);
  } else {
    SetCoveringTile(registers.height0_m1, map.shape.height);
  }
  // There is no tile 1, but Arm's streams always give it the height of tile 0.
  Set(registers.height1_m1, static_cast<int64_t>(slot(registers.height0_m1).value()));
  set_if(map.shape.height > 1, registers.stride_y, map.stride_y);
  set_if(map.shape.width > 1 || map.bricks, registers.stride_x, map.stride_x);
  set_if(map.shape.depth > isa::kBrickDepth || !map.bricks, registers.stride_c, map.stride_c);
}

std::optional<uint64_t>& WordWriter::slot(isa::Code code) {
  return registers_[(static_cast<size_t>(code) & UINT8_MAX) + (isa::IsLong(code) ? 256 : 0)];
}

void WordWriter::Write(isa::Code code, int64_t parameter, int64_t payload) {
  const auto value = static_cast<uint64_t>(isa::IsLong(code) ? parameter << 32 | payload : parameter);
  if (slot(code) == value) return;
  slot(code) = value;
  Operation(code, parameter);
  if (isa::IsLong(code)) words_.push_back(static_cast<uint32_t>(payload));
}

void WordWriter::EnsureAligned(isa::Code code, int64_t alignment) {
  const std::optional<uint64_t> value = slot(code);
  if (!value || *value % alignment != 0 || *value > UINT32_MAX) SetAddress(code, 0);
}

void WordWriter::SetCoveringTile(isa::Code code, int64_t size) {
  // A new value is the largest allowed, so that it also serves the maps that follow.
  const int64_t largest = std::max(size, isa::kLargestIdleTile);
  const int64_t current = slot(code) ? static_cast<int64_t>(*slot(code)) + 1 : 0;
  if (current < size || current > largest) Set(code, largest - 1);
}

}  // namespace carina
