#include "proto/convert/compare.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>

#include "proto/convert/report.h"

namespace carina {
namespace {

std::string NameKey(const v1::Layer& layer) { return layer.operation() + " " + layer.name(); }

std::string StructureKey(const v1::Layer& layer) {
  return fmt::format("{} {} {} {}x{} {}", layer.source_type(), layer.operation(), fmt::join(layer.output_shape(), "x"),
                     layer.kernel_height(), layer.kernel_width(), layer.macs());
}

std::string FullKey(const v1::Layer& layer) { return StructureKey(layer) + " " + layer.name(); }

// For each layer of `after`, its match in `before` or -1. Layers with equal keys pair up in their order.
std::vector<int> MatchLayers(const v1::Report& before, const v1::Report& after) {
  std::vector<int> matches(after.layers_size(), -1);
  std::vector<bool> taken(before.layers_size());
  for (const auto key_of : {FullKey, StructureKey, NameKey}) {
    std::map<std::string, std::vector<int>> free;
    for (int i = before.layers_size() - 1; i >= 0; --i) {
      if (!taken[i]) free[key_of(before.layers(i))].push_back(i);
    }
    for (int i = 0; i < after.layers_size(); ++i) {
      std::vector<int>& candidates = free[key_of(after.layers(i))];
      if (matches[i] >= 0 || candidates.empty()) continue;
      matches[i] = candidates.back();
      taken[matches[i]] = true;
      candidates.pop_back();
    }
  }
  return matches;
}

void AddLayers(const v1::Report& before, const v1::Report& after, v1::Comparison& comparison) {
  const auto add = [&](int old_index, int new_index) {
    const v1::Layer& layer = new_index >= 0 ? after.layers(new_index) : before.layers(old_index);
    v1::LayerChange& change = *comparison.add_layers();
    change.set_before(old_index);
    change.set_after(new_index);
    change.set_name(layer.name());
    change.set_source_type(layer.source_type());
    change.set_cycles_before(old_index >= 0 ? before.layers(old_index).cycles() : 0);
    change.set_cycles_after(new_index >= 0 ? layer.cycles() : 0);
  };
  std::vector<bool> kept(before.layers_size());
  int new_index = 0;
  for (const int old_index : MatchLayers(before, after)) {
    add(old_index, new_index++);
    if (old_index >= 0) kept[old_index] = true;
  }
  for (int i = 0; i < before.layers_size(); ++i) {
    if (!kept[i]) add(i, -1);
  }
  const auto size = [](const v1::LayerChange* change) {
    return std::abs(change->cycles_after() - change->cycles_before());
  };
  std::stable_sort(comparison.mutable_layers()->pointer_begin(), comparison.mutable_layers()->pointer_end(),
                   [&](const v1::LayerChange* a, const v1::LayerChange* b) { return size(a) > size(b); });
}

}  // namespace

v1::Comparison Compare(const v1::Report& before, const v1::Report& after, std::optional<double> threshold) {
  for (const v1::Report* report : {&before, &after}) RequireFigures(*report, "a comparison");
  v1::Comparison comparison;
  const auto add = [&](const std::string& name, auto figure_of, double allowance) {
    v1::FigureChange& change = *comparison.add_figures();
    change.set_name(name);
    change.set_before(static_cast<double>(std::invoke(figure_of, before)));
    change.set_after(static_cast<double>(std::invoke(figure_of, after)));
    change.set_regressed(threshold && change.after() - change.before() > change.before() * allowance);
    if (change.regressed()) comparison.set_regressed(true);
  };
  const double allowance = threshold.value_or(0);
  add("cycles", &v1::Report::cycles, allowance);
  add("latency_seconds", &v1::Report::latency_seconds, allowance);
  add("sram_bytes", &v1::Report::sram_bytes, allowance);
  add("flash_bytes", &v1::Report::flash_bytes, allowance);
  add("cpu_operators", &v1::Report::cpu_operators_size, 0);
  if (before.has_total_sram_bytes() && after.has_total_sram_bytes()) {
    add("total_sram_bytes", &v1::Report::total_sram_bytes, allowance);
    add("artifact_bytes", &v1::Report::artifact_bytes, allowance);
  }
  const auto is_timed = [](const v1::Report& report) {
    return report.has_time() && report.time().untimed_operators() == 0;
  };
  if (is_timed(before) && is_timed(after) && before.cpu_operators_size() + after.cpu_operators_size() > 0) {
    add("cpu_seconds", [](const v1::Report& report) { return report.time().cpu_seconds(); }, allowance);
    add("total_seconds", [](const v1::Report& report) { return report.time().total_seconds(); }, allowance);
  }
  if (!before.layers().empty() && !after.layers().empty()) AddLayers(before, after, comparison);
  return comparison;
}

}  // namespace carina
