#include "os/flags.h"

#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "core/config/quantity.h"
#include "core/config/spelling.h"

namespace carina {
namespace {

void DeclareFlag(CLI::App& app, const Flag& flag) {
  const auto take = [&flag](const CLI::results_t& values) {
    try {
      for (const std::string& value : values) flag.take(value);
    } catch (const Error& error) {
      throw UsageError("{}: {}", flag.Spellings().back(), error.what());
    }
    return true;
  };
  CLI::Option* option = flag.value_name.empty() && !flag.positional()
                            ? app.add_flag_function(
                                  flag.names, [take](int64_t on) { take(CLI::results_t(on > 0 ? 1 : 0)); }, flag.help)
                            : app.add_option(flag.names, take, flag.help)->type_name(flag.value_name);
  if (flag.positional()) option->required();
  if (!flag.variable.empty()) option->envname(flag.variable);
  if (flag.value_name.empty()) return;
  option->multi_option_policy(flag.repeats ? CLI::MultiOptionPolicy::TakeAll : CLI::MultiOptionPolicy::TakeLast);
}

// `--input a b` becomes `--input a --input b`, but leaves enough words for the positional arguments.
std::vector<std::string> SpreadLists(const std::deque<Flag>& flags, std::span<char* const> arguments) {
  struct Word {
    std::string text, list;  // `list` is the repeating option that this bare word follows.
  };
  std::vector<Word> words;
  auto missing = std::ranges::count_if(flags, &Flag::positional);
  std::string list;
  bool is_value = false;
  for (const std::string text : arguments) {
    const bool is_option = !is_value && text.starts_with('-');
    words.push_back({text, is_value || is_option ? "" : list});
    if (!is_value && !is_option && list.empty()) --missing;
    is_value = false;
    if (!is_option) continue;
    const auto flag =
        std::ranges::find_if(flags, [&](const Flag& f) { return std::ranges::count(f.Spellings(), text); });
    is_value = flag != flags.end() && !flag->value_name.empty();
    list = is_value && flag->repeats ? text : "";
  }
  std::vector<std::string> reversed;  // As CLI11 wants them.
  for (auto word = words.rbegin(); word != words.rend(); ++word) {
    reversed.push_back(word->text);
    if (!word->list.empty() && missing-- <= 0) reversed.push_back(word->list);
  }
  return reversed;
}

UsageError UnknownArgument(const std::deque<Flag>& flags, const std::string& argument) {
  if (!argument.starts_with('-')) return UsageError("unexpected argument '{}'", argument);
  std::vector<std::string> names;
  for (const Flag& flag : flags) std::ranges::copy(flag.Spellings(), std::back_inserter(names));
  const std::string name = argument.substr(0, argument.find('='));
  const auto longer = std::ranges::find_if(names, [&](const std::string& other) { return other.starts_with(name); });
  const std::string nearest = longer != names.end() ? *longer : NearestName(name, names);
  return UsageError("unknown option {}{}", name, nearest.empty() ? "" : "; did you mean " + nearest + "?");
}

}  // namespace

std::vector<std::string> Flag::Spellings() const { return CLI::detail::split(names, ','); }

Flag& Flags::Switch(const std::string& names, bool& out, const std::string& help) {
  return Add({names, "", help, [&out](const std::string&) { out = true; }});
}

Flag& Flags::Text(const std::string& names, const std::string& value_name, std::string& out, const std::string& help) {
  return Value(names, value_name, out, std::identity(), help);
}

Flag& Flags::List(const std::string& names, const std::string& value_name, std::vector<std::string>& out,
                  const std::string& help) {
  return Add({names, value_name, help, [&out](const std::string& text) { out.push_back(text); }, true});
}

Flag& Flags::Choice(const std::string& names, const std::vector<std::string>& choices,
                    const std::function<void(int)>& take, const std::string& help) {
  const auto choose = [choices, take](const std::string& text) {
    const auto found = std::ranges::find_if(choices, [&](const std::string& name) { return SameName(name, text); });
    if (found == choices.end()) throw UsageError("'{}' is unknown; {}", text, DidYouMean(text, choices));
    take(static_cast<int>(found - choices.begin()));
  };
  return Add({names, fmt::to_string(fmt::join(choices, "|")), help, choose, false, "", choices});
}

Flag& Flags::Count(const std::string& names, int& out, int least, int most, const std::string& help) {
  const auto parse = [least, most](const std::string& text) {
    const int64_t count = ParseCount(text);
    if (count < least || count > most) throw UsageError("{} is not from {} to {}", count, least, most);
    return static_cast<int>(count);
  };
  return Value(names, "N", out, parse, help);
}

bool Flags::Parse(const std::string& command, const std::string& summary, const std::string& examples,
                  std::span<char* const> arguments) const {
  CLI::App app(summary, command);
  app.allow_extras();
  app.allow_windows_style_options(false);  // "/models/a.tflite" is a path there too.
  app.get_formatter()->column_width(36);
  if (!examples.empty()) app.footer("Examples:\n" + examples);
  for (const Flag& flag : flags_) DeclareFlag(app, flag);
  try {
    app.parse(SpreadLists(flags_, arguments));
  } catch (const CLI::CallForHelp&) {
    fmt::print("{}", app.help());
    return false;
  } catch (const CLI::ParseError& error) {
    if (app.remaining().empty()) throw UsageError("{}", error.what());
  }
  for (const std::string& extra : app.remaining()) {
    if (extra != "--") throw UnknownArgument(flags_, extra);
  }
  return true;
}

}  // namespace carina
