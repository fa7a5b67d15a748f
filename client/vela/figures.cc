#include "client/vela/figures.h"

#include <fmt/core.h>

#include <cctype>
#include <cmath>
#include <map>

#include "core/config/config.h"

namespace carina::vela {

int64_t Area::traffic_bytes() const {
  return traffic.feature_map_read_bytes() + traffic.feature_map_write_bytes() + traffic.weight_read_bytes() +
         traffic.weight_write_bytes();
}

Figures::Figures(const v1::Report& source, std::string stem)
    : report(source),
      network(std::move(stem)),
      areas{{{"sram", "SRAM"},
             {"dram", "DRAM"},
             {"on_chip_flash", "On-chip Flash"},
             {"off_chip_flash", "Off-chip Flash"}}} {
  const v1::Target& target = report.target();
  const Accelerator& npu = ResolveAccelerator(target.accelerator());
  accelerator = fmt::format("Ethos_U{}_{}", npu.name.substr(std::string_view("ethos-u").size(), 2), npu.macs);
  arena_cache_bytes = target.has_sram_budget_bytes() ? target.sram_budget_bytes() : npu.address_space_bytes();
  for (const v1::Layer& layer : report.layers()) compute_cycles += layer.compute_cycles();
  // Vela counts constants in SRAM as on-chip flash.
  const v1::MemoryKind kind = target.external().kind();
  constant_area = (kind == v1::MEMORY_KIND_SRAM ? v1::MEMORY_KIND_ON_CHIP_FLASH : kind) - v1::MEMORY_KIND_SRAM;
  arena_area = target.placement() == v1::PLACEMENT_DEDICATED_SRAM ? constant_area : 0;

  for (Area& area : areas) area.peak_bytes_per_second = static_cast<double>(npu.bus_bytes()) * target.core_clock_hz();
  const auto fill = [](Area& area, const v1::Memory& memory, const v1::Traffic& traffic, int64_t used_bytes) {
    area.peak_bytes_per_second *= memory.clock_scale() * memory.ports_used();
    area.traffic = traffic;
    area.used_bytes = used_bytes;
  };
  fill(areas[0], target.sram(), report.sram(), report.sram_bytes());
  fill(areas.at(constant_area), target.external(), report.external(),
       report.flash_bytes() + (arena_area == 0 ? 0 : report.arena_bytes()));
}

double Figures::inferences_per_second() const { return report.cycles() == 0 ? NAN : 1 / report.latency_seconds(); }

double Figures::tera_operations_per_second() const {
  return 2 * static_cast<double>(report.macs()) * inferences_per_second() / 1e12;
}

std::array<int64_t, 4> Figures::AccessCycles(const v1::Layer& layer) const {
  std::array<int64_t, 4> cycles = {layer.sram().cycles()};
  cycles[constant_area] = layer.external().cycles();
  return cycles;
}

std::array<int, 3> ResultSize(const v1::Layer& layer) {
  const auto size = [&](int axis) { return axis < layer.output_shape_size() ? layer.output_shape(axis) : 1; };
  return {size(1), size(0), size(2)};
}

std::string OperatorName(std::string_view type) {
  static const std::map<std::string_view, std::string_view> kIrregular = {{"AVERAGE_POOL_2D", "AvgPool"},
                                                                          {"AVG_POOL2D", "AvgPool"},
                                                                          {"MAX_POOL_2D", "MaxPool"},
                                                                          {"MAX_POOL2D", "MaxPool"},
                                                                          {"CONCATENATION", "Concat"},
                                                                          {"LOGISTIC", "Sigmoid"},
                                                                          {"conv", "Conv2D"},
                                                                          {"depthwise", "DepthwiseConv2D"},
                                                                          {"copy", "MemoryCopy"},
                                                                          {"table", "LUT"},
                                                                          {"cpu", "Passthrough"}};
  if (kIrregular.contains(type)) return std::string(kIrregular.at(type));
  std::string name;
  bool starts_word = true;
  for (const unsigned char letter : type) {
    if (std::isalnum(letter) != 0) name += static_cast<char>(starts_word ? std::toupper(letter) : std::tolower(letter));
    starts_word = std::isalpha(letter) == 0;
  }
  return name;
}

}  // namespace carina::vela
