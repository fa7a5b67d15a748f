#include <fmt/format.h>

#include <algorithm>

#include "client/display/summary.h"
#include "client/display/table.h"
#include "client/display/terminal.h"
#include "client/vela/reports.h"
#include "proto/convert/text.h"

namespace carina::vela {
namespace {

constexpr double kKilo = 1 << 10, kMega = 1 << 20, kGiga = 1 << 30;

class Console {
 public:
  Console(const Figures& figures, const Arguments& arguments)
      : figures_(figures), report_(figures.report), arguments_(arguments), extras_(arguments.extras) {}

  std::string Text() && {
    AddWarnings();
    AddListings();
    AddTarget();
    for (const Area& area : figures_.areas) {
      if (area.used_bytes > 0) Measure(fmt::format("Total {} used", area.label), area.used_bytes, kKilo, "KiB");
    }
    text_ += '\n';
    AddOperators(false);
    AddOperators(true);
    text_ += '\n';
    for (const Area& area : figures_.areas) AddTraffic(area);
    if (extras_.weights) {
      Measure("Original Weights Size", report_.source_weight_bytes(), kKilo, "KiB");
      Measure("NPU Encoded Weights Size", report_.encoded_weight_bytes(), kKilo, "KiB");
      text_ += '\n';
    }
    Line("Neural network macs", std::to_string(report_.macs()), "MACs/batch");
    if (extras_.cycles) AddCycles();
    return std::move(text_);
  }

 private:
  // Values end in one column.
  void Line(std::string_view label, std::string_view value, std::string_view unit = "") {
    const int64_t width = std::max<int64_t>(52 - std::ssize(label), 0);
    text_ += fmt::format("{} {:>{}}{}{}\n", label, Printable(value), width, unit.empty() ? "" : " ", unit);
  }

  void Measure(std::string_view label, auto amount, double per_unit, std::string_view unit) {
    Line(label, fmt::format("{:.2f}", static_cast<double>(amount) / per_unit), unit);
  }

  void Warn(std::string_view message) { text_ += fmt::format("Warning: {}\n", Printable(message)); }

  // Gives a warning about one CPU operator Vela's form. The warnings come in the order of the operators.
  bool RestateForOperator(const std::string& warning) {
    const auto op = std::find_if(next_operator_, report_.cpu_operators().end(), [&](const v1::OperatorNote& note) {
      return warning.find(note.reason()) != std::string::npos &&
             warning.find("'" + note.name() + "'") != std::string::npos;
    });
    if (op == report_.cpu_operators().end()) return false;
    next_operator_ = op + 1;
    text_ +=
        fmt::format("\nWarning (supported operators) operator: {}, ofm: '{}'\nReason: {}\n", Printable(op->type()),
                    Printable(op->name()), Printable(op->reason() + (op->remedy().empty() ? "" : "; ") + op->remedy()));
    return true;
  }

  void AddWarnings() {
    const v1::Target& target = report_.target();
    for (const std::string& warning : arguments_.warnings) Warn(warning);
    if (arguments_.options.system_config().empty())
      Warn("No system configuration specified. Using a default of " + target.system_config() + ".");
    if (arguments_.options.memory_mode().empty())
      Warn("No memory mode specified. Using a default of " + target.memory_mode() + ".");
    for (const v1::Diagnostic& diagnostic : report_.diagnostics()) {
      if (diagnostic.severity() == v1::SEVERITY_WARNING && !RestateForOperator(diagnostic.message()))
        Warn(diagnostic.message());
    }
    // MLIA searches the output for this sentence.
    if (report_.sram_bytes() > figures_.arena_cache_bytes) {
      Warn(fmt::format("SRAM target for arena memory area exceeded. Target = {} Bytes, Actual = {} Bytes",
                       figures_.arena_cache_bytes, report_.sram_bytes()));
    }
  }

  void AddListings() {
    if (extras_.config) text_ += "\n" + ToJson(report_.target(), true);
    client::Table passes({"Pass", "Changes"}), buffers({">Offset", ">Bytes", ">First", ">Last", "Purpose", "Name"});
    for (const v1::Pass& pass : report_.passes()) passes.Add({pass.name(), pass.changes()});
    for (const v1::Buffer& buffer : report_.buffers()) {
      buffers.Add({std::to_string(buffer.offset()), std::to_string(buffer.size_bytes()),
                   std::to_string(buffer.first_layer()), std::to_string(buffer.last_layer()), buffer.purpose(),
                   buffer.name()});
    }
    if (extras_.passes) text_ += "\n" + passes.ToText();
    if (extras_.buffers) text_ += "\n" + buffers.ToText();
    if (extras_.layers) text_ += "\n" + client::LayerTableOf(report_);
  }

  void AddTarget() {
    text_ += fmt::format("\nNetwork summary for {}\n", Printable(figures_.network));
    Line("Accelerator configuration", figures_.accelerator);
    Line("System configuration", report_.target().system_config());
    Line("Memory mode", report_.target().memory_mode());
    Line("Accelerator clock", fmt::format("{:.0f}", report_.target().core_clock_hz() / 1e6), "MHz");
    for (const Area& area : figures_.areas) {
      if (area.traffic_bytes() == 0) continue;
      Measure(fmt::format("Design peak {} bandwidth", area.label), area.peak_bytes_per_second, kGiga, "GB/s");
    }
    text_ += '\n';
  }

  void AddOperators(bool on_npu) {
    const std::string_view where = on_npu ? "NPU" : "CPU";
    const auto count = std::ranges::count(report_.layers(), on_npu, &v1::Layer::on_npu);
    text_ += fmt::format("{} operators = {} ({:.1f}%)\n", where, count,
                         100 * static_cast<double>(count) / std::max(report_.layers_size(), 1));
    for (const v1::Layer& layer : report_.layers()) {
      if (!extras_.operators || layer.on_npu() != on_npu) continue;
      text_ += fmt::format("   {}: {} = {}", where, OperatorName(layer.operation()), Printable(layer.name()));
      text_ +=
          layer.output_shape().empty() ? "\n" : fmt::format(" (outputs [1, {}])\n", fmt::join(ResultSize(layer), ", "));
    }
  }

  void AddTraffic(const Area& area) {
    if (area.traffic_bytes() == 0) return;
    const auto label = [&](std::string_view kind) { return fmt::format("{:<7} {} bandwidth", kind, area.label); };
    Measure(label("Average"), static_cast<double>(area.traffic_bytes()) * figures_.inferences_per_second(), kGiga,
            "GB/s");
    Measure(label("Input"), area.traffic.feature_map_read_bytes(), kMega, "MB/batch");
    Measure(label("Weight"), area.traffic.weight_read_bytes() + area.traffic.weight_write_bytes(), kMega, "MB/batch");
    Measure(label("Output"), area.traffic.feature_map_write_bytes(), kMega, "MB/batch");
    Measure(label("Total"), area.traffic_bytes(), kMega, "MB/batch");
    Measure(fmt::format("{:<33} per input", label("Total")), area.traffic_bytes(), kMega,
            "MB/inference (batch size 1)");
    text_ += '\n';
  }

  void AddCycles() {
    text_ += fmt::format("\n{}\n\n", Printable(report_.note()));
    Measure("Network Tops/s", figures_.tera_operations_per_second(), 1, "Tops/s");
    text_ += '\n';
    Line("NPU cycles", std::to_string(figures_.compute_cycles), "cycles/batch");
    for (const Area& area : figures_.areas) {
      Line(fmt::format("{} Access cycles", area.label), std::to_string(area.traffic.cycles()), "cycles/batch");
    }
    Line("Total cycles", std::to_string(report_.cycles()), "cycles/batch");
    text_ += fmt::format("\nBatch Inference time {:20.2f} ms, {:7.2f} inferences/s (batch size 1)\n",
                         1000 * report_.latency_seconds(), figures_.inferences_per_second());
  }

  const Figures& figures_;
  const v1::Report& report_;
  const Arguments& arguments_;
  const Extras& extras_;
  google::protobuf::RepeatedPtrField<v1::OperatorNote>::const_iterator next_operator_ = report_.cpu_operators().begin();
  std::string text_;
};

}  // namespace

std::string ConsoleText(const Figures& figures, const Arguments& arguments) {
  return Console(figures, arguments).Text();
}

}  // namespace carina::vela
