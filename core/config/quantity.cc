#include "core/config/quantity.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <initializer_list>
#include <optional>

#include "core/base/error.h"
#include "core/config/spelling.h"

namespace carina {
namespace {

struct Unit {
  std::string_view name;
  double factor;
};

constexpr double kKibi = 1024, kMebi = kKibi * kKibi, kGibi = kMebi * kKibi, kTebi = kGibi * kKibi;

// Whether `separator` splits the digits into thousands, as in "393,216".
bool IsGrouped(std::string_view digits, char separator) {
  if (digits.size() < 5 || digits.size() % 4 == 0 || digits[0] == '0') return false;
  for (size_t i = 0; i < digits.size(); ++i) {
    const bool digit = digits[i] >= '0' && digits[i] <= '9';
    if ((digits.size() - i) % 4 == 0 ? digits[i] != separator : !digit) return false;
  }
  return true;
}

std::optional<double> ParseNumber(std::string number) {
  std::ranges::replace(number, ',', '.');
  const bool hexadecimal = number.starts_with("0x");
  const char* const end = number.data() + number.size();
  double value = 0;
  const auto [stop, error] = std::from_chars(number.data() + (hexadecimal ? 2 : 0), end, value,
                                             hexadecimal ? std::chars_format::hex : std::chars_format::general);
  if (error != std::errc() || stop != end || !std::isfinite(value) || value < 0) return std::nullopt;
  return value;
}

// With `large`, a bare number is expected to run into thousands, so "1,024" is grouped and "1.024" is suspect.
double ParseQuantity(std::string_view text, std::initializer_list<Unit> units, bool large, std::string_view expected) {
  std::string compact = LowerCase(text);
  std::erase_if(compact, [](char letter) { return letter == ' ' || letter == '_'; });
  for (const Unit& unit : units) {
    if (!compact.ends_with(unit.name) || (compact.starts_with("0x") && !unit.name.empty())) continue;
    std::string number = compact.substr(0, compact.size() - unit.name.size());
    const bool whole = large && unit.factor == 1;
    if (IsGrouped(number, whole ? '.' : ',') && (whole || !unit.name.empty())) {
      throw InputError("'{}' is ambiguous: write it with a decimal point only, and no mark between thousands", text);
    }
    if (whole && IsGrouped(number, ',')) std::erase(number, ',');
    const std::optional<double> value = ParseNumber(number);
    if (value && (!whole || *value == std::floor(*value))) return *value * unit.factor;
  }
  throw InputError("'{}' is not {}", text, expected);
}

int64_t ToWhole(double value, std::string_view text) {
  if (value > 0x1p53) throw InputError("'{}' is too large", text);
  return static_cast<int64_t>(value);
}

std::string ThreeDigits(double value, std::string_view unit) {
  return fmt::format("{:.{}f} {}", value, value < 9.995 ? 2 : (value < 99.95 ? 1 : 0), unit);
}

}  // namespace

int64_t ParseCount(std::string_view text) {
  return ToWhole(ParseQuantity(text, {{"", 1}}, true, "a whole number"), text);
}

int64_t ParseBytes(std::string_view text) {
  // clang-format off
  const double value = ParseQuantity(text, {{"", 1}, {"b", 1}, {"bytes", 1},
                                            {"k", kKibi}, {"kb", kKibi}, {"ki", kKibi}, {"kib", kKibi},
                                            {"m", kMebi}, {"mb", kMebi}, {"mi", kMebi}, {"mib", kMebi},
                                            {"g", kGibi}, {"gb", kGibi}, {"gi", kGibi}, {"gib", kGibi},
                                            {"t", kTebi}, {"tb", kTebi}, {"ti", kTebi}, {"tib", kTebi}},
                                     true, "a size such as 393216 or 384KiB");
  // clang-format on
  return ToWhole(value, text);
}

double ParseRatio(std::string_view text) {
  return ParseQuantity(text, {{"", 1}, {"%", 0.01}}, false, "a number such as 0.125");
}

double ParseHertz(std::string_view text) {
  return ParseQuantity(text, {{"", 1}, {"hz", 1}, {"khz", 1e3}, {"mhz", 1e6}, {"m", 1e6}, {"ghz", 1e9}, {"g", 1e9}},
                       true, "a frequency such as 400e6 or 400MHz");
}

double ParseSeconds(std::string_view text) {
  return ParseQuantity(text, {{"us", 1e-6}, {"µs", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"min", 60}, {"h", 3600}}, false,
                       "a time such as 5ms, 250us or 2s");
}

std::string FormatBytes(int64_t bytes) {
  const auto value = static_cast<double>(bytes);
  if (value < kKibi) return fmt::format("{} B", bytes);
  if (value < kMebi) return ThreeDigits(value / kKibi, "KiB");
  return value < kGibi ? ThreeDigits(value / kMebi, "MiB") : ThreeDigits(value / kGibi, "GiB");
}

std::string FormatSeconds(double seconds) {
  if (seconds < 1e-3) return ThreeDigits(seconds * 1e6, "us");
  return seconds < 1 ? ThreeDigits(seconds * 1e3, "ms") : ThreeDigits(seconds, "s");
}

std::string FormatCount(int64_t count) {
  std::string text = std::to_string(count);
  for (auto at = std::ssize(text) - 3; at > (count < 0 ? 1 : 0); at -= 3) text.insert(at, ",");
  return text;
}

}  // namespace carina
