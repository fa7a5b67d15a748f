#include "core/driver/edges.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/emit/artifact/artifacts.h"

namespace carina {
namespace {

std::vector<EdgeReport> EdgeReportsOf(const Module::Function& function, const CompiledSubgraph& compiled,
                                      const std::vector<int>& tensors) {
  std::vector<EdgeReport> reports;
  for (const int index : tensors) {
    const DeclaredTensor tensor = CompiledTensor(function, compiled, index);
    reports.push_back({tensor.name, std::string(NameOf(tensor.type)), tensor.shape, tensor.scale(), tensor.zero_point(),
                       tensor.size_bytes()});
  }
  return reports;
}

class EdgeAdviser {
 public:
  EdgeAdviser(const Source& source, const CompiledSubgraph& compiled)
      : source_(source), function_(source.module().entry()), compiled_(compiled) {
    bool has_run = false;
    for (const auto& step : compiled.steps) {
      if (const auto* kept = std::get_if<KeptOperator>(&step)) {
        on_cpu_.push_back(kept->index);
        if (has_run) tail_.push_back(kept->index);
      } else if (!std::get<NpuRun>(step).outputs.empty()) {
        has_run = true;
        tail_.clear();
      }
    }
  }

  // Conversions of floats that the application could do without, or merge with work of its own.
  std::optional<std::string> OnFloatEdges(const Edges& edges) const {
    std::vector<std::string_view> flags;
    int64_t elements = 0;
    const auto consider = [&](std::string_view flag, EdgeType asked, std::string_view conversion, bool at_inputs) {
      const std::vector<int>& edge = at_inputs ? function_.inputs : function_.outputs;
      const std::set<int> tensors(edge.begin(), edge.end());
      const int64_t before = elements;
      for (const int index : on_cpu_) {
        const Module::Operator& op = function_.operators[index];
        const std::vector<int>& operands = at_inputs ? op.inputs : op.outputs;
        if (asked != EdgeType::kAsInModel || op.type != conversion || operands.size() != 1) continue;
        if (tensors.contains(operands[0]) && function_.tensors[operands[0]].type == ElementType::kFloat32)
          elements += function_.tensors[operands[0]].elements();
      }
      if (elements > before) flags.push_back(flag);
    };
    consider("--input-type quantised", edges.input_type, "QUANTIZE", true);
    consider("--output-type quantised", edges.output_type, "DEQUANTIZE", false);
    if (flags.empty()) return std::nullopt;
    return fmt::format("the CPU converts {} floats at the model's edges; with {} the application uses the integers",
                       elements, fmt::join(flags, " "));
  }

  // CPU operators after the NPU's last work, such as a detector's decoding.
  std::optional<std::string> OnTail() const {
    // The user could not name its tensors.
    if (source_.module().is_translated) return std::nullopt;
    const auto is_conversion = [&](int op) { return function_.operators[op].type == "DEQUANTIZE"; };
    const auto has_no_result = [&](int op) { return function_.operators[op].outputs.empty(); };
    if (std::ranges::all_of(tail_, is_conversion) || std::ranges::any_of(tail_, has_no_result)) return std::nullopt;
    std::set<int> seen, computed;
    for (const Module::Operator& op : function_.operators) computed.insert(op.outputs.begin(), op.outputs.end());
    std::vector<int> ends;
    const auto end_at = [&](int tensor) {
      if (computed.contains(tensor) && !compiled_.folded_tensors.contains(tensor) && seen.insert(tensor).second)
        ends.push_back(tensor);
    };
    for (const int op : tail_) {
      std::ranges::for_each(function_.operators[op].inputs, end_at);
      seen.insert(function_.operators[op].outputs.begin(), function_.operators[op].outputs.end());
    }
    std::ranges::for_each(function_.outputs, end_at);
    constexpr size_t kMaxEnds = 16;
    if (ends.empty() || ends.size() > kMaxEnds) return std::nullopt;
    std::vector<std::string> names;
    for (const int tensor : ends) names.push_back(ToType(tensor));
    const int chief = *std::ranges::find_if_not(tail_, is_conversion);
    return fmt::format(
        "the model ends in {} CPU operator{}, such as {}; --outputs {} leaves that work to the application",
        tail_.size(), tail_.size() == 1 ? "" : "s", source_.Describe(0, chief).type, fmt::join(names, ","));
  }

 private:
  // A tensor's name if that is short, its own and needs no quotes in a shell, and else its number.
  std::string ToType(int tensor) const {
    const std::string& name = function_.tensors[tensor].name;
    const auto is_plain = [](unsigned char letter) {
      return (letter < 128 && std::isalnum(letter) != 0) ||
             std::string_view("_./:").find(static_cast<char>(letter)) != std::string_view::npos;
    };
    const auto tensors_called = [&](const std::string& text) {
      return std::ranges::count(function_.tensors, text, &DeclaredTensor::name);
    };
    const bool suits = !name.empty() && name.size() <= 60 && std::ranges::all_of(name, is_plain);
    const std::string number = std::to_string(tensor);
    return (suits && tensors_called(name) == 1) || tensors_called(number) > 0 ? name : number;
  }

  const Source& source_;
  const Module::Function& function_;
  const CompiledSubgraph& compiled_;
  std::vector<int> on_cpu_, tail_;
};

}  // namespace

void AddEdges(const Source& source, const CompiledSubgraph& entry, const CompileOptions& options, Report& report) {
  const Module::Function& function = source.module().entry();
  report.inputs = EdgeReportsOf(function, entry, function.inputs);
  report.outputs = EdgeReportsOf(function, entry, function.outputs);
  const EdgeAdviser adviser(source, entry);
  for (const std::optional<std::string>& message : {adviser.OnTail(), adviser.OnFloatEdges(options.edges)}) {
    if (message) report.advice.push_back({*message});
  }
}

}  // namespace carina
