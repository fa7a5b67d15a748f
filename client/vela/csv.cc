#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "client/display/table.h"
#include "client/vela/reports.h"

namespace carina::vela {
namespace {

// As Python writes a float.
std::string Real(double value) {
  const std::string text = fmt::format("{}", value);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

std::string Kibibytes(int64_t bytes) { return Real(static_cast<double>(bytes) / 1024); }

std::string Percent(int64_t part, int64_t whole) {
  return Real(whole == 0 ? 0 : 100 * static_cast<double>(part) / static_cast<double>(whole));
}

}  // namespace

std::string SummaryCsv(const Figures& figures) {
  const v1::Report& report = figures.report;
  std::vector<std::string> header, row;
  const auto add = [&](std::string_view column, const auto& value) {
    header.emplace_back(column);
    row.push_back(client::CsvCell(fmt::to_string(value)));
  };
  const auto of = [](const Area& area, std::string_view figure) { return fmt::format("{}_{}", area.column, figure); };
  int64_t uncascaded = 0;
  std::set<int> cascades;
  for (const v1::Layer& layer : report.layers()) {
    uncascaded += layer.cascade() < 0 ? 1 : 0;
    if (layer.cascade() >= 0) cascades.insert(layer.cascade());
  }

  add("experiment", "default");
  add("network", figures.network);
  add("accelerator_configuration", figures.accelerator);
  add("system_config", report.target().system_config());
  add("memory_mode", report.target().memory_mode());
  add("core_clock", Real(report.target().core_clock_hz()));
  add("arena_cache_size", Kibibytes(figures.arena_cache_bytes));
  for (const Area& area : figures.areas) add(of(area, "bandwidth"), Real(area.peak_bytes_per_second / (1 << 30)));
  add("weights_storage_area", figures.areas[figures.constant_area].label);
  add("feature_map_storage_area", figures.areas[figures.arena_area].label);
  add("inferences_per_second", Real(figures.inferences_per_second()));
  add("batch_size", 1);
  add("inference_time", Real(report.latency_seconds()));
  add("passes_before_fusing", report.layers_size());
  add("passes_after_fusing", uncascaded + std::ssize(cascades));
  for (const Area& area : figures.areas) add(of(area, "memory_used"), Kibibytes(area.used_bytes));
  add("total_original_weights", report.source_weight_bytes());
  add("total_npu_encoded_weights", report.encoded_weight_bytes());
  for (const Area& area : figures.areas) {
    add(of(area, "feature_map_read_bytes"), area.traffic.feature_map_read_bytes());
    add(of(area, "feature_map_write_bytes"), area.traffic.feature_map_write_bytes());
    add(of(area, "weight_read_bytes"), area.traffic.weight_read_bytes());
    add(of(area, "weight_write_bytes"), area.traffic.weight_write_bytes());
    add(of(area, "total_bytes"), area.traffic_bytes());
  }
  add("nn_macs", report.macs());
  add("nn_tops", Real(figures.tera_operations_per_second()));
  add("cycles_npu", figures.compute_cycles);
  for (const Area& area : figures.areas) add("cycles_" + of(area, "access"), area.traffic.cycles());
  add("cycles_total", report.cycles());
  return fmt::format("{}\r\n{}\r\n", fmt::join(header, ","), fmt::join(row, ","));
}

std::string PerLayerCsv(const Figures& figures) {
  const v1::Report& report = figures.report;
  int64_t peak_bytes = 0;
  for (const v1::Layer& layer : report.layers()) peak_bytes = std::max(peak_bytes, layer.live_sram_bytes());
  std::string text =
      "Original Operator,NNG Operator,Target,Staging Usage,Peak% (Staging),Op Cycles,Network% (cycles),NPU,SRAM AC,"
      "DRAM AC,OnFlash AC,OffFlash AC,MAC Count,Network% (MAC),Util% (MAC),Name\n";
  for (const v1::Layer& layer : report.layers()) {
    text += fmt::format("{},{},{},{},{},{},{},{},{},{},{},{},{}\n", OperatorName(layer.source_type()),
                        OperatorName(layer.operation()), layer.on_npu() ? "NPU" : "CPU", layer.live_sram_bytes(),
                        Percent(layer.live_sram_bytes(), peak_bytes), layer.cycles(),
                        Percent(layer.cycles(), report.cycles()), layer.compute_cycles(),
                        fmt::join(figures.AccessCycles(layer), ","), layer.macs(), Percent(layer.macs(), report.macs()),
                        Real(layer.cycles() == 0 ? 100 : 100 * layer.mac_utilisation()), client::CsvCell(layer.name()));
  }
  return text;
}

}  // namespace carina::vela
