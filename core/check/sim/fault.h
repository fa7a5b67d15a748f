#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include "core/base/error.h"

namespace carina::sim {

// What a compiled model can get wrong. docs/verifying.md describes each.
enum class Rule : uint8_t {
  // Found by reading the commands.
  kField,
  kUnset,
  kKernel,
  kPrecision,
  kAlignment,
  kOverlap,
  kLut,
  kBlock,
  kShram,
  kBuffers,
  kChain,
  kDma,
  kDmaWait,
  kKernelWait,
  kBlockdep,
  kStream,
  kPrecedent,
  // Found in the file around them.
  kPayload,
  kPlan,
  // Found by running them.
  kWeights,
  kUndefined,
  kUnknown,
  kLimit,
};

constexpr std::string_view NameOf(Rule rule) {
  constexpr std::string_view kNames[] = {"field",    "unset",       "kernel",    "precision", "alignment", "overlap",
                                         "lut",      "block",       "shram",     "buffers",   "chain",     "dma",
                                         "dma-wait", "kernel-wait", "blockdep",  "stream",    "precedent", "payload",
                                         "plan",     "weights",     "undefined", "unknown",   "limit"};
  return kNames[static_cast<int>(rule)];
}

// A compiled model that the hardware would not run, or not to a known result. The message leaves out the rule's name.
class Fault : public InputError {
 public:
  template <typename... Args>
  Fault(Rule rule, fmt::format_string<Args...> format, Args&&... args)
      : InputError(format, std::forward<Args>(args)...), rule_(rule) {}

  Rule rule() const { return rule_; }

  // The same fault, with its place in front.
  Fault At(std::string_view place) const { return {rule_, "{}: {}", place, what()}; }

 private:
  Rule rule_;
};

[[noreturn]] void ThrowFault(Rule rule, fmt::string_view format, fmt::format_args args);

template <typename... Args>
void Require(bool condition, Rule rule, fmt::format_string<Args...> format, Args&&... args) {
  if (!condition) [[unlikely]] {
    ThrowFault(rule, format, fmt::make_format_args(args...));
  }
}

}  // namespace carina::sim
