#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/config/ini.h"
#include "core/config/sections.h"
#include "core/hardware/target/cpu.h"
#include "core/hardware/target/target.h"

namespace carina {

// A target as the user names it. What is empty comes from the board, or else from Vela's defaults.
struct TargetRequest {
  // A preset, or the name of one of the files, which then defines one board. If it is empty and all the files together
  // define one, that is the board.
  std::string board;
  std::string accelerator;
  std::vector<ConfigFile> config_files;  // Sections that these lack are taken from the built-in ones.
  std::string system_config, memory_mode;
  std::optional<int64_t> arena_cache_bytes, sram_size_bytes;
};

struct ResolvedTarget {
  Target target;
  Cpu cpu;                                   // The board's.
  std::optional<int64_t> sram_budget_bytes;  // The request's or else the memory mode's, but at most the SRAM's size.
  std::optional<int64_t> sram_size_bytes, flash_size_bytes;  // The request's or else the board's.
  std::string system_config, memory_mode;                    // As their sections spell them.
  std::vector<std::string> assumed;  // What the system config leaves out, as in "Dram_read_latency=500".
};

// Thread-safe. Throws InputError, with the likely spelling of an unknown name, or the file, line and key at fault.
ResolvedTarget ResolveTarget(const TargetRequest& request);

// Takes "ethos-u55-128", "u55-128" or "Ethos_U55_128". Throws InputError.
const Accelerator& ResolveAccelerator(std::string_view name);

// Arm's standard sections and those of the boards.
const Sections& BuiltInSections();

}  // namespace carina
