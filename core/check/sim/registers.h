#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "core/hardware/isa/stream.h"
#include "core/hardware/target/accelerator.h"

namespace carina::sim {

// Throws Fault unless the accelerator has the command, and its unused bits are 0 and its values not reserved.
void CheckFields(const isa::Command& command, const Accelerator& accelerator);

// The NPU's registers. Reading one that has not been written throws Fault, as nothing is known of reset values.
class Registers {
 public:
  explicit Registers(const Accelerator& accelerator) : accelerator_(accelerator) {}

  const Accelerator& accelerator() const { return accelerator_; }

  void Write(const isa::Command& command) {
    slots_[IndexOf(command.code)] = {command.payload, command.parameter, true, epoch_};
  }
  void ForgetAll() { slots_.fill({}); }
  // Forgets a register unless it was written since the last call of NextEpoch().
  void ForgetIfOld(isa::Code code) { slots_[IndexOf(code)].written &= slots_[IndexOf(code)].epoch == epoch_; }
  void NextEpoch() { ++epoch_; }

  uint16_t operator[](isa::Code code) const { return Read(code).parameter; }
  std::optional<uint16_t> IfWritten(isa::Code code) const {
    return slots_[IndexOf(code)].written ? std::optional((*this)[code]) : std::nullopt;
  }
  int64_t PlusOne(isa::Code code) const { return int64_t{(*this)[code]} + 1; }
  // As 16 bits with or without a sign.
  int64_t Value(isa::Code code, bool is_signed) const;
  uint32_t Payload(isa::Code code) const { return Read(code).payload; }
  int64_t Address(isa::Code code) const;
  // An address in two's complement.
  int64_t Stride(isa::Code code) const;

 private:
  struct Slot {
    uint32_t payload = 0;
    uint16_t parameter = 0;
    bool written = false;
    uint64_t epoch = 0;
  };

  // The short registers' codes are 0x01nn and the long ones' 0x40nn.
  static size_t IndexOf(isa::Code code) { return static_cast<size_t>(code) & 0x1FF; }
  const Slot& Read(isa::Code code) const;

  const Accelerator& accelerator_;
  std::array<Slot, 512> slots_;
  uint64_t epoch_ = 0;
};

}  // namespace carina::sim
