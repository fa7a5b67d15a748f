#include "client/display/comparison.h"

#include <fmt/format.h>

#include <map>

#include "client/display/table.h"
#include "core/config/quantity.h"

namespace carina::client {
namespace {

constexpr int kLayersShown = 20;

std::string ChangeText(double before, double after) {
  if (before == after) return "";
  return before == 0 ? "new" : fmt::format("{:+.1f}%", 100 * (after / before - 1));
}

Table FigureTable(const v1::Comparison& comparison) {
  Table table({"", ">Before", ">After", ">Change", ""});
  for (const v1::FigureChange& figure : comparison.figures()) {
    const std::string& name = figure.name();
    const auto text = [&](double value) {
      if (name.ends_with("_seconds")) return FormatSeconds(value);
      return (name.ends_with("_bytes") ? FormatBytes : FormatCount)(static_cast<int64_t>(value));
    };
    static const std::map<std::string, std::string> kLabels = {{"cycles", "Cycles"},
                                                               {"latency_seconds", "NPU latency"},
                                                               {"cpu_seconds", "CPU time"},
                                                               {"total_seconds", "Total latency"},
                                                               {"sram_bytes", "Planned SRAM"},
                                                               {"flash_bytes", "Weights and commands"},
                                                               {"total_sram_bytes", "SRAM"},
                                                               {"artifact_bytes", "Flash"},
                                                               {"cpu_operators", "CPU operators"}};
    table.Add({kLabels.at(name), text(figure.before()), text(figure.after()),
               ChangeText(figure.before(), figure.after()), figure.regressed() ? "regression" : ""});
  }
  return table;
}

}  // namespace

std::string ComparisonText(const v1::Comparison& comparison, bool markdown) {
  const auto render = markdown ? &Table::ToMarkdown : &Table::ToText;
  if (comparison.layers().empty()) return (FigureTable(comparison).*render)();
  Table layers({"Operator", ">Cycles before", ">Cycles after", ">Change", "Layer"});
  int changed = 0;
  for (const v1::LayerChange& layer : comparison.layers()) {
    const bool matched = layer.before() >= 0 && layer.after() >= 0;
    if ((matched && layer.cycles_before() == layer.cycles_after()) || ++changed > kLayersShown) continue;
    const std::string change =
        ChangeText(static_cast<double>(layer.cycles_before()), static_cast<double>(layer.cycles_after()));
    layers.Add({layer.source_type(), layer.before() < 0 ? "" : FormatCount(layer.cycles_before()),
                layer.after() < 0 ? "" : FormatCount(layer.cycles_after()),
                matched ? change : (layer.before() < 0 ? "added" : "removed"), layer.name()});
  }
  std::string text =
      (FigureTable(comparison).*render)() + "\n" + (changed > 0 ? (layers.*render)() : "No layer changed.\n");
  if (changed > kLayersShown) text += fmt::format("\nAnd {} smaller changes.\n", changed - kLayersShown);
  return text;
}

}  // namespace carina::client
