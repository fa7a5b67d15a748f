#pragma once

// Reads the values of a section. Each complaint is an InputError that names the file, line and key.

#include <algorithm>
#include <optional>
#include <span>
#include <string_view>

#include "core/base/error.h"
#include "core/config/ini.h"
#include "core/config/quantity.h"
#include "core/config/spelling.h"

namespace carina {

template <typename Parse>
auto ReadKey(const IniSection& section, std::string_view key, Parse parse)
    -> std::optional<decltype(parse(std::string_view()))> {
  const auto found = section.values.find(LowerCase(key));
  if (found == section.values.end()) return std::nullopt;
  try {
    return parse(found->second.text);
  } catch (const InputError& error) {
    throw InputError("{}: {}: {}", found->second.place, found->second.key, error.what());
  }
}

template <typename Parse>
auto RequireKey(const IniSection& section, std::string_view key, Parse parse) {
  const auto value = ReadKey(section, key, parse);
  if (!value) throw InputError("{}: {} lacks the key {}", section.place, section.name, key);
  return *value;
}

// The index of one of `names`.
inline int ParseChoice(std::string_view text, std::span<const std::string_view> names) {
  const auto found = std::ranges::find_if(names, [&](std::string_view name) { return SameName(name, text); });
  if (found == names.end())
    throw InputError("'{}' is unknown; {}", text, DidYouMean(text, {names.begin(), names.end()}));
  return static_cast<int>(found - names.begin());
}

inline double ParseClock(std::string_view text) {
  const double hertz = ParseHertz(text);
  if (hertz < 1e5 || hertz > 1e11)
    throw InputError("{} Hz is no processor's clock; write 400e6 or 400MHz for 400 MHz", hertz);
  return hertz;
}

}  // namespace carina
