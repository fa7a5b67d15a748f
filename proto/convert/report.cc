#include "proto/convert/report.h"

#include <algorithm>

#include "core/base/error.h"
#include "proto/convert/targets.h"
#include "proto/convert/text.h"

namespace carina {
namespace {

constexpr size_t kMaxTextBytes = 4000;
constexpr int kMaxMissingKernels = 64;  // They are kept with each job, which must stay small.

std::string ReportText(std::string_view text) { return ValidUtf8(text.substr(0, kMaxTextBytes)); }

v1::Traffic Convert(const Traffic& traffic) {
  v1::Traffic out;
  out.set_feature_map_read_bytes(traffic.feature_map_read_bytes);
  out.set_feature_map_write_bytes(traffic.feature_map_write_bytes);
  out.set_weight_read_bytes(traffic.weight_read_bytes);
  out.set_weight_write_bytes(traffic.weight_write_bytes);
  out.set_cycles(traffic.cycles);
  return out;
}

v1::OperatorNote Convert(const OperatorNote& note) {
  v1::OperatorNote out;
  out.set_subgraph(note.subgraph);
  out.set_index(note.index);
  out.set_type(ReportText(note.type));
  out.set_name(ReportText(note.name));
  out.set_reason(ReportText(note.reason));
  out.set_remedy(ReportText(note.remedy));
  if (note.cpu_seconds) out.set_cpu_seconds(*note.cpu_seconds);
  return out;
}

v1::Layer Convert(const LayerReport& layer) {
  v1::Layer out;
  out.set_name(ReportText(layer.name));
  out.set_source_type(ReportText(layer.source_type));
  out.set_operation(layer.operation);
  out.set_subgraph(layer.subgraph);
  out.mutable_source_operators()->Assign(layer.source_operators.begin(), layer.source_operators.end());
  out.set_on_npu(layer.on_npu);
  out.mutable_output_shape()->Assign(layer.output_shape.begin(), layer.output_shape.end());
  out.set_kernel_height(static_cast<int32_t>(layer.kernel_height));
  out.set_kernel_width(static_cast<int32_t>(layer.kernel_width));
  out.set_start_cycle(layer.start_cycle);
  out.set_end_cycle(layer.end_cycle);
  out.set_cycles(layer.cycles);
  out.set_compute_cycles(layer.compute_cycles);
  out.set_macs(layer.macs);
  out.set_mac_utilisation(layer.mac_utilisation);
  out.set_bound(layer.bound);
  *out.mutable_sram() = Convert(layer.sram);
  *out.mutable_external() = Convert(layer.external);
  out.set_live_sram_bytes(layer.live_sram_bytes);
  out.set_weight_bytes(layer.weight_bytes);
  out.set_cascade(layer.cascade);
  out.mutable_reads_layers()->Assign(layer.reads_layers.begin(), layer.reads_layers.end());
  out.mutable_reads_inputs()->Assign(layer.reads_inputs.begin(), layer.reads_inputs.end());
  out.mutable_writes_outputs()->Assign(layer.writes_outputs.begin(), layer.writes_outputs.end());
  out.set_stripes(static_cast<int32_t>(layer.stripes));
  out.mutable_block()->Assign(layer.block.begin(), layer.block.end());
  out.set_run(layer.run);
  out.set_command_offset(layer.command_offset);
  return out;
}

v1::Transfer Convert(const TransferReport& transfer) {
  v1::Transfer out;
  out.set_layer(transfer.layer);
  out.set_start_cycle(transfer.start_cycle);
  out.set_end_cycle(transfer.end_cycle);
  out.set_bytes(transfer.bytes);
  return out;
}

v1::Buffer Convert(const BufferReport& buffer) {
  v1::Buffer out;
  out.set_name(ReportText(buffer.name));
  out.set_purpose(buffer.purpose);
  out.set_layout(buffer.layout);
  out.set_in_sram(buffer.in_sram);
  out.set_offset(buffer.offset);
  out.set_size_bytes(buffer.size_bytes);
  out.set_first_layer(buffer.first_layer);
  out.set_last_layer(buffer.last_layer);
  out.set_start_cycle(buffer.start_cycle);
  out.set_end_cycle(buffer.end_cycle);
  return out;
}

v1::FrontPoint Convert(const FrontPoint& point) {
  v1::FrontPoint out;
  out.set_sram_bytes(point.sram_bytes);
  out.set_cycles(point.cycles);
  return out;
}

v1::Advice Convert(const Advice& advice) {
  v1::Advice out;
  out.set_message(ReportText(advice.message));
  out.set_layer(advice.layer);
  out.set_cycles_at_stake(advice.cycles_at_stake);
  out.set_bytes_at_stake(advice.bytes_at_stake);
  return out;
}

v1::InspectedTensor Convert(const EdgeReport& edge) {
  v1::InspectedTensor out;
  out.set_name(ReportText(edge.name));
  out.set_type(edge.type);
  for (const int64_t size : edge.shape) out.add_shape(static_cast<int32_t>(size));
  out.set_scale(edge.scale);
  out.set_zero_point(static_cast<int32_t>(edge.zero_point));
  out.set_size_bytes(edge.size_bytes);
  return out;
}

template <typename Item, typename Message>
void ConvertAll(const std::vector<Item>& items, google::protobuf::RepeatedPtrField<Message>* out) {
  for (const Item& item : items) out->Add(Convert(item));
}

}  // namespace

v1::Pass ToProto(const PassReport& pass) {
  v1::Pass out;
  out.set_name(pass.name);
  out.set_milliseconds(pass.milliseconds);
  out.set_changes(ReportText(pass.changes));
  return out;
}

v1::Diagnostic ToProto(const Diagnostic& diagnostic) {
  v1::Diagnostic out;
  out.set_severity(diagnostic.severity == Severity::kWarning ? v1::SEVERITY_WARNING : v1::SEVERITY_NOTE);
  out.set_pass(diagnostic.pass);
  out.set_message(ReportText(diagnostic.message));
  return out;
}

v1::Report ToProto(const Report& report, double core_clock_hz) {
  v1::Report out;
  out.set_note("Cycles and latency are a model's estimate of the NPU's work. 'time' adds an estimate of the CPU's.");
  out.set_compiler_version(std::string(Version()));
  out.set_passed_through(report.passed_through);
  out.set_cycles(report.cycles);
  out.set_latency_seconds(static_cast<double>(report.cycles) / core_clock_hz);
  v1::InferenceTime& time = *out.mutable_time();
  time.set_npu_seconds(out.latency_seconds());
  time.set_cpu_seconds(report.cpu_seconds);
  time.set_total_seconds(time.npu_seconds() + time.cpu_seconds());
  time.set_untimed_operators(report.untimed_operators);
  out.set_sram_bytes(report.sram_bytes);
  out.set_arena_bytes(report.arena_bytes);
  out.set_flash_bytes(report.flash_bytes);
  out.set_runtime_arena_bytes(report.runtime_arena_bytes);
  out.set_total_sram_bytes(report.total_sram_bytes);
  out.set_artifact_bytes(report.artifact_bytes);
  for (const std::string& kernel : report.missing_kernels) {
    if (out.missing_kernels_size() < kMaxMissingKernels) out.add_missing_kernels(ReportText(kernel.substr(0, 200)));
  }
  out.set_has_loop(std::ranges::any_of(report.layers, [](const LayerReport& layer) {
    return layer.source_type.starts_with("WHILE") && (layer.operation == "branch" || layer.operation == "cpu");
  }));
  out.set_command_bytes(report.command_bytes);
  out.set_source_weight_bytes(report.source_weight_bytes);
  out.set_encoded_weight_bytes(report.encoded_weight_bytes);
  out.set_macs(report.macs);
  out.set_source_operators(report.source_operators);
  out.set_npu_runs(report.npu_runs);
  *out.mutable_sram() = Convert(report.sram);
  *out.mutable_external() = Convert(report.external);
  ConvertAll(report.inputs, out.mutable_inputs());
  ConvertAll(report.outputs, out.mutable_outputs());
  ConvertAll(report.cpu_operators, out.mutable_cpu_operators());
  ConvertAll(report.inexact_operators, out.mutable_inexact_operators());
  ConvertAll(report.layers, out.mutable_layers());
  ConvertAll(report.transfers, out.mutable_transfers());
  ConvertAll(report.buffers, out.mutable_buffers());
  ConvertAll(report.front, out.mutable_front());
  ConvertAll(report.advice, out.mutable_advice());
  for (const PassReport& pass : report.passes) *out.add_passes() = ToProto(pass);
  for (const Diagnostic& diagnostic : report.diagnostics) *out.add_diagnostics() = ToProto(diagnostic);
  return out;
}

void Summarise(const v1::Report& report, v1::Job& job) {
  job.set_cycles(report.cycles());
  job.set_latency_seconds(report.latency_seconds());
  job.set_sram_bytes(report.sram_bytes());
  job.set_flash_bytes(report.flash_bytes());
  job.set_cpu_operator_count(report.cpu_operators_size());
  if (report.has_total_sram_bytes()) job.set_total_sram_bytes(report.total_sram_bytes());
  if (report.has_artifact_bytes()) job.set_artifact_bytes(report.artifact_bytes());
  *job.mutable_missing_kernels() = report.missing_kernels();
  job.set_has_loop(report.has_loop());
  if (report.has_time()) *job.mutable_time() = report.time();
}

void RequireFigures(const v1::Report& report, std::string_view user) {
  if (!report.passed_through()) return;
  throw InputError(
      "the model is already compiled, so it lacks the figures that {} needs; use the model that it came from", user);
}

HeaderFacts HeaderFactsOf(const std::string& name, const v1::Report& report) {
  RequireFigures(report, "a header");
  const v1::Target& target = report.target();
  return {.name = name,
          .target = FromProto(target),
          .system_config = target.system_config(),
          .memory_mode = target.memory_mode(),
          .fast_scratch_bytes = target.placement() == v1::PLACEMENT_DEDICATED_SRAM ? report.sram_bytes() : 0,
          .cycles = report.cycles()};
}

}  // namespace carina
