#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace carina {

// An exception whose message is formatted in place: `throw InputError("tensor {} is empty", index)`.
class Error : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

// The model, the configuration or an option is at fault. The message names the cause, for the user.
class InputError : public Error {
 public:
  using Error::Error;
};

// A fault of our own. It fails one job only.
class InternalError : public Error {
 public:
  using Error::Error;
};

// The job's stop token was triggered.
class Cancelled : public Error {
 public:
  Cancelled() : Error("cancelled") {}
};

// A valid operator that has no exact NPU form. It never leaves the compiler: the operator stays on the CPU, and the
// message, a clause such as "its weights are not constant", becomes the diagnostic.
class Unsupported : public Error {
 public:
  using Error::Error;

  // Adds what the user could change, as an imperative clause.
  Unsupported&& Remedy(std::string text) && {
    remedy_ = std::move(text);
    return std::move(*this);
  }
  const std::string& remedy() const { return remedy_; }

 private:
  std::string remedy_;
};

}  // namespace carina

// Guards an invariant, in release builds too. The arguments after the condition are a format and its values.
#define CARINA_CHECK(condition, ...)              \
  do {                                            \
    if (!(condition)) [[unlikely]]                \
      throw ::carina::InternalError(__VA_ARGS__); \
  } while (false)
