#pragma once

#include <cstdint>
#include <string_view>

namespace carina {

// The instructions of one form of a kernel, as a line that was fitted to counts of the real one.
struct KernelRate {
  std::string_view name;  // The operator's.
  std::string_view form;  // The type of its data, and whether it broadcasts, as in "int8" or "float32 broadcast".
  double fixed = 0, per_element = 0, per_tap = 0;
};

// Null if that form was not measured.
const KernelRate* FindKernelRate(std::string_view name, std::string_view form);

}  // namespace carina
