#pragma once

// What firmware must agree with, in the words of headers and of `carina inspect`.

#include <fmt/core.h>

#include <cstdint>
#include <string>

#include "core/hardware/target/target.h"

namespace carina {

// Of the id word of a payload, as in "1.0.6".
inline std::string ArchitectureVersion(uint32_t id_word) {
  return fmt::format("{}.{}.{}", id_word >> 28, id_word >> 20 & 0xFF, id_word >> 16 & 0xF);
}

inline const Memory& ArenaMemory(const Target& target) {
  return target.mode == MemoryMode::kDedicatedSram ? target.external : target.sram;
}

}  // namespace carina
