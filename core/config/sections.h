#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/config/ini.h"

namespace carina {

enum class SectionKind : uint8_t { kSystemConfig, kMemoryMode, kBoard };

// The memories of a system config, in the order of MemoryKind.
inline constexpr std::string_view kMemoryNames[] = {"Sram", "Dram", "OnChipFlash", "OffChipFlash"};

// The system configs, memory modes and boards of some files. A later file changes the keys that it names in an earlier
// one's section. The constructor and Flatten() throw InputError, which names the file, line and key.
class Sections {
 public:
  // Names that the files lack are looked up in `fallback`, which must outlive this.
  explicit Sections(std::span<const ConfigFile> files, const Sections* fallback = nullptr);

  // The names that the files themselves define, without their prefix. Those of `except_file` are left out.
  std::vector<std::string> Names(SectionKind kind, std::optional<std::string_view> except_file = {}) const;

  // A name as its section spells it. Throws if there is no such section.
  std::string SpellingOf(SectionKind kind, std::string_view name) const;

  // A section with all its keys: its own, then its ancestors', then those under [DEFAULT]. Throws on a key that means
  // nothing. Other sections are not looked at, so a slip in one harms only those who use it.
  IniSection Flatten(SectionKind kind, std::string_view name) const;

 private:
  struct Entry {
    SectionKind kind;
    IniSection section;
  };

  void Add(IniSection section);
  const IniSection* Find(SectionKind kind, std::string_view name) const;
  std::string Suggest(SectionKind kind, std::string_view name) const;

  const Sections* fallback_;
  std::vector<Entry> entries_;
  IniValues defaults_;
};

}  // namespace carina
