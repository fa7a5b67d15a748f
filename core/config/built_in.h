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

// The file of each preset board, some with a system config of their own.
std::span<const ConfigFile> BoardFiles();

// Arm's figures for a memory of this kind, for a system config that leaves them out.
Memory TypicalMemory(MemoryKind kind);

}  // namespace carina
