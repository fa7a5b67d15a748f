#include "core/config/sections.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/config/spelling.h"

namespace carina {
namespace {

using enum SectionKind;

constexpr SectionKind kKinds[] = {kSystemConfig, kMemoryMode, kBoard};

std::string_view PrefixOf(SectionKind kind) {
  constexpr std::string_view kPrefixes[] = {"System_Config.", "Memory_Mode.", "Board."};
  return kPrefixes[static_cast<int>(kind)];
}

bool HasPrefix(std::string_view name, SectionKind kind) {
  return SameName(name.substr(0, PrefixOf(kind).size()), PrefixOf(kind));
}

std::string_view WithoutPrefix(std::string_view name, SectionKind kind) {
  return HasPrefix(name, kind) ? name.substr(PrefixOf(kind).size()) : name;
}

const std::vector<std::string>& KeysOf(SectionKind kind) {
  static const std::vector<std::string> kModeKeys = {"inherit", "const_mem_area", "arena_mem_area", "cache_mem_area",
                                                     "arena_cache_size"};
  static const std::vector<std::string> kSystemKeys = [] {
    std::vector<std::string> keys = {"inherit", "core_clock", "axi0_port", "axi1_port"};
    for (const std::string_view memory : kMemoryNames) {
      for (const char* figure :
           {"clock_scale", "ports_used", "burst_length", "read_latency", "write_latency", "max_reads", "max_writes"}) {
        keys.push_back(fmt::format("{}_{}", memory, figure));
      }
    }
    return keys;
  }();
  static const std::vector<std::string> kBoardKeys = {"inherit",       "description", "source", "accelerator",
                                                      "system_config", "memory_mode", "cpu",    "cpu_clock",
                                                      "sram_size",     "flash_size"};
  if (kind == kBoard) return kBoardKeys;
  return kind == kSystemConfig ? kSystemKeys : kModeKeys;
}

bool IsKey(SectionKind kind, std::string_view key) {
  return std::ranges::any_of(KeysOf(kind), [&](const std::string& known) { return SameName(known, key); });
}

// The other kind of section that has this key, if there is one.
std::optional<SectionKind> OtherOwner(SectionKind kind, std::string_view key) {
  for (const SectionKind other : kKinds) {
    if (other != kind && IsKey(other, key)) return other;
  }
  return std::nullopt;
}

void CheckKey(SectionKind kind, const IniValue& value) {
  if (IsKey(kind, value.key)) return;
  if (const std::optional<SectionKind> other = OtherOwner(kind, value.key)) {
    throw InputError("{}: {} belongs in a [{}NAME] section", value.place, value.key, PrefixOf(*other));
  }
  throw InputError("{}: unknown key '{}'; {}", value.place, value.key, DidYouMean(value.key, KeysOf(kind)));
}

void Override(IniValues& values, IniValues changes) {
  changes.merge(values);
  values = std::move(changes);
}

}  // namespace

Sections::Sections(std::span<const ConfigFile> files, const Sections* fallback) : fallback_(fallback) {
  for (const ConfigFile& file : files) {
    for (IniSection& section : ParseIni(file)) Add(std::move(section));
  }
}

void Sections::Add(IniSection section) {
  if (SameName(section.name, "DEFAULT")) return Override(defaults_, std::move(section.values));
  const auto* const found =
      std::ranges::find_if(kKinds, [&](SectionKind kind) { return HasPrefix(section.name, kind); });
  if (found == std::end(kKinds)) {
    throw InputError("{}: [{}] is neither [System_Config.NAME], [Memory_Mode.NAME] nor [Board.NAME]", section.place,
                     section.name);
  }
  const SectionKind kind = *found;
  section.name.erase(0, PrefixOf(kind).size());
  for (Entry& entry : entries_) {
    if (entry.kind == kind && SameName(entry.section.name, section.name)) {
      return Override(entry.section.values, std::move(section.values));
    }
  }
  entries_.push_back({kind, std::move(section)});
}

std::vector<std::string> Sections::Names(SectionKind kind, std::optional<std::string_view> except_file) const {
  std::vector<std::string> names;
  for (const Entry& entry : entries_) {
    if (entry.kind == kind && entry.section.file != except_file) names.push_back(entry.section.name);
  }
  return names;
}

const IniSection* Sections::Find(SectionKind kind, std::string_view name) const {
  for (const Entry& entry : entries_) {
    if (entry.kind == kind && SameName(entry.section.name, WithoutPrefix(name, kind))) return &entry.section;
  }
  return fallback_ != nullptr ? fallback_->Find(kind, name) : nullptr;
}

std::string Sections::Suggest(SectionKind kind, std::string_view name) const {
  std::vector<std::string> names = Names(kind);
  if (fallback_ != nullptr) {
    for (std::string& other : fallback_->Names(kind)) {
      if (std::ranges::find(names, other) == names.end()) names.push_back(std::move(other));
    }
  }
  return DidYouMean(WithoutPrefix(name, kind), names);
}

std::string Sections::SpellingOf(SectionKind kind, std::string_view name) const {
  if (const IniSection* section = Find(kind, name)) return section->name;
  constexpr std::string_view kNouns[] = {"system config", "memory mode", "board"};
  throw InputError("unknown {} '{}'; {}", kNouns[static_cast<int>(kind)], name, Suggest(kind, name));
}

IniSection Sections::Flatten(SectionKind kind, std::string_view name) const {
  const IniSection* section = Find(kind, SpellingOf(kind, name));
  IniSection flat = *section;
  std::vector<const IniSection*> ancestry = {section};
  while (section->values.contains("inherit")) {
    const IniValue& parent = section->values.at("inherit");
    section = Find(kind, parent.text);
    if (section == nullptr) {
      throw InputError("{}: inherit names '{}', which is not defined; {}", parent.place, parent.text,
                       Suggest(kind, parent.text));
    }
    if (std::ranges::find(ancestry, section) != ancestry.end()) {
      throw InputError("{}: inherit makes {} its own ancestor", parent.place, section->name);
    }
    ancestry.push_back(section);
    flat.values.insert(section->values.begin(), section->values.end());
  }
  for (const auto& [key, value] : defaults_) {
    if (!OtherOwner(kind, key)) flat.values.emplace(key, value);
  }
  for (const auto& [key, value] : flat.values) CheckKey(kind, value);
  return flat;
}

}  // namespace carina
