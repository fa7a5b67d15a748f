#include "core/frontend/tosa/subgraphs.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/frontend/tosa/import.h"

namespace carina {
namespace {

// This also ends a block that calls itself.
constexpr size_t kMaxTosaSubgraphs = 256;

bool HasLoop(const tosa::Block& block) {
  return std::ranges::count(block.operators, "WHILE_LOOP", &tosa::Operator::type) != 0;
}

// Its two subgraphs are `first` and the next.
tflite::Operator CallOf(const tosa::Operator& op, int64_t first) {
  const bool is_loop = op.type == "WHILE_LOOP";
  tflite::Operator call{is_loop ? "WHILE" : "IF", op.inputs, op.outputs, {is_loop ? "WhileOptions" : "IfOptions"}};
  call.options.fields[is_loop ? "cond_subgraph_index" : "then_subgraph_index"] = first;
  call.options.fields[is_loop ? "body_subgraph_index" : "else_subgraph_index"] = first + 1;
  return call;
}

}  // namespace

std::vector<tflite::Subgraph> SplitIntoSubgraphs(tosa::Model& model) {
  if (std::ranges::none_of(model.blocks, HasLoop)) return {InterfaceOf(model.blocks[0])};
  std::vector<int> blocks = {0};
  std::vector<tflite::Subgraph> subgraphs;
  while (subgraphs.size() < blocks.size()) {
    const int number = blocks[subgraphs.size()];
    const tosa::Block& block = model.blocks[number];
    tflite::Subgraph& subgraph = subgraphs.emplace_back(InterfaceOf(block));
    const Graph graph = ImportTosa(model, number, {}).graph;
    for (const Operation& operation : graph.operations) {
      const auto* host = std::get_if<Host>(&operation.op);
      if (host == nullptr) continue;
      for (const tosa::Operator& op : std::span(block.operators).subspan(subgraph.operators.size()))
        subgraph.operators.push_back({op.type});
      const tosa::Operator& op = block.operators[host->source_operator];
      subgraph.operators[host->source_operator] = CallOf(op, std::ssize(blocks));
      blocks.insert(blocks.end(), op.attributes.blocks.begin(), op.attributes.blocks.end());
      if (blocks.size() > kMaxTosaSubgraphs) {
        throw InputError("the model's loops need more than {} blocks, or a block calls itself", kMaxTosaSubgraphs);
      }
    }
  }
  if (blocks.size() == 1) return subgraphs;

  std::vector<tosa::Block> copies;
  for (const int number : blocks) copies.push_back(model.blocks[number]);
  model.blocks.insert(model.blocks.begin(), copies.begin(), copies.end());
  for (tosa::Block& block : model.blocks) {
    for (tosa::Operator& op : block.operators) {
      for (int& callee : op.attributes.blocks) callee += static_cast<int>(copies.size());
    }
  }
  return subgraphs;
}

}  // namespace carina
