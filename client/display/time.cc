#include "client/display/time.h"

#include <fmt/format.h>

#include "core/config/quantity.h"

namespace carina::client {

std::string TotalTimeText(const v1::InferenceTime& time) {
  return (time.untimed_operators() > 0 ? "at least " : "") + FormatSeconds(time.total_seconds());
}

std::string CpuTimeText(const v1::InferenceTime& time, const v1::Target& target) {
  if (target.cpu().empty()) return "not known: it depends on the core, which --board gives";
  const std::string core = fmt::format("the {} at {:g} MHz", target.cpu(), target.cpu_clock_hz() / 1e6);
  const int untimed = time.untimed_operators();
  if (untimed == 0) return fmt::format("{} on {}: a rough estimate", FormatSeconds(time.cpu_seconds()), core);
  const std::string gap =
      fmt::format("{} no estimate", untimed == 1 ? "1 operator has" : fmt::format("{} operators have", untimed));
  if (time.cpu_seconds() == 0) return fmt::format("not known: {} for {}", gap, core);
  return fmt::format("at least {} on {}: {}", FormatSeconds(time.cpu_seconds()), core, gap);
}

}  // namespace carina::client
