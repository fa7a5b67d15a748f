#include "core/config/ini.h"

#include <algorithm>
#include <boost/algorithm/string/erase.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <ranges>

#include "core/base/error.h"
#include "core/config/spelling.h"

namespace carina {
namespace {

constexpr size_t kMaxFileBytes = 1 << 20;
constexpr size_t kMaxSections = 1000;

std::string_view Trim(std::string_view text, std::string_view marks = " \t") {
  const size_t begin = text.find_first_not_of(marks);
  return begin == std::string_view::npos ? "" : text.substr(begin, text.find_last_not_of(marks) + 1 - begin);
}

// `bytes` start with the byte-order mark.
std::string Utf8OfUtf16(std::string_view bytes) {
  const size_t high = bytes[0] == '\xFE' ? 0 : 1;
  std::u16string units(bytes.size() / 2, 0);
  for (size_t i = 0; i < units.size(); ++i) {
    units[i] = static_cast<uint8_t>(bytes[2 * i + high]) << 8 | static_cast<uint8_t>(bytes[2 * i + 1 - high]);
  }
  return boost::locale::conv::utf_to_utf<char>(units);
}

size_t OpenSection(std::vector<IniSection>& sections, std::string_view line, const std::string& place) {
  if (!line.ends_with(']')) throw InputError("{}: '{:.60}' lacks its closing ']'", place, line);
  const std::string_view name = Trim(line.substr(1, line.size() - 2));
  const auto known =
      std::ranges::find_if(sections, [&](const IniSection& other) { return SameName(other.name, name); });
  if (known != sections.end()) return known - sections.begin();
  if (sections.size() == kMaxSections) throw InputError("{}: more than {} sections", place, kMaxSections);
  sections.push_back({.name = std::string(name), .place = place});
  return sections.size() - 1;
}

void AddValue(IniSection& section, std::string_view line, const std::string& place) {
  const size_t mark = line.find_first_of("=:");
  if (mark == std::string_view::npos) throw InputError("{}: expected key=value, found '{:.60}'", place, line);
  const IniValue value{.key = std::string(Trim(line.substr(0, mark))),
                       .text = std::string(Trim(line.substr(mark + 1), " \t\"'")),
                       .place = place};
  const IniValue& first = section.values.emplace(LowerCase(value.key), value).first->second;
  if (first.text != value.text) {
    throw InputError("{}: {} is already set to '{}' at {}", place, value.key, first.text, first.place);
  }
}

}  // namespace

std::string WithoutInvisibles(std::string text) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) text = Utf8OfUtf16(text);
  boost::erase_all(text, "\uFEFF");
  boost::replace_all(text, "\u00A0", " ");
  boost::replace_all(text, "\r\n", "\n");
  std::ranges::replace(text, '\r', '\n');
  return text;
}

std::vector<IniSection> ParseIni(const ConfigFile& file) {
  if (file.text.size() > kMaxFileBytes) throw InputError("{}: a configuration file may hold 1 MiB at most", file.name);
  const std::string text = WithoutInvisibles(file.text);
  if (text.find('\0') != std::string::npos) {
    throw InputError("{} is not text in UTF-8, or in UTF-16 with a byte-order mark; save it as UTF-8", file.name);
  }
  std::vector<IniSection> sections;
  size_t current = 0;
  int number = 0;
  for (const auto& raw : std::views::split(text, '\n')) {
    ++number;
    std::string_view line(raw.begin(), raw.end());
    line = Trim(line.substr(0, line.find_first_of(";#")));
    if (line.empty()) continue;
    const std::string place = fmt::format("{}:{}", file.name, number);
    if (line.starts_with('[')) {
      current = OpenSection(sections, line, place);
    } else if (sections.empty()) {
      throw InputError("{}: '{:.60}' comes before any section, such as [System_Config.NAME]", place, line);
    } else {
      AddValue(sections[current], line, place);
    }
  }
  if (sections.empty()) throw InputError("{} has no sections; is it empty?", file.name);
  for (IniSection& section : sections) section.file = file.name;
  return sections;
}

}  // namespace carina
