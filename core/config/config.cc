#include "core/config/config.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/config/board.h"
#include "core/config/built_in.h"
#include "core/config/keys.h"
#include "core/config/quantity.h"
#include "core/config/spelling.h"

namespace carina {
namespace {

constexpr std::string_view kDefaultAccelerator = "ethos-u55-256";
constexpr size_t kMaxConfigFiles = 16;

double ParseClockScale(std::string_view text) {
  const double scale = ParseRatio(text);
  if (scale < 1e-4 || scale > 16) throw InputError("'{}' is not a share of core_clock from 0.0001 to 16", text);
  return scale;
}

// A memory whose speed is not given would be timed as a perfect one, so it gets typical figures, which `assumed` lists.
Memory ReadMemory(const IniSection& system, MemoryKind kind, std::vector<std::string>& assumed) {
  const auto key = [&](std::string_view figure) {
    return fmt::format("{}_{}", kMemoryNames[static_cast<int>(kind)], figure);
  };
  const auto count = [&](std::string_view figure, int least, int most = 1'000'000) {
    return ReadKey(system, key(figure), [&](std::string_view text) {
      const int64_t value = ParseCount(text);
      if (value < least || value > most) throw InputError("{} is not from {} to {}", value, least, most);
      return static_cast<int>(value);
    });
  };
  const auto or_typical = [&](std::string_view figure, auto given, auto typical) {
    // Flash is never written, so it has no write latency to assume.
    if (!given && typical != 0) assumed.push_back(fmt::format("{}={}", key(figure), typical));
    return given.value_or(typical);
  };
  const Memory typical = TypicalMemory(kind);
  return {.kind = kind,
          .clock_scale =
              or_typical("clock_scale", ReadKey(system, key("clock_scale"), ParseClockScale), typical.clock_scale),
          .ports_used = count("ports_used", 1, 16).value_or(1),
          .read_latency = or_typical("read_latency", count("read_latency", 0), typical.read_latency),
          .write_latency = or_typical("write_latency", count("write_latency", 0), typical.write_latency),
          .max_reads = count("max_reads", 0).value_or(0),
          .max_writes = count("max_writes", 0).value_or(0)};
}

// The three areas decide the kind of mode; the names of sections and ports do not.
Target ReadTarget(const Accelerator& accelerator, const IniSection& system, const IniSection& mode,
                  std::vector<std::string>& assumed) {
  using enum MemoryKind;
  const auto memory_of = [&](std::string_view area) {
    static constexpr std::string_view kPorts[] = {"Axi0", "Axi1"};
    const int port = RequireKey(mode, area, [](std::string_view text) { return ParseChoice(text, kPorts); });
    return static_cast<MemoryKind>(RequireKey(system, fmt::format("axi{}_port", port),
                                              [](std::string_view text) { return ParseChoice(text, kMemoryNames); }));
  };
  const auto refuse = [&](const std::string& area, std::string_view rule) {
    return InputError("{}: {} of {} is {} in {}, but {}", mode.values.at(area).place, area, mode.name,
                      kMemoryNames[static_cast<int>(memory_of(area))], system.name, rule);
  };
  const MemoryKind constants = memory_of("const_mem_area");
  const MemoryKind arena = memory_of("arena_mem_area");
  if (memory_of("cache_mem_area") != kSram) throw refuse("cache_mem_area", "the cache must be in Sram");
  if (arena != kSram && arena != kDram) throw refuse("arena_mem_area", "the arena must be in Sram or Dram");
  if (constants == kSram && arena != kSram) throw refuse("const_mem_area", "then the arena must be in Sram too");

  Target target{.accelerator = &accelerator,
                .core_clock_hz = RequireKey(system, "core_clock", ParseClock),
                .sram = ReadMemory(system, kSram, assumed)};
  target.external = constants == kSram ? target.sram : ReadMemory(system, constants, assumed);
  if (constants == kSram) target.mode = MemoryMode::kSramOnly;
  if (arena == kDram) target.mode = MemoryMode::kDedicatedSram;
  return target;
}

std::string_view DefaultSystemConfig(const Accelerator& accelerator) {
  if (accelerator.product == Product::kU55) return "Ethos_U55_High_End_Embedded";
  return accelerator.product == Product::kU65 ? "Ethos_U65_Client_Server" : "Ethos_U85_SYS_DRAM_Mid";
}

// Dedicated SRAM needs DRAM for the arena, so a system with flash alone shares its SRAM.
std::string_view DefaultMemoryMode(const Accelerator& accelerator, const IniSection& system) {
  const auto port = system.values.find("axi1_port");
  const bool has_dram = port != system.values.end() && SameName(port->second.text, "Dram");
  return accelerator.product != Product::kU55 && has_dram ? "Dedicated_Sram_384KB" : "Shared_Sram";
}

Board ChooseBoard(const Sections& sections, const TargetRequest& request) {
  const auto file = std::ranges::find(request.config_files, request.board, &ConfigFile::name);
  if (request.board.empty()) {
    const std::vector<std::string> names = sections.Names(SectionKind::kBoard);
    return names.size() == 1 ? ReadBoard(sections, names[0]) : Board{.accelerator = std::string(kDefaultAccelerator)};
  }
  if (file == request.config_files.end()) return ReadBoard(sections, request.board);
  const std::vector<std::string> names = Sections({&*file, 1}).Names(SectionKind::kBoard);
  if (names.size() != 1) {
    throw InputError(
        "{} has {} [Board.NAME] sections, and a board's file needs one; 'carina targets --board "
        "corstone-300' shows the form",
        file->name, names.size());
  }
  return ReadBoard(sections, names[0]);
}

// Someone who passes a file besides the board means its sections, not the board's or a built-in one.
IniSection ChooseSection(const Sections& sections, SectionKind kind, std::string_view given, const Board& board,
                         std::string_view usual) {
  if (!given.empty() && given != "internal-default") return sections.Flatten(kind, given);
  const std::string& boards = kind == SectionKind::kSystemConfig ? board.system_config : board.memory_mode;
  const std::vector<std::string> names = boards.empty() ? sections.Names(kind) : sections.Names(kind, board.file);
  if (names.size() == 1) return sections.Flatten(kind, names[0]);
  if (!boards.empty()) return sections.Flatten(kind, boards);
  if (names.empty() || std::ranges::find(names, usual) != names.end()) return sections.Flatten(kind, usual);
  throw InputError("the configuration leaves a choice: set {} to one of {}",
                   kind == SectionKind::kSystemConfig ? "--system-config" : "--memory-mode", fmt::join(names, ", "));
}

}  // namespace

const Sections& BuiltInSections() {
  static const Sections kSections = [] {
    std::vector<ConfigFile> files = {ArmConfig()};
    files.insert(files.end(), BoardFiles().begin(), BoardFiles().end());
    return Sections(files);
  }();
  return kSections;
}

const Accelerator& ResolveAccelerator(std::string_view name) {
  std::string full = LowerCase(name);
  std::ranges::replace(full, '_', '-');
  if (!full.starts_with("ethos")) full.insert(0, "ethos-");
  if (const Accelerator* accelerator = FindAccelerator(full)) return *accelerator;
  throw InputError("unknown accelerator '{}'; {}", name, DidYouMean(full, NamesOf(Accelerators())));
}

ResolvedTarget ResolveTarget(const TargetRequest& request) {
  if (request.config_files.size() > kMaxConfigFiles) throw InputError("more than {} config files", kMaxConfigFiles);
  const Sections sections(request.config_files, &BuiltInSections());
  const Board board = ChooseBoard(sections, request);
  const Accelerator& accelerator =
      ResolveAccelerator(request.accelerator.empty() ? board.accelerator : request.accelerator);
  const IniSection system = ChooseSection(sections, SectionKind::kSystemConfig, request.system_config, board,
                                          DefaultSystemConfig(accelerator));
  const IniSection mode = ChooseSection(sections, SectionKind::kMemoryMode, request.memory_mode, board,
                                        DefaultMemoryMode(accelerator, system));
  const auto addressable = [&](int64_t bytes) {
    if (bytes >= 0 && bytes <= accelerator.address_space_bytes()) return bytes;
    throw InputError("an SRAM size or budget of {} is outside the {} that {} can address", bytes,
                     FormatBytes(accelerator.address_space_bytes()), accelerator.name);
  };
  const auto parse_size = [&](std::string_view text) { return addressable(ParseBytes(text)); };
  ResolvedTarget resolved{.cpu = board.cpu,
                          .sram_size_bytes = request.sram_size_bytes ? request.sram_size_bytes : board.sram_bytes,
                          .flash_size_bytes = board.flash_bytes,
                          .system_config = system.name,
                          .memory_mode = mode.name};
  resolved.target = ReadTarget(accelerator, system, mode, resolved.assumed);

  std::optional<int64_t>& budget = resolved.sram_budget_bytes;
  budget = request.arena_cache_bytes ? addressable(*request.arena_cache_bytes)
                                     : ReadKey(mode, "arena_cache_size", parse_size);
  if (const std::optional<int64_t> size = resolved.sram_size_bytes) {
    // A size that the user states replaces the memory mode's.
    if (request.sram_size_bytes && !request.arena_cache_bytes) budget.reset();
    budget = std::min(budget.value_or(*size), addressable(*size));
  }
  return resolved;
}

}  // namespace carina
