#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/config/sections.h"
#include "core/hardware/target/cpu.h"

namespace carina {

// A real system, as a [Board.NAME] section describes it. What that leaves out is empty.
struct Board {
  std::string name, description;
  std::string source;  // Of the figures.
  std::string file;    // The name of the file that defines it.
  std::string accelerator, system_config, memory_mode;
  Cpu cpu;
  std::optional<int64_t> sram_bytes, flash_bytes;  // The most that a model can have.
};

// Throws InputError, with the likely spelling of an unknown name, or the file, line and key at fault.
Board ReadBoard(const Sections& sections, std::string_view name);

// The presets, in the order of their names.
std::span<const Board> Boards();

// Throws InputError, with the likely spelling, if there is no such preset.
Board FindBoard(std::string_view name);

}  // namespace carina
