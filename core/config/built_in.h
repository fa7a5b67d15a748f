#pragma once

#include <span>
#include <string_view>

#include "core/config/ini.h"
#include "core/hardware/target/target.h"

namespace carina {

// The name by which build systems ask Vela for Arm's standard sections.
inline constexpr std::string_view kArmConfigName = "Arm/vela.ini";

// Arm's standard system configs and memory modes.
ConfigFile ArmConfig();

// The system configs of other vendors that board presets use.
ConfigFile VendorConfig();

// Arm's figures for a memory of this kind, for a system config that leaves them out.
Memory TypicalMemory(MemoryKind kind);

// A preset for a real system. The sections that it names are built in.
struct Board {
  std::string_view name;
  std::string_view description;
  std::string_view accelerator, system_config, memory_mode;
  int64_t sram_bytes, flash_bytes;  // The most that a model can have. 0 if the source gives no size.
  std::string_view source;          // Of the figures.
};

std::span<const Board> Boards();

// Throws InputError, with the likely spelling, if there is none.
const Board& FindBoard(std::string_view name);

}  // namespace carina
