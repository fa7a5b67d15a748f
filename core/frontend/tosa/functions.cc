#include "core/frontend/tosa/functions.h"

#include <algorithm>
#include <utility>

#include "core/base/error.h"
#include "core/frontend/tosa/import.h"

namespace carina {
namespace {

// This also ends a block that calls itself.
constexpr size_t kMaxFunctions = 256;

bool HasLoop(const tosa::Block& block) {
  return std::ranges::count(block.operators, "WHILE_LOOP", &tosa::Operator::type) != 0;
}

Module::Function FunctionOf(const tosa::Block& block) {
  using enum ElementType;
  constexpr ElementType kTypes[] = {kBool, kInt4, kInt8, kInt16, kInt32, kInt64, kInt64};
  Module::Function function{.name = "main", .inputs = block.inputs, .outputs = block.outputs};
  for (const tosa::Tensor& tensor : block.tensors) {
    function.tensors.push_back(
        {.name = tensor.name, .type = kTypes[static_cast<int>(tensor.type)], .shape = tensor.shape});
  }
  for (const std::vector<int>& side : {block.inputs, block.outputs}) {
    for (const int index : side) {
      const tosa::Tensor& tensor = block.tensors[index];
      if (tensor.type == tosa::Type::kInt4 || tensor.type >= tosa::Type::kInt48) {
        throw InputError("tensor '{}' is {}, which cannot be an input or output of the NPU", tensor.name,
                         NameOf(tensor.type));
      }
    }
  }
  for (const tosa::Operator& op : block.operators) function.operators.push_back({op.type, op.inputs, op.outputs});
  return function;
}

// An application reads its outputs elsewhere than it writes its inputs, so a tensor that is both needs a copy.
void CopyInputsThatAreOutputs(tosa::Block& block) {
  std::vector<bool> is_input(block.tensors.size());
  for (const int input : block.inputs) is_input[input] = true;
  for (int& output : block.outputs) {
    if (!is_input[output]) continue;
    const int input = std::exchange(output, static_cast<int>(block.tensors.size()));
    block.tensors.push_back(block.tensors[input]);
    block.operators.push_back({.type = "IDENTITY", .inputs = {input}, .outputs = {output}});
  }
}

}  // namespace

std::vector<Module::Function> SplitIntoFunctions(tosa::Model& model) {
  CopyInputsThatAreOutputs(model.blocks[0]);
  if (std::ranges::none_of(model.blocks, HasLoop)) return {FunctionOf(model.blocks[0])};
  std::vector<int> blocks = {0};
  std::vector<Module::Function> functions;
  while (functions.size() < blocks.size()) {
    const int number = blocks[functions.size()];
    const tosa::Block& block = model.blocks[number];
    Module::Function& function = functions.emplace_back(FunctionOf(block));
    const Graph graph = ImportTosa(model, number, {}).graph;
    for (const Operation& operation : graph.operations) {
      const auto* host = std::get_if<Host>(&operation.op);
      if (host == nullptr) continue;
      const tosa::Operator& op = block.operators[host->source_operator];
      Module::Operator& call = function.operators[host->source_operator];
      const auto first = static_cast<int>(blocks.size());
      if (op.type == "WHILE_LOOP") {
        call.loop = {first, first + 1};
      } else {
        call.choice = {first, first + 1};
      }
      blocks.insert(blocks.end(), op.attributes.blocks.begin(), op.attributes.blocks.end());
      if (blocks.size() > kMaxFunctions) {
        throw InputError("the model's loops need more than {} blocks, or a block calls itself", kMaxFunctions);
      }
    }
  }
  if (blocks.size() == 1) return functions;

  std::vector<tosa::Block> copies;
  for (const int number : blocks) copies.push_back(model.blocks[number]);
  model.blocks.insert(model.blocks.begin(), copies.begin(), copies.end());
  for (tosa::Block& block : model.blocks) {
    for (tosa::Operator& op : block.operators) {
      for (int& callee : op.attributes.blocks) callee += static_cast<int>(copies.size());
    }
  }
  return functions;
}

}  // namespace carina
