#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace carina {

// Names that users type are ASCII, and their case does not matter.
std::string LowerCase(std::string_view text);
bool SameName(std::string_view a, std::string_view b);

// The name that `typed` most likely stands for, or an empty string if none is close.
std::string NearestName(std::string_view typed, const std::vector<std::string>& names);

// The end of a message about an unknown name: "did you mean 'x'?", or else "choose from a, b, c".
std::string DidYouMean(std::string_view typed, const std::vector<std::string>& names);

// The `name` member of each item.
template <typename Items>
std::vector<std::string> NamesOf(const Items& items) {
  std::vector<std::string> names;
  for (const auto& item : items) names.emplace_back(item.name);
  return names;
}

}  // namespace carina
