#include "core/frontend/common/cut.h"

#include <fmt/format.h>

#include <charconv>

#include "core/config/spelling.h"

namespace carina {
namespace {

int FindTensor(const std::string& wanted, const std::vector<std::string>& names) {
  std::vector<int> found;
  for (int index = 0; index < std::ssize(names); ++index) {
    if (names[index] == wanted) found.push_back(index);
  }
  if (found.size() > 1) {
    throw InputError("{} tensors are called '{}'; give the number of one: {}", found.size(), wanted,
                     fmt::join(found, ", "));
  }
  if (!found.empty()) return found.front();
  size_t number = 0;
  const auto [end, error] = std::from_chars(wanted.data(), wanted.data() + wanted.size(), number);
  if (error == std::errc() && end == wanted.data() + wanted.size() && number < names.size())
    return static_cast<int>(number);
  // A converter joins the names of the operators that it fuses, and users tend to type one of them.
  const auto longer = std::ranges::find_if(names, [&](const std::string& name) {
    return !wanted.empty() && (name.starts_with(wanted + ";") || name.ends_with(wanted));
  });
  const std::string nearest = longer != names.end() ? *longer : NearestName(wanted, names);
  throw InputError("the model has no tensor '{}' to end at; {}", wanted,
                   nearest.empty() ? "'carina compile --layers' names the result of each operator"
                                   : fmt::format("did you mean '{}'?", nearest));
}

}  // namespace

std::vector<int> FindTensors(std::span<const std::string> wanted, const std::vector<std::string>& names) {
  constexpr size_t kMaxOutputs = 256;
  if (wanted.size() > kMaxOutputs) throw InputError("at most {} outputs can be named", kMaxOutputs);
  std::vector<int> tensors;
  for (const std::string& name : wanted) {
    const int tensor = FindTensor(name, names);
    if (std::ranges::count(tensors, tensor) > 0) throw InputError("the output '{}' is named twice", name);
    tensors.push_back(tensor);
  }
  return tensors;
}

}  // namespace carina
