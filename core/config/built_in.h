#pragma once

#include <span>
#include <string_view>

#include "core/config/ini.h"

namespace carina {

// The name by which build systems ask Vela for Arm's standard sections.
inline constexpr std::string_view kArmConfigName = "Arm/vela.ini";

// Arm's standard system configs and memory modes.
ConfigFile ArmConfig();

// The system configs of other vendors that board presets use.
ConfigFile VendorConfig();

// A preset for a real system. The sections that it names are built in.
struct Board {
  std::string_view name;
  std::string_view description;
  std::string_view accelerator, system_config, memory_mode;
  int64_t arena_cache_bytes;  // 0 if the source gives none beyond the memory mode's.
  std::string_view source;    // Of the figures.
};

std::span<const Board> Boards();

// Throws InputError, with the likely spelling, if there is none.
const Board& FindBoard(std::string_view name);

}  // namespace carina
