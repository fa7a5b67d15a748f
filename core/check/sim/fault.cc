#include "core/check/sim/fault.h"

namespace carina::sim {

void ThrowFault(Rule rule, fmt::string_view format, fmt::format_args args) {
  throw Fault(rule, "{}", fmt::vformat(format, args));
}

}  // namespace carina::sim
