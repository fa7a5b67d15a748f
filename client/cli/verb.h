#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "os/flags.h"

namespace carina::client {

// The exit statuses, beside kUsageStatus.
inline constexpr int kInputStatus = 1, kGateStatus = 3, kServerStatus = 4, kInternalStatus = 70;

// One verb of `carina`. Its file ends with:
//
//   const VerbEntry& kNameVerb = RegisterVerb<NameVerb>("name", "What it does", "  carina name example\n");
class Verb {
 public:
  virtual ~Verb() = default;

  // Binds flags to members.
  virtual void Declare(Flags& flags) = 0;

  // Returns the exit status. An exception is printed, and its type decides the status: InputError gives 1.
  virtual int Run() = 0;
};

struct VerbEntry {
  std::string name, summary, examples;
  std::function<std::unique_ptr<Verb>()> make;
};

// In the order of their names.
const std::vector<const VerbEntry*>& Verbs();

const VerbEntry& RegisterVerb(VerbEntry entry);

template <typename T>
const VerbEntry& RegisterVerb(const char* name, const char* summary, const char* examples) {
  return RegisterVerb({name, summary, examples, [] { return std::make_unique<T>(); }});
}

}  // namespace carina::client
