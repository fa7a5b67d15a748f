#include "core/formats/tosa/order.h"

#include <functional>
#include <queue>

#include "core/base/error.h"

namespace carina::tosa {
namespace {

void CheckDefinitions(const Block& block) {
  std::vector<bool> is_defined;
  for (const Tensor& tensor : block.tensors) is_defined.push_back(tensor.is_constant);
  const auto define = [&](const std::vector<int>& tensors) {
    for (const int tensor : tensors) {
      if (is_defined[tensor]) throw InputError("tensor '{}' is given a value twice", block.tensors[tensor].name);
      is_defined[tensor] = true;
    }
  };
  const auto use = [&](const std::vector<int>& tensors) {
    for (const int tensor : tensors) {
      if (!is_defined[tensor]) throw InputError("tensor '{}' is read, but never written", block.tensors[tensor].name);
    }
  };
  define(block.inputs);
  for (const Operator& op : block.operators) define(op.outputs);
  for (const Operator& op : block.operators) use(op.inputs);
  use(block.outputs);
}

}  // namespace

void SortOperators(Block& block) {
  CheckDefinitions(block);
  std::vector<bool> is_computed(block.tensors.size());
  for (const Operator& op : block.operators) {
    for (const int output : op.outputs) is_computed[output] = true;
  }
  std::vector<std::vector<size_t>> readers(block.tensors.size());
  std::vector<int> missing(block.operators.size());
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t index = 0; index < block.operators.size(); ++index) {
    for (const int input : block.operators[index].inputs) {
      if (!is_computed[input]) continue;
      readers[input].push_back(index);
      ++missing[index];
    }
    if (missing[index] == 0) ready.push(index);
  }
  std::vector<Operator> sorted;
  while (!ready.empty()) {
    sorted.push_back(std::move(block.operators[ready.top()]));
    ready.pop();
    for (const int output : sorted.back().outputs) {
      for (const size_t reader : readers[output]) {
        if (--missing[reader] == 0) ready.push(reader);
      }
    }
  }
  if (sorted.size() != block.operators.size()) throw InputError("the operators form a cycle");
  block.operators = std::move(sorted);
}

}  // namespace carina::tosa
