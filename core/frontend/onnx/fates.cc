#include "core/frontend/onnx/fates.h"

#include <ranges>

#include "core/frontend/onnx/call.h"

namespace carina::onnx {
namespace {

void AddReader(std::optional<Fate>& fate, const Fate& with_reader) {
  if (!fate) fate = with_reader;
  if (fate->goal != with_reader.goal) fate->goal.reset();
  if (with_reader.dequantiser != nullptr) fate->dequantiser = with_reader.dequantiser;
  fate->ends_model = fate->ends_model || with_reader.ends_model;
}

}  // namespace

std::map<std::string, Fate> FatesOf(std::span<const Node> nodes, std::map<std::string, Fate> outputs,
                                    const std::function<Goal(const Node&)>& grid_of) {
  std::map<std::string, Fate> fates = std::move(outputs);
  const auto fate_of = [&](const std::string& name) {
    const auto found = fates.find(name);
    return found == fates.end() ? std::nullopt : std::optional(found->second);
  };
  for (const Node& node : std::views::reverse(nodes)) {
    if (node.type == "Shape" || node.type == "Size") continue;
    std::optional<Fate> of_results;
    for (const std::string& output : node.outputs) {
      if (const std::optional<Fate> fate = fate_of(output)) AddReader(of_results, *fate);
    }
    const Translator* translator = TranslatorOf(node);
    for (int k = 0; k < std::ssize(node.inputs); ++k) {
      if (node.inputs[k].empty()) continue;
      Fate here{.ends_model = of_results && of_results->ends_model};
      if (translator != nullptr && of_results && k < translator->commuting_inputs) here = *of_results;
      if (k == 0 && node.type == "QuantizeLinear") here = {grid_of(node), &node};
      if (k == 0 && node.type == "DequantizeLinear") here = {.dequantiser = &node};
      std::optional<Fate> fate = fate_of(node.inputs[k]);
      AddReader(fate, here);
      fates[node.inputs[k]] = fate.value();
    }
  }
  return fates;
}

}  // namespace carina::onnx
