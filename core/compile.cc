#include "core/compile.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/math.h"
#include "core/driver/advice.h"
#include "core/driver/device.h"
#include "core/driver/edges.h"
#include "core/driver/legality.h"
#include "core/driver/link.h"
#include "core/driver/reporting.h"
#include "core/emit/artifact/write.h"
#include "core/emit/package/package.h"
#include "core/frontend/source.h"

namespace carina {
namespace {

void CheckOptions(const CompileOptions& options) {
  if (options.target.accelerator == nullptr) throw InputError("no accelerator is chosen");
  if (options.tensor_alignment < 16 || !IsPow2(options.tensor_alignment))
    throw InputError("the tensor alignment {} is not a power of two of at least 16", options.tensor_alignment);
  if (options.sram_budget_bytes.value_or(0) < 0) throw InputError("the SRAM budget is negative");
  if (options.sram_size_bytes.value_or(0) < 0) throw InputError("the size of SRAM is negative");
  if (options.max_block_dependency.value_or(0) < 0) throw InputError("the largest block dependency is negative");
  if (options.separate_io_regions && options.payload_format != PayloadFormat::kCop2)
    throw InputError("separate I/O regions need the COP2 payload format");
  const std::vector<std::string_view> optional = OptionalPasses();
  for (const std::string& pass : options.disabled_passes) {
    if (std::ranges::count(optional, pass) == 0)
      throw InputError("'{}' is not a pass that can be disabled; those are {}", pass, fmt::join(optional, ", "));
  }
}

CompiledModel CompileSubgraphs(const Source& source, const CompileOptions& options, Executor& executor,
                               PassRunner& runner, Report& report) {
  RequireLinkable(source, options);
  const int count = source.subgraph_count();
  std::vector<LoweredSubgraph> lowered;
  for (int index = 0; index < count; ++index) lowered.push_back(LowerSubgraph(source, index, options, runner));
  BuiltModel built = Build(source, lowered, options, executor, runner);
  report.arena_bytes = built.arena_bytes;
  report.sram_bytes = built.sram_bytes;
  report.front = built.front;

  CompiledModel model{options.target.accelerator, options.payload_format, options.separate_io_regions,
                      options.target.mode == MemoryMode::kDedicatedSram, std::move(built.constants)};
  for (int index = 0; index < count; ++index) {
    const BuiltSubgraph& part = built.subgraphs[index];
    model.subgraphs.push_back(Package(lowered[index].program, part.schedule, part.streams, part.arena_offset));
    model.subgraphs.back().nchw_tensors = lowered[index].nchw_tensors;
    AddToReport(source, index, lowered[index].program, part, options.target, report);
    report.source_operators += source.operator_count(index);
    std::ranges::move(lowered[index].cpu_operators, std::back_inserter(report.cpu_operators));
    std::ranges::move(lowered[index].inexact_operators, std::back_inserter(report.inexact_operators));
  }
  if (!source.has_cpu() && count > 1) LinkSubgraphs(source, lowered, built.subgraphs, options, model, report);
  report.flash_bytes = std::ssize(model.constants) + report.command_bytes;
  return model;
}

OpenOptions OpenOptionsOf(const CompileOptions& options, const PassRunner& runner) {
  const bool leaves_state =
      !runner.IsEnabled("state") || std::ranges::any_of(options.cpu_operator_types, [](const std::string& type) {
        return type == "VAR_HANDLE" || type == "READ_VARIABLE" || type == "ASSIGN_VARIABLE" || type == "CALL_ONCE";
      });
  const StatePlace in_arena = options.format == ArtifactFormat::kRaw ? StatePlace::kZeroedArena : StatePlace::kArena;
  return {options.max_operators, options.edges, leaves_state ? StatePlace::kRuntime : in_arena, options.input_layout,
          options.output_layout};
}

Bytes CompileOrThrow(ByteView file, const CompileOptions& options, Executor& executor, PassRunner& runner,
                     Report& report) {
  CheckOptions(options);
  std::optional<Source> source;
  std::optional<Bytes> artifact;
  runner.Run("read", [&] {
    artifact = PassThroughCompiled(file, source.emplace(file, OpenOptionsOf(options, runner)).module(),
                                   *options.target.accelerator, options.format);
    return fmt::format("{} bytes", file.size());
  });
  if (artifact) {
    report.passed_through = true;
    runner.Diagnose(
        Severity::kWarning,
        "the model is already compiled for this accelerator, so it is passed through unchanged and has no figures");
    return std::move(*artifact);
  }
  const CompiledModel model = CompileSubgraphs(source.value(), options, executor, runner, report);
  AddEdges(source.value(), model.subgraphs[0], options, report);
  Bytes written;
  runner.Run("write", [&] {
    written = WriteArtifact(source.value().module(), model, options.format);
    return fmt::format("{} bytes", written.size());
  });
  runner.Run("check", [&] {
    RequireLegal(written);
    return std::string();
  });
  return written;
}

CompileResult CompileOnce(ByteView model, const CompileOptions& options, Executor& executor, std::stop_token stop,
                          const CompileEvents& events) {
  CompileResult result;
  PassRunner runner(options, std::move(stop), events, result.report);
  const auto fail = [&](CompileStatus status, std::string message) {
    result.status = status;
    result.message = std::move(message);
  };
  try {
    result.artifact = CompileOrThrow(model, options, executor, runner, result.report);
    AddDeviceNeeds(result.artifact, options, runner, result.report);
    std::ranges::move(Advise(result.report, options), std::back_inserter(result.report.advice));
  } catch (const InputError& error) {
    fail(CompileStatus::kBadInput, error.what());
  } catch (const OverBudget& error) {
    fail(CompileStatus::kOverBudget, error.what());
  } catch (const Cancelled& error) {
    fail(CompileStatus::kCancelled, error.what());
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    fail(CompileStatus::kInternalError, fmt::format("in pass {}: {}", runner.current_pass(), error.what()));
  }
  return result;
}

}  // namespace

CompileResult Compile(ByteView model, const CompileOptions& options, Executor& executor, std::stop_token stop,
                      const CompileEvents& events) {
  return FitToDevice(options, events, [&](const CompileOptions& tried, const CompileEvents& shown) {
    return CompileOnce(model, tried, executor, stop, shown);
  });
}

std::vector<std::string_view> OptionalPasses() {
  return {"simplify", "tables",     "fuse",          "fill-array",    "activations",  "output-unit",    "quick-copies",
          "order",    "chain",      "stage",         "cascade",       "prefetch",     "fast-weights",   "in-place",
          "channels", "mac-copies", "split-windows", "dead-channels", "group-pixels", "weight-streams", "state"};
}

}  // namespace carina
