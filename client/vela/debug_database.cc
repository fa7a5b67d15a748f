#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>
#include <map>

#include "client/display/xml.h"
#include "client/vela/reports.h"

namespace carina::vela {
namespace {

// A CSV cell that also cannot end the CDATA block around it.
std::string Quoted(std::string_view text) {
  std::string cell = boost::replace_all_copy(Printable(text), "\"", "\"\"");
  boost::replace_all(cell, "]]>", "]]]]><![CDATA[>");
  return '"' + cell + '"';
}

std::string XmlTable(std::string_view name, const std::string& columns, const std::string& rows) {
  return fmt::format("<table name=\"{}\"><![CDATA[\"{}\"\n{}]]></table>\n", name,
                     boost::replace_all_copy(columns, ",", "\",\""), rows);
}

// The kernel's width and height, then the result's width, height and depth.
std::string Geometry(const v1::Layer& layer) {
  return fmt::format("{},{},{}", layer.kernel_width(), layer.kernel_height(), fmt::join(ResultSize(layer), ","));
}

}  // namespace

std::string DebugDatabase(const Figures& figures, std::string_view source) {
  const v1::Report& report = figures.report;
  std::map<std::pair<int, int>, size_t> source_ids;
  std::string sources, optimised, queue, streams, perf, tensors;
  for (int id = 0; id < report.layers_size(); ++id) {
    const v1::Layer& layer = report.layers(id);
    const int index = layer.source_operators().empty() ? -1 : layer.source_operators(0);
    const auto [entry, is_new] = source_ids.try_emplace({layer.subgraph(), index}, source_ids.size());
    const size_t source_id = entry->second;
    const std::string operation = Quoted(OperatorName(layer.operation()));
    if (is_new)
      sources +=
          fmt::format("{},{},{},{}\n", source_id, Quoted(OperatorName(layer.source_type())), Geometry(layer), index);
    optimised += fmt::format("{},{},{},{}\n", id, source_id, operation, Geometry(layer));
    if (layer.on_npu()) queue += fmt::format("{},{},{},{}\n", layer.command_offset(), layer.run(), id, id);
    perf += fmt::format("{},{},{},{},{},{},{},{},{},{}\n", id, source_id, id, operation, Quoted(layer.name()),
                        layer.live_sram_bytes(), layer.cycles(), layer.compute_cycles(), layer.macs(),
                        fmt::join(figures.AccessCycles(layer), ","));
  }
  for (int run = 0; run < report.npu_runs(); ++run) streams += fmt::format("{}\n", run);
  for (int id = 0; id < report.buffers_size(); ++id) {
    const v1::Buffer& buffer = report.buffers(id);
    tensors +=
        fmt::format("{},{},{},{},{},\"{:#x}\",\"{:#x}\",\"{:#x}\",{},{}\n", id,
                    Quoted(figures.areas[buffer.in_sram() ? 0 : figures.arena_area].label), Quoted(buffer.purpose()),
                    buffer.first_layer(), buffer.last_layer(), buffer.offset(), buffer.offset() + buffer.size_bytes(),
                    buffer.size_bytes(), Quoted(buffer.layout()), Quoted(buffer.name()));
  }
  return fmt::format("<?xml version='1.0' encoding='UTF-8'?>\n<debug source=\"{}\">\n", client::XmlText(source)) +
         XmlTable("source", "id,operator,kernel_w,kernel_h,ofm_w,ofm_h,ofm_d,ext_key", sources) +
         XmlTable("optimised", "id,source_id,operator,kernel_w,kernel_h,ofm_w,ofm_h,ofm_d", optimised) +
         XmlTable("queue", "offset,cmdstream_id,optimised_id,scheduled_id", queue) +
         XmlTable("cmdstream", "id", streams) +
         XmlTable("perf",
                  "id,source_id,optimised_id,operator,name,staging_usage,op_cycles,npu_cycles,mac_count,Sram_ac,"
                  "Dram_ac,OnChipFlash_ac,OffChipFlash_ac",
                  perf) +
         XmlTable("tensors", "id,memory,usage,start_time,end_time,start_address,end_address,size,format,name",
                  tensors) +
         "</debug>\n";
}

}  // namespace carina::vela
