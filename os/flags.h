#pragma once

// A command line, declared as plain data. CLI11 parses it, and is so slow to compile that flags.cc alone includes it.

#include <deque>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/base/error.h"

namespace carina {

// The command line is at fault: exit status 2.
class UsageError : public Error {
 public:
  using Error::Error;
};

inline constexpr int kUsageStatus = 2;

struct Flag {
  std::string names;       // "-o,--output"; without a dash, a positional argument, which is required.
  std::string value_name;  // As in "FILE". Empty for a switch.
  std::string help;
  std::function<void(const std::string&)> take;  // Called for each value. An Error from it is a usage error.
  bool repeats = false;                          // Else the last value wins.
  std::string variable;                          // Of the environment, read when the flag is absent.
  std::vector<std::string> choices;              // For shell completion.

  bool positional() const { return !names.starts_with('-'); }
  // Each name of an option, as in "-o".
  std::vector<std::string> Spellings() const;
};

// The destinations must outlive the call of Parse().
class Flags {
 public:
  Flag& Add(Flag flag) { return flags_.emplace_back(std::move(flag)); }

  Flag& Switch(const std::string& names, bool& out, const std::string& help);
  Flag& Text(const std::string& names, const std::string& value_name, std::string& out, const std::string& help);
  // Takes `--input a --input b` and `--input a b`.
  Flag& List(const std::string& names, const std::string& value_name, std::vector<std::string>& out,
             const std::string& help);
  // `take` gets the index of the choice, which may be typed in any case.
  Flag& Choice(const std::string& names, const std::vector<std::string>& choices, const std::function<void(int)>& take,
               const std::string& help);
  // A whole number from `least` to `most`.
  Flag& Count(const std::string& names, int& out, int least, int most, const std::string& help);

  // `parse` is a function such as ParseBytes.
  template <typename T, typename Parse>
  Flag& Value(const std::string& names, const std::string& value_name, T& out, Parse parse, const std::string& help) {
    return Add({names, value_name, help, [&out, parse](const std::string& text) { out = parse(text); }});
  }

  std::deque<Flag>& all() { return flags_; }

  // `arguments` leaves out the program's name. Returns false if it printed the help. Throws UsageError.
  bool Parse(const std::string& command, const std::string& summary, const std::string& examples,
             std::span<char* const> arguments) const;

 private:
  std::deque<Flag> flags_;
};

}  // namespace carina
