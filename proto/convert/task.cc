#include "proto/convert/task.h"

#include <algorithm>

#include "core/compile.h"
#include "core/config/spelling.h"
#include "core/driver/replay/artifact_report.h"
#include "core/formats/tflite/model.h"
#include "proto/convert/report.h"
#include "proto/convert/status.h"
#include "proto/convert/targets.h"

namespace carina {
namespace {

using Names = google::protobuf::RepeatedPtrField<std::string>;

void CheckOptions(const v1::CompileOptions& options) {
  if (!v1::Optimise_IsValid(options.optimise()) || !v1::Layout_IsValid(options.input_layout()) ||
      !v1::Layout_IsValid(options.output_layout()) || !v1::ArtifactFormat_IsValid(options.format()) ||
      !v1::PayloadFormat_IsValid(options.payload_format()) || !v1::EdgeType_IsValid(options.input_type()) ||
      !v1::EdgeType_IsValid(options.output_type())) {
    throw InputError("an option has a value that this version does not know");
  }
  if (options.max_block_dependency() < 0 || options.max_block_dependency() > kMaxBlockDependency)
    throw InputError("the block dependency {} is not from 0 to {}", options.max_block_dependency(),
                     kMaxBlockDependency);
  for (const std::string& name : options.disabled_passes()) {
    const std::vector<std::string_view> passes = OptionalPasses();
    if (std::ranges::find(passes, name) != passes.end()) continue;
    throw InputError("'{}' is not a pass that can be disabled; {}", name,
                     DidYouMean(name, {passes.begin(), passes.end()}));
  }
}

void SortUnique(Names& names) {
  std::sort(names.begin(), names.end());
  names.erase(std::unique(names.begin(), names.end()), names.end());
}

CompileEvents EventsOf(const TaskEvents& events) {
  CompileEvents out{.on_dump = events.on_dump};
  if (!events.on_progress) return out;
  out.on_pass = [&events](const PassReport& pass) {
    v1::Progress progress;
    *progress.add_passes() = ToProto(pass);
    events.on_progress(progress);
  };
  out.on_diagnostic = [&events](const Diagnostic& diagnostic) {
    v1::Progress progress;
    *progress.add_diagnostics() = ToProto(diagnostic);
    events.on_progress(progress);
  };
  return out;
}

Code CodeOf(CompileStatus status) {
  switch (status) {
    case CompileStatus::kOk:
      return Code::kOk;
    case CompileStatus::kBadInput:
      return Code::kInvalidArgument;
    case CompileStatus::kOverBudget:
      return Code::kFailedPrecondition;
    case CompileStatus::kCancelled:
      return Code::kCancelled;
    case CompileStatus::kInternalError:
      break;
  }
  return Code::kInternal;
}

}  // namespace

CompileOptions OptionsOf(const Task& task) {
  const v1::CompileOptions& options = task.options();
  CompileOptions out{.target = FromProto(task.target()),
                     .cpu = CpuOf(task.target()),
                     .optimise = options.optimise() == v1::OPTIMISE_SIZE ? Optimise::kSize : Optimise::kPerformance,
                     .budget_is_advisory = options.budget_is_advisory(),
                     .edges = EdgesOf(options),
                     .input_layout = LayoutOf(options.input_layout()),
                     .output_layout = LayoutOf(options.output_layout()),
                     .allow_inexact = options.allow_inexact(),
                     .cpu_operator_types = {options.cpu_operator_types().begin(), options.cpu_operator_types().end()},
                     .disabled_passes = {options.disabled_passes().begin(), options.disabled_passes().end()},
                     .force_symmetric_weights = options.force_symmetric_weights(),
                     .format = static_cast<ArtifactFormat>(std::max(options.format() - v1::ARTIFACT_FORMAT_TFLITE, 0)),
                     .payload_format = options.payload_format() == v1::PAYLOAD_FORMAT_COP2 ? PayloadFormat::kCop2
                                                                                           : PayloadFormat::kCop1,
                     .separate_io_regions = options.separate_io_regions(),
                     .tensor_alignment = options.tensor_alignment()};
  if (task.target().has_sram_budget_bytes()) out.sram_budget_bytes = task.target().sram_budget_bytes();
  if (task.target().has_sram_size_bytes()) out.sram_size_bytes = task.target().sram_size_bytes();
  if (task.target().has_flash_size_bytes()) out.flash_size_bytes = task.target().flash_size_bytes();
  if (options.has_max_block_dependency()) out.max_block_dependency = options.max_block_dependency();
  if (task.max_operators() > 0) out.max_operators = task.max_operators();
  return out;
}

std::string OperatorTypeNamed(const std::string& name) {
  const std::vector<std::string> types = tflite::OperatorTypes();
  const auto letters = [](std::string text) {
    std::erase_if(text, [](char letter) { return letter == '_' || letter == ' '; });
    return LowerCase(text);
  };
  const auto found = std::ranges::find(types, letters(name), letters);
  if (found == types.end()) throw InputError("'{}' is no TFLite operator; {}", name, DidYouMean(name, types));
  return *found;
}

Edges EdgesOf(const v1::CompileOptions& options) {
  return {static_cast<EdgeType>(options.input_type()),
          static_cast<EdgeType>(options.output_type()),
          {options.outputs().begin(), options.outputs().end()}};
}

EdgeLayout LayoutOf(v1::Layout layout) {
  if (layout == v1::LAYOUT_NHWC) return EdgeLayout::kNhwc;
  return layout == v1::LAYOUT_NCHW ? EdgeLayout::kNchw : EdgeLayout::kAsInModel;
}

Task MakeTask(const v1::CompileOptions& options, const v1::Target& target) {
  CheckOptions(options);
  Task task;
  *task.mutable_target() = target;
  task.mutable_target()->clear_system_config();
  task.mutable_target()->clear_memory_mode();

  v1::CompileOptions& plain = *task.mutable_options() = options;
  plain.DiscardUnknownFields();
  plain.clear_board();
  plain.clear_accelerator();
  plain.clear_config_files();
  plain.clear_system_config();
  plain.clear_memory_mode();
  plain.clear_arena_cache_size();
  plain.clear_sram_size();
  plain.set_optimise(std::max(options.optimise(), v1::OPTIMISE_PERFORMANCE));
  plain.set_format(std::max(options.format(), v1::ARTIFACT_FORMAT_TFLITE));
  plain.set_payload_format(std::max(options.payload_format(), v1::PAYLOAD_FORMAT_COP1));
  if (options.tensor_alignment() == 0) plain.set_tensor_alignment(16);
  for (std::string& type : *plain.mutable_cpu_operator_types()) type = OperatorTypeNamed(type);
  SortUnique(*plain.mutable_cpu_operator_types());
  SortUnique(*plain.mutable_disabled_passes());
  return task;
}

Result RunTask(ByteView model, const Task& task, Executor& executor, const std::stop_token& stop,
               const TaskEvents& events) {
  try {
    const CompileEvents progress = EventsOf(events);
    CompileResult compiled = Compile(model, OptionsOf(task), executor, stop, progress);
    if (compiled.status != CompileStatus::kOk) throw StatusError(CodeOf(compiled.status), "{}", compiled.message);
    if (compiled.report.passed_through && task.options().time_compiled_file()) {
      compiled.report = ReportOfArtifact(verify::LoadArtifact(model), std::ssize(model), FromProto(task.target()),
                                         CpuOf(task.target()));
    }
    if (!task.target().assumed().empty()) {
      compiled.report.diagnostics.push_back({Severity::kWarning, "read", AssumptionsOf(task.target())});
      if (progress.on_diagnostic) progress.on_diagnostic(compiled.report.diagnostics.back());
    }
    Result result;
    *result.mutable_report() = ToProto(compiled.report, task.target().core_clock_hz());
    result.set_artifact(compiled.artifact.data(), compiled.artifact.size());
    return result;
  } catch (const std::exception&) {
    return CurrentFailure();
  }
}

Result CurrentFailure() {
  const StatusError status = CurrentStatus();
  Result result;
  result.set_code(static_cast<int>(status.code()));
  result.set_message(status.what());
  return result;
}

void ThrowIfFailed(const Result& result) {
  if (result.code() != 0) throw StatusError(static_cast<Code>(result.code()), "{}", result.message());
}

}  // namespace carina
