#include "client/cli/gates.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/config/quantity.h"
#include "proto/convert/report.h"

namespace carina::client {
namespace {

// Each of these says what a figure leaves out, or is empty if the figure is whole.

std::string MissingFromLatency(const v1::Report& report) {
  if (const int count = report.time().untimed_operators(); count > 0) {
    return fmt::format("the time of {} operator{} on the CPU{}{}", count, count == 1 ? "" : "s",
                       report.target().cpu().empty() ? ", whose core only --board gives" : "",
                       report.npu_runs() > 0 ? "; --max-npu-latency judges the NPU's share alone" : "");
  }
  return report.has_loop() ? "all but one trip of a loop; --max-npu-latency judges that one" : "";
}

std::string MissingFromSram(const v1::Report& report) {
  if (report.missing_kernels().empty() || report.target().placement() == v1::PLACEMENT_DEDICATED_SRAM) return "";
  return fmt::format("the memory of a kernel for {}, which TFLite Micro lacks", report.missing_kernels(0));
}

}  // namespace

void Gates::Declare(Flags& flags) {
  flags.Value("--max-cpu-ops", "N", max_cpu_operators_, ParseCount, "Gate: operators that may stay on the CPU");
  flags.Value("--max-latency", "TIME", max_latency_seconds_, ParseSeconds,
              "Gate: the NPU's and the CPU's time, such as 5ms. A CPU operator with no estimate misses it");
  flags.Value("--max-npu-latency", "TIME", max_npu_latency_seconds_, ParseSeconds,
              "Gate: the NPU's share of the latency alone");
  flags.Value("--max-sram", "BYTES", max_sram_bytes_, ParseBytes,
              "Gate: everything in SRAM, without steering the schedule");
  flags.Value("--max-flash", "BYTES", max_flash_bytes_, ParseBytes, "Gate: the compiled file, such as 2MiB");
}

std::vector<std::string> Gates::Misses(const v1::Report& report) const {
  if (any()) RequireFigures(report, "a gate");
  // A figure that is absent reads as 0, which would pass every gate.
  if (any() && report.has_target() && !report.has_time()) {
    throw InputError("the server's report lacks the totals that a gate judges; upgrade the server");
  }
  std::vector<std::string> misses;
  const auto check = [&](std::string_view what, auto value, const auto& limit, std::string_view flag, auto format,
                         const std::string& left_out = "") {
    if (limit && value > *limit) {
      misses.push_back(fmt::format("{}: {}, but {} allows {}", what, format(value), flag, format(*limit)));
    } else if (limit && !left_out.empty()) {
      misses.push_back(
          fmt::format("{}: {} cannot be shown to hold, as {} leaves out {}", what, flag, format(value), left_out));
    }
  };
  const auto exact_bytes = [](int64_t bytes) { return FormatCount(bytes) + " bytes"; };
  const bool is_all_cpu = report.npu_runs() == 0 && !report.cpu_operators().empty();
  check("CPU operators", report.cpu_operators_size(), max_cpu_operators_, "--max-cpu-ops", FormatCount);
  check("latency", report.latency_seconds() + report.time().cpu_seconds(), max_latency_seconds_, "--max-latency",
        FormatSeconds, MissingFromLatency(report));
  check("latency", report.latency_seconds(), max_npu_latency_seconds_, "--max-npu-latency", FormatSeconds,
        is_all_cpu ? "the whole model, which runs on the CPU" : "");
  check("SRAM", report.total_sram_bytes(), max_sram_bytes_, "--max-sram", exact_bytes, MissingFromSram(report));
  check("flash", report.artifact_bytes(), max_flash_bytes_, "--max-flash", exact_bytes);
  return misses;
}

}  // namespace carina::client
