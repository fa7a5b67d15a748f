#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/bytes.h"
#include "core/self_test/unproven_uses.h"

namespace carina {

// A small model that shows whether a board does one thing right.
struct Probe {
  std::string name;
  Bytes model;
  // What it is for, if that is more than its operators. It is left out where the compiler makes no such use.
  std::optional<UnprovenUse> use;
  // The optional pass that it is for. Disabling that avoids what it tests.
  std::string pass;
  // Without a pass, leaving this type of operator on the CPU does.
  std::string operator_type;
  bool in_little_sram = false;  // It shows its use only where its maps do not fit.
};

// The same models on every platform.
std::vector<Probe> Probes();

}  // namespace carina
