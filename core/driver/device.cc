#include "core/driver/device.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/math.h"
#include "core/driver/standalone.h"
#include "core/formats/firmware/arena.h"
#include "core/formats/firmware/kernel_time.h"
#include "core/formats/firmware/kernels.h"
#include "core/formats/tflite/file.h"

namespace carina {
namespace {

// TFLite Micro runs neither the raw format nor separate I/O regions. The application then holds the plain buffers.
Footprint FootprintWithoutRuntime(const Report& report, const CompileOptions& options) {
  Footprint footprint{report.arena_bytes, report.sram_bytes,
                      options.format == ArtifactFormat::kRaw ? report.flash_bytes : report.artifact_bytes};
  for (const BufferReport& buffer : report.buffers) {
    if (options.separate_io_regions && (buffer.purpose == "input" || buffer.purpose == "output"))
      footprint.arena_bytes += RoundUp(buffer.size_bytes, options.tensor_alignment);
  }
  return footprint;
}

Footprint StandaloneFootprint(ByteView artifact, const Report& report) {
  if (!report.cpu_operators.empty()) {
    const OperatorNote& first = report.cpu_operators.front();
    throw InputError(
        "C without an interpreter needs a model that is wholly on the NPU, but operator {} {}{} on the CPU: {}; {}",
        first.index, first.type,
        report.cpu_operators.size() == 1 ? " stays"
                                         : fmt::format(" is the first of {} that stay", report.cpu_operators.size()),
        first.reason, first.remedy.empty() ? "write a .tflite instead" : first.remedy);
  }
  const StandaloneModel model = StandaloneOf(verify::LoadArtifact(artifact));
  return {model.arena_bytes, model.fast_scratch_bytes, std::ssize(model.payload) + std::ssize(model.constants)};
}

// The report's notes and the file's CPU operators are in the same order.
void AddCpuTime(const tflite::Model& model, const Cpu& cpu, Report& report) {
  if (report.passed_through) return;
  const CpuTime time = CpuTimeOf(model, cpu);
  report.cpu_seconds = time.seconds;
  report.untimed_operators = time.untimed_operators;
  auto note = report.cpu_operators.begin();
  for (const std::vector<std::optional<double>>& subgraph : time.operators) {
    for (const std::optional<double>& seconds : subgraph) {
      CARINA_CHECK(note != report.cpu_operators.end(), "the file has a CPU operator that the report lacks");
      (note++)->cpu_seconds = seconds;
    }
  }
}

using QuietAttempt = std::function<CompileResult(const CompileOptions&)>;

// The result with the least total. The smallest plan need not give it: thin stripes take many commands, which lie in
// SRAM too if the model does.
CompileResult LeastInSram(CompileOptions options, const QuietAttempt& attempt) {
  options.sram_budget_bytes = 0;
  options.budget_is_advisory = true;
  CompileResult least = attempt(options);
  if (least.status != CompileStatus::kOk) return least;
  const Report smallest = std::move(least.report);
  // Once more in the budget that this found, so that there is no warning.
  options.sram_budget_bytes = smallest.sram_bytes;
  options.budget_is_advisory = false;
  least = attempt(options);
  if (options.target.mode != MemoryMode::kSramOnly) return least;
  const int64_t fixed_bytes = smallest.total_sram_bytes - smallest.sram_bytes - smallest.command_bytes;
  for (const FrontPoint& point : smallest.front) {
    if (point.sram_bytes <= smallest.sram_bytes) continue;
    if (point.sram_bytes + fixed_bytes >= least.report.total_sram_bytes) break;
    options.sram_budget_bytes = point.sram_bytes;
    CompileResult other = attempt(options);
    if (other.status == CompileStatus::kOverBudget) continue;
    if (other.status != CompileStatus::kOk) return other;
    if (other.report.total_sram_bytes < least.report.total_sram_bytes) least = std::move(other);
  }
  return least;
}

// The fastest result found whose total is within `size_bytes`, or else the smallest there is.
CompileResult FitToSram(CompileOptions options, int64_t size_bytes, const QuietAttempt& attempt) {
  const bool has_tighter_budget = options.sram_budget_bytes.value_or(size_bytes) < size_bytes;
  if (!has_tighter_budget) {
    options.sram_budget_bytes = size_bytes;
    options.budget_is_advisory = false;
  }
  CompileResult result = attempt(options);
  if (result.report.passed_through || (has_tighter_budget && result.status != CompileStatus::kOk)) return result;

  options.budget_is_advisory = false;
  // The runtime puts some buffers into the plan's gaps, so a smaller plan may save less than it seems. Each further
  // try therefore gives up twice as much.
  for (int64_t factor = 1; result.status == CompileStatus::kOk; factor *= 2) {
    const int64_t excess = result.report.total_sram_bytes - size_bytes;
    if (excess <= 0) return result;
    options.sram_budget_bytes = result.report.sram_bytes - factor * excess;
    if (options.sram_budget_bytes < 0) break;
    result = attempt(options);
  }
  if (result.status != CompileStatus::kOk && result.status != CompileStatus::kOverBudget) return result;
  return LeastInSram(options, attempt);
}

// Empty if it fits.
std::string MisfitOf(const Report& report, const CompileOptions& options) {
  if (report.total_sram_bytes > options.sram_size_bytes.value_or(INT64_MAX)) {
    const int64_t model_bytes =
        options.target.mode == MemoryMode::kSramOnly ? report.total_sram_bytes - report.runtime_arena_bytes : 0;
    const std::string parts =
        report.passed_through || options.target.mode == MemoryMode::kDedicatedSram
            ? ""
            : fmt::format(". The planned tensors take {}, and the runtime adds {}{}", report.sram_bytes,
                          report.runtime_arena_bytes - report.sram_bytes,
                          model_bytes > 0
                              ? fmt::format("; this memory mode also keeps the model's {} there", model_bytes)
                              : "");
    return fmt::format("the model needs at least {} bytes of SRAM in all, and there are {}{}", report.total_sram_bytes,
                       *options.sram_size_bytes, parts);
  }
  if (report.artifact_bytes > options.flash_size_bytes.value_or(INT64_MAX)) {
    return fmt::format("the compiled model takes {} bytes of flash, and there are {}", report.artifact_bytes,
                       *options.flash_size_bytes);
  }
  return "";
}

}  // namespace

void AddDeviceNeeds(ByteView artifact, const CompileOptions& options, PassRunner& runner, Report& report) {
  report.artifact_bytes = std::ssize(artifact);
  Footprint footprint = FootprintWithoutRuntime(report, options);
  if (options.format == ArtifactFormat::kStandalone) footprint = StandaloneFootprint(artifact, report);
  if (options.format == ArtifactFormat::kTflite) {
    const tflite::Model model = tflite::Read(artifact);
    AddCpuTime(model, options.cpu, report);
    if (!options.separate_io_regions) {
      footprint = FootprintOf(model, report.artifact_bytes);
      report.missing_kernels = KernelsOf(model).missing;
    }
  }
  report.runtime_arena_bytes = footprint.arena_bytes;
  report.total_sram_bytes = footprint.SramBytes(options.target.mode);
  for (const std::string& kernel : report.missing_kernels) {
    runner.Diagnose(Severity::kWarning,
                    fmt::format("TFLite Micro has no kernel for {}, so this model runs there only if the firmware "
                                "brings its own",
                                kernel));
  }
}

CompileResult FitToDevice(const CompileOptions& options, const CompileEvents& events, const CompileAttempt& attempt) {
  if (!options.sram_size_bytes && !options.flash_size_bytes) return attempt(options, events);
  const auto attempt_quietly = [&](const CompileOptions& changed) {
    return attempt(changed, {.on_pass = events.on_pass, .on_dump = events.on_dump});
  };
  CompileResult result = options.sram_size_bytes ? FitToSram(options, *options.sram_size_bytes, attempt_quietly)
                                                 : attempt_quietly(options);
  const std::string misfit = result.status == CompileStatus::kOk ? MisfitOf(result.report, options) : "";
  if (!misfit.empty() && options.budget_is_advisory) {
    result.report.diagnostics.push_back({Severity::kWarning, "write", misfit});
  } else if (!misfit.empty()) {
    result = {CompileStatus::kOverBudget, misfit, {}, std::move(result.report)};
  }
  if (events.on_diagnostic) std::ranges::for_each(result.report.diagnostics, events.on_diagnostic);
  return result;
}

}  // namespace carina
