#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/hardware/command/command.h"
#include "core/hardware/isa/codes.h"
#include "core/hardware/isa/fields.h"

namespace carina {

// `value` in its place in a parameter. Throws InternalError if it does not fit.
uint32_t Pack(isa::Field field, int64_t value);
template <typename Enum>
  requires std::is_enum_v<Enum>
uint32_t Pack(isa::Field field, Enum value) {
  return Pack(field, static_cast<int64_t>(value));
}

// Appends commands to a stream, and leaves out the register writes that would change nothing. Every word costs cycles
// and flash. A value that does not fit its register throws InternalError.
class WordWriter {
 public:
  explicit WordWriter(const Accelerator& accelerator) : accelerator_(accelerator) {}

  const Accelerator& accelerator() const { return accelerator_; }
  const std::vector<uint32_t>& words() const { return words_; }

  void Operation(isa::Code code, int64_t parameter = 0);

  // A register of 16 bits, signed or not.
  void Set(isa::Code code, int64_t value);
  void SetLong(isa::Code code, int64_t payload, int64_t parameter = 0);
  // An address, a stride or a length.
  void SetAddress(isa::Code code, int64_t value);

  // For a register that must have been written, but whose value the operation ignores.
  void Ensure(isa::Code code, int64_t value = 0);
  // Makes the next write count even if it repeats the value.
  void Forget(isa::Code code) { slot(code).reset(); }

  // The region, tiles and strides of a map, without its precision and zero point.
  void SetMap(const isa::MapRegisters& registers, const FeatureMap& map);

 private:
  std::optional<uint64_t>& slot(isa::Code code);
  void Write(isa::Code code, int64_t parameter, int64_t payload);
  // For an address or stride that nothing is read through. It stays aligned, in case the hardware checks.
  void EnsureAligned(isa::Code code, int64_t alignment);
  // For the height or width of a tile that must cover `size` rows or columns, and may be larger.
  void SetCoveringTile(isa::Code code, int64_t size);

  const Accelerator& accelerator_;
  std::vector<uint32_t> words_;
  std::array<std::optional<uint64_t>, 512> registers_;
};

}  // namespace carina
