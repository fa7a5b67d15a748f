#include "core/config/board.h"

#include <vector>

#include "core/config/config.h"
#include "core/config/keys.h"

namespace carina {
namespace {

// Takes "cortex-m55", "Cortex M55" or "M55".
std::string ParseCore(std::string_view text) {
  static constexpr std::string_view kCores[] = {"cortex-m4",  "cortex-m7",  "cortex-m33", "cortex-m52", "cortex-m55",
                                                "cortex-m85", "cortex-a32", "cortex-a35", "cortex-a53", "cortex-a55"};
  std::string name = LowerCase(text);
  std::ranges::replace_if(name, [](char letter) { return letter == ' ' || letter == '_'; }, '-');
  return std::string(kCores[ParseChoice(name.starts_with("cortex") ? name : "cortex-" + name, kCores)]);
}

}  // namespace

Board ReadBoard(const Sections& sections, std::string_view name) {
  const IniSection section = sections.Flatten(SectionKind::kBoard, name);
  const auto text = [&](std::string_view key) {
    return ReadKey(section, key, [](std::string_view value) { return std::string(value); }).value_or("");
  };
  const auto section_name = [&](std::string_view key, SectionKind kind) {
    return ReadKey(section, key, [&](std::string_view value) { return sections.SpellingOf(kind, value); }).value_or("");
  };
  Board board{
      .name = section.name,
      .description = text("description"),
      .source = text("source"),
      .file = section.file,
      .accelerator = RequireKey(section, "accelerator",
                                [](std::string_view value) { return std::string(ResolveAccelerator(value).name); }),
      .system_config = section_name("system_config", SectionKind::kSystemConfig),
      .memory_mode = section_name("memory_mode", SectionKind::kMemoryMode),
      .sram_bytes = ReadKey(section, "sram_size", ParseBytes),
      .flash_bytes = ReadKey(section, "flash_size", ParseBytes)};
  if (section.values.contains("cpu") || section.values.contains("cpu_clock"))
    board.cpu = {RequireKey(section, "cpu", ParseCore), RequireKey(section, "cpu_clock", ParseClock)};
  return board;
}

std::span<const Board> Boards() {
  static const std::vector<Board> kBoards = [] {
    std::vector<Board> boards;
    for (const std::string& name : BuiltInSections().Names(SectionKind::kBoard)) boards.push_back(FindBoard(name));
    return boards;
  }();
  return kBoards;
}

Board FindBoard(std::string_view name) { return ReadBoard(BuiltInSections(), name); }

}  // namespace carina
