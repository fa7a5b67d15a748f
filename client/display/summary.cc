#include "client/display/summary.h"

#include <fmt/format.h>

#include <map>

#include "client/display/table.h"
#include "client/display/terminal.h"
#include "client/display/time.h"
#include "core/config/quantity.h"

namespace carina::client {
namespace {

constexpr int kAdviceShown = 3;

std::string SummaryLine(std::FILE* stream, std::string_view label, std::string_view value, std::string_view remark) {
  return fmt::format("  {:<9}{}  {}\n", label, Tinted(stream, Tint::kBold, fmt::format("{:<9}", value)),
                     Printable(remark));
}

// As in "2 GATHER, 1 WHILE".
std::string CountByType(const google::protobuf::RepeatedPtrField<v1::OperatorNote>& notes) {
  std::map<std::string, int> counts;
  for (const v1::OperatorNote& note : notes) ++counts[note.type()];
  std::string text;
  for (const auto& [type, count] : counts) text += fmt::format("{}{} {}", text.empty() ? "" : ", ", count, type);
  return text;
}

std::string TimeLines(const v1::Report& report, std::FILE* stream) {
  const std::string npu = FormatSeconds(report.latency_seconds()), cycles = FormatCount(report.cycles()) + " cycles";
  if (report.cpu_operators().empty()) return SummaryLine(stream, "Latency", npu, cycles + ": an estimate");
  return SummaryLine(stream, "Latency", TotalTimeText(report.time()), "in all") +
         fmt::format("    NPU    {}, {}: an estimate\n    CPU    {}\n", npu, cycles,
                     Printable(CpuTimeText(report.time(), report.target())));
}

std::string MemoryLines(const v1::Report& report, std::FILE* stream) {
  const v1::Target& target = report.target();
  const std::string arena = fmt::format("the arena, with {} of planned tensors", FormatBytes(report.arena_bytes()));
  const bool dedicated = target.placement() == v1::PLACEMENT_DEDICATED_SRAM;
  std::string role = dedicated ? "fast scratch" : arena;
  if (target.has_sram_budget_bytes() && target.sram_budget_bytes() != target.sram_size_bytes())
    role += " in a budget of " + FormatBytes(target.sram_budget_bytes());
  if (target.placement() == v1::PLACEMENT_SRAM_ONLY) role = "the model and " + role;
  if (target.has_sram_size_bytes()) role = fmt::format("of {}: {}", FormatBytes(target.sram_size_bytes()), role);
  std::string text = SummaryLine(stream, "SRAM", FormatBytes(report.total_sram_bytes()), role);
  if (dedicated) text += SummaryLine(stream, "DRAM", FormatBytes(report.runtime_arena_bytes()), arena);
  return text +
         SummaryLine(stream, "Flash", FormatBytes(report.artifact_bytes()),
                     fmt::format("the file, with {} of weights and commands", FormatBytes(report.flash_bytes())));
}

}  // namespace

void PrintPasses(const v1::Progress& progress) {
  for (const v1::Pass& pass : progress.passes()) {
    const std::string line = fmt::format("  {:<22}{:>8.2f} ms{}{}", pass.name(), pass.milliseconds(),
                                         pass.changes().empty() ? "" : "  ", pass.changes());
    fmt::print(stderr, "{}\n", Tinted(stderr, Tint::kFaint, Printable(line)));
  }
}

void PrintDiagnostics(const v1::Progress& progress, bool quiet) {
  for (const v1::Diagnostic& diagnostic : progress.diagnostics()) {
    if (diagnostic.severity() == v1::SEVERITY_WARNING) {
      PrintWarning(diagnostic.message());
    } else if (!quiet) {
      PrintNote(diagnostic.message());
    }
  }
}

std::string SummaryOf(const v1::Report& report, std::FILE* stream) {
  const v1::Target& target = report.target();
  std::string text = Printable(fmt::format("{} at {:g} MHz, {}, {}{}", target.accelerator(),
                                           target.core_clock_hz() / 1e6, target.system_config(), target.memory_mode(),
                                           report.cache_hit() ? " (from the cache)" : ""));
  text += "\n" + TimeLines(report, stream) + MemoryLines(report, stream);
  text += SummaryLine(stream, "CPU", fmt::format("{} of {}", report.cpu_operators_size(), report.source_operators()),
                      report.cpu_operators().empty() ? "operators: all run on the NPU"
                                                     : "operators: " + CountByType(report.cpu_operators()));
  if (!report.inexact_operators().empty()) {
    text += SummaryLine(stream, "Inexact", std::to_string(report.inexact_operators_size()),
                        "operators, off by 1 at most: " + CountByType(report.inexact_operators()));
  }
  for (int i = 0; i < std::min(kAdviceShown, report.advice_size()); ++i) {
    text += fmt::format("  {:<9}{}\n", i == 0 ? "Advice" : "", Printable(report.advice(i).message()));
  }
  return text;
}

std::string LayerTableOf(const v1::Report& report) {
  Table table({">#", "Operator", "Run as", "Output", ">Cycles", ">Time", ">MAC use", "Bound by", ">SRAM", "Name"});
  // The CPU's layers and its operators are in the same order.
  auto note = report.cpu_operators().begin();
  const auto time_of = [&](const v1::Layer& layer) -> std::string {
    if (layer.on_npu()) return FormatSeconds(static_cast<double>(layer.cycles()) / report.target().core_clock_hz());
    if (note == report.cpu_operators().end()) return "?";
    const v1::OperatorNote& own = *note++;
    return own.has_cpu_seconds() ? FormatSeconds(own.cpu_seconds()) : "?";
  };
  int index = 0;
  for (const v1::Layer& layer : report.layers()) {
    table.Add({std::to_string(index++), layer.source_type(), layer.operation(), ShapeOf(layer),
               FormatCount(layer.cycles()), time_of(layer), fmt::format("{:.0f}%", 100 * layer.mac_utilisation()),
               layer.bound(), FormatBytes(layer.live_sram_bytes()), layer.name()});
  }
  return table.ToText();
}

std::string ShapeOf(const v1::Layer& layer) { return fmt::to_string(fmt::join(layer.output_shape(), "x")); }

}  // namespace carina::client
