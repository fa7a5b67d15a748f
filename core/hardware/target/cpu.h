#pragma once

#include <string>

namespace carina {

// The core that runs the operators which the NPU does not.
struct Cpu {
  std::string core;  // As in "cortex-m55". Empty if it is not known.
  double clock_hz = 0;
};

}  // namespace carina
