#include "core/config/built_in.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/config/sections.h"

namespace carina {
namespace {

using enum MemoryKind;

struct SystemFigures {
  std::string_view name;
  int megahertz;
  Memory axi0, axi1;
};

// Each memory: kind, clock scale, ports, read and write latency, reads and writes in flight.
// clang-format off
constexpr SystemFigures kArmSystems[] = {
    {"Ethos_U55_Deep_Embedded",     200,  {kSram, 1, 1, 32, 32, 8, 8},   {kOffChipFlash, 0.0625, 1, 64, 0, 2, 0}},
    {"Ethos_U55_High_End_Embedded", 500,  {kSram, 1, 1, 32, 32, 4, 4},   {kOffChipFlash, 0.125, 1, 64, 0, 2, 0}},
    {"Ethos_U65_Embedded",          500,  {kSram, 1, 1, 32, 32, 8, 8},   {kOffChipFlash, 0.0625, 1, 64, 0, 2, 0}},
    {"Ethos_U65_Mid_End",           500,  {kSram, 1, 1, 32, 32, 8, 8},   {kDram, 0.46875, 1, 500, 250, 12, 6}},
    {"Ethos_U65_High_End",          1000, {kSram, 1, 1, 32, 32, 16, 16}, {kDram, 0.234375, 1, 500, 250, 24, 12}},
    {"Ethos_U65_Client_Server",     1000, {kSram, 1, 1, 32, 32, 16, 16}, {kDram, 0.75, 1, 500, 250, 24, 12}},
    {"Ethos_U85_SYS_Flash_Low",     200,  {kSram, 1, 2, 8, 8, 8, 8},     {kOffChipFlash, 0.0625, 1, 32, 0, 2, 0}},
    {"Ethos_U85_SYS_Flash_High",    500,  {kSram, 1, 2, 32, 32, 8, 8},   {kOffChipFlash, 0.0625, 1, 64, 0, 2, 0}},
    {"Ethos_U85_SYS_DRAM_Low",      500,  {kSram, 1, 2, 16, 16, 8, 8},   {kDram, 0.46875, 1, 500, 250, 24, 12}},
    {"Ethos_U85_SYS_DRAM_Mid",      1000, {kSram, 1, 2, 32, 32, 8, 8},   {kDram, 0.75, 1, 500, 250, 64, 32}},
    {"Ethos_U85_SYS_DRAM_High",     1000, {kSram, 1, 4, 32, 32, 8, 8},   {kDram, 0.75, 2, 500, 250, 64, 32}},
};
// clang-format on

std::string MemoryText(int port, const Memory& memory) {
  return fmt::format(
      "axi{0}_port={1}\n{1}_clock_scale={2}\n{1}_ports_used={3}\n{1}_read_latency={4}\n{1}_write_latency={5}\n"
      "{1}_max_reads={6}\n{1}_max_writes={7}\n",
      port, kMemoryNames[static_cast<int>(memory.kind)], memory.clock_scale, memory.ports_used, memory.read_latency,
      memory.write_latency, memory.max_reads, memory.max_writes);
}

std::string SystemsText(std::span<const SystemFigures> systems) {
  std::string text;
  for (const SystemFigures& system : systems) {
    text += fmt::format("[System_Config.{}]\ncore_clock={}e6\n{}{}\n", system.name, system.megahertz,
                        MemoryText(0, system.axi0), MemoryText(1, system.axi1));
  }
  return text;
}

std::string ModeText(std::string_view name, int constants_port, int arena_port) {
  return fmt::format("[Memory_Mode.{}]\nconst_mem_area=Axi{}\narena_mem_area=Axi{}\ncache_mem_area=Axi0\n\n", name,
                     constants_port, arena_port);
}

}  // namespace

ConfigFile ArmConfig() {
  std::string text = SystemsText(kArmSystems) + ModeText("Sram_Only", 0, 0) + ModeText("Shared_Sram", 1, 0) +
                     ModeText("Dedicated_Sram", 1, 1);
  for (const int kibibytes : {256, 384, 512}) {
    text +=
        fmt::format("[Memory_Mode.Dedicated_Sram_{}KB]\ninherit=Memory_Mode.Dedicated_Sram\narena_cache_size={}\n\n",
                    kibibytes, kibibytes * 1024);
  }
  return {std::string(kArmConfigName), std::move(text)};
}

std::span<const ConfigFile> BoardFiles() {
  static const std::vector<ConfigFile> kFiles = {
#include "board_files.inc"
  };
  return kFiles;
}

// The SRAM and the flash are those of Ethos_U55_High_End_Embedded, and the DRAM that of Ethos_U65_Mid_End. Arm
// describes no on-chip flash.
Memory TypicalMemory(MemoryKind kind) {
  const auto system = [](std::string_view name) { return *std::ranges::find(kArmSystems, name, &SystemFigures::name); };
  if (kind == kDram) return system("Ethos_U65_Mid_End").axi1;
  const SystemFigures embedded = system("Ethos_U55_High_End_Embedded");
  return kind == kSram ? embedded.axi0 : embedded.axi1;
}

}  // namespace carina
