#include "client/display/inspection.h"

#include <fmt/format.h>

#include <map>

#include "client/display/table.h"
#include "client/display/terminal.h"
#include "client/display/time.h"
#include "core/config/quantity.h"
#include "core/config/sections.h"

namespace carina::client {
namespace {

std::string EdgeTableOf(const v1::Inspection& inspection) {
  Table table({"", "Name", "Type", "Shape", ">Scale", ">Zero point"});
  for (const auto* tensors : {&inspection.inputs(), &inspection.outputs()}) {
    int number = 0;
    for (const v1::InspectedTensor& tensor : *tensors) {
      const bool scaled = tensor.scale() != 0;
      table.Add({fmt::format("{} {}", tensors == &inspection.inputs() ? "Input" : "Output", number++), tensor.name(),
                 tensor.type(), fmt::format("[{}]", fmt::join(tensor.shape(), ",")),
                 scaled ? fmt::format("{}", tensor.scale()) : "", scaled ? std::to_string(tensor.zero_point()) : ""});
    }
  }
  return table.ToText();
}

}  // namespace

std::string InspectionText(const v1::Inspection& inspection) {
  const bool compiled = !inspection.accelerator().empty();
  std::string text =
      fmt::format("A .{} file of {}, {}\n\n{}\n", inspection.format(), FormatBytes(inspection.file_bytes()),
                  compiled ? "compiled for an " + inspection.accelerator()
                           : (inspection.has_target() ? "compiled, with nothing on the NPU" : "not compiled"),
                  EdgeTableOf(inspection));
  const auto line = [&](std::string_view label, const std::string& value) {
    text += fmt::format("{:<14}{}\n", label, Printable(value));
  };
  const auto size = [](int64_t bytes) {
    return bytes < 1024 ? FormatBytes(bytes) : fmt::format("{} ({} bytes)", FormatBytes(bytes), bytes);
  };
  if (inspection.runtime_arena_bytes() > 0) line("Arena", size(inspection.runtime_arena_bytes()) + " for TFLite Micro");
  if (compiled) {
    line("Planned", size(inspection.arena_bytes()) + " of tensors");
    line("Fast scratch", inspection.fast_scratch_bytes() > 0 ? size(inspection.fast_scratch_bytes()) : "none");
    line("Flash", size(inspection.flash_bytes()) + " of weights and commands");
    line("NPU runs", fmt::format("{}, as {}{}", inspection.npu_runs(), inspection.payload_format(),
                                 inspection.separate_io_regions() ? " with separate I/O regions" : ""));
    line("Driver", fmt::format("needs architecture {} and config word {:#010x}", inspection.architecture_version(),
                               inspection.config_word()));
  }
  const v1::Target& target = inspection.target();
  if (inspection.has_target()) {
    line("System", fmt::format("{} at {:g} MHz", target.system_config(), target.core_clock_hz() / 1e6));
    line("Memory mode", target.memory_mode());
  }
  for (const v1::InspectedRegion& region : inspection.regions()) {
    line(fmt::format("Region {}", region.number()),
         fmt::format("{} in {}: {}", region.contents(), kMemoryNames[region.memory() - v1::MEMORY_KIND_SRAM],
                     size(region.size_bytes())));
  }
  if (inspection.has_cycles()) {
    line("NPU", fmt::format("{} cycles, {}: an estimate", FormatCount(inspection.cycles()),
                            FormatSeconds(inspection.time().npu_seconds())));
    if (!inspection.operators().empty()) {
      line("CPU", CpuTimeText(inspection.time(), target));
      line("Total", TotalTimeText(inspection.time()));
    }
  }
  std::vector<std::string> counts;
  for (const auto& [type, count] :
       std::map<std::string, int>(inspection.operators().begin(), inspection.operators().end())) {
    counts.push_back(fmt::format("{} {}", count, type));
  }
  line(inspection.has_target() ? "CPU operators" : "Operators",
       counts.empty() ? "none" : fmt::format("{}", fmt::join(counts, ", ")));
  if (!inspection.missing_kernels().empty())
    line("No kernel", fmt::format("{} (in TFLite Micro)", fmt::join(inspection.missing_kernels(), "; ")));
  if (!inspection.board().empty() && inspection.obstacles().empty()) {
    line("Board",
         fmt::format("it will run on {}{}", inspection.board(),
                     target.has_sram_size_bytes() ? "" : " if the arena fits; the board gives no size of SRAM"));
  }
  return text + inspection.disassembly();
}

}  // namespace carina::client
