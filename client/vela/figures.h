#pragma once

// A report in Vela's terms.

#include <array>
#include <string>
#include <string_view>

#include "carina/v1/report.pb.h"

namespace carina::vela {

// One of Vela's four kinds of memory.
struct Area {
  std::string_view column, label;  // As in "off_chip_flash" and "Off-chip Flash".
  double peak_bytes_per_second = 0;
  int64_t used_bytes = 0;
  v1::Traffic traffic;

  int64_t traffic_bytes() const;
};

struct Figures {
  Figures(const v1::Report& source, std::string stem);

  const v1::Report& report;
  std::string network, accelerator;  // The latter as in "Ethos_U55_128".
  int64_t arena_cache_bytes, compute_cycles = 0;
  std::array<Area, 4> areas;  // SRAM first.
  size_t constant_area, arena_area;

  // Without NPU work these are not a number.
  double inferences_per_second() const;
  double tera_operations_per_second() const;
  // The cycles for which a layer keeps each area busy.
  std::array<int64_t, 4> AccessCycles(const v1::Layer& layer) const;
};

// The width, height and depth of a layer's result.
std::array<int, 3> ResultSize(const v1::Layer& layer);

// Vela's spelling of a source operator's type or of a layer's operation, as in "Conv2D".
std::string OperatorName(std::string_view type);

}  // namespace carina::vela
