#pragma once

// Ending a model early, for any format whose functions list tensors and operators.

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "core/base/error.h"

namespace carina {

// The index of each tensor that the user names, by its name or else by its number. Throws InputError if there is none,
// or several.
std::vector<int> FindTensors(std::span<const std::string> wanted, const std::vector<std::string>& names);

// Which of a function's operators and tensors some results depend on.
template <typename Function>
class Dependencies {
 public:
  explicit Dependencies(const Function& function)
      : function_(function),
        producers_(function.tensors.size(), -1),
        needs_tensor_(function.tensors.size()),
        needs_operator_(function.operators.size()) {
    for (int op = 0; op < std::ssize(function.operators); ++op) {
      for (const int output : function.operators[op].outputs) producers_[output] = op;
    }
  }

  bool IsComputed(int tensor) const { return producers_[tensor] >= 0; }
  bool NeedsOperator(int op) const { return needs_operator_[op]; }

  // Each returns the operators that were not needed before.
  std::vector<int> RequireTensors(std::vector<int> tensors) {
    std::vector<int> added;
    while (!tensors.empty()) {
      const int tensor = tensors.back();
      tensors.pop_back();
      if (tensor < 0 || needs_tensor_[tensor]) continue;
      needs_tensor_[tensor] = true;
      const int op = producers_[tensor];
      if (op < 0 || needs_operator_[op]) continue;
      needs_operator_[op] = true;
      added.push_back(op);
      tensors.insert(tensors.end(), function_.operators[op].inputs.begin(), function_.operators[op].inputs.end());
    }
    return added;
  }
  std::vector<int> RequireOperator(int op) {
    if (needs_operator_[op]) return {};
    needs_operator_[op] = true;
    std::vector<int> added = RequireTensors(function_.operators[op].inputs);
    added.push_back(op);
    return added;
  }

  // Removes the other operators and inputs from the function that this was made for.
  void DropTheRest(Function& function) const {
    std::erase_if(function.inputs, [&](int input) { return !needs_tensor_[input]; });
    decltype(function.operators) kept;
    for (size_t op = 0; op < function.operators.size(); ++op) {
      if (needs_operator_[op]) kept.push_back(std::move(function.operators[op]));
    }
    function.operators = std::move(kept);
  }

 private:
  const Function& function_;
  std::vector<int> producers_;
  std::vector<bool> needs_tensor_, needs_operator_;
};

// Makes the tensors with these names a function's outputs. The result does not require anything yet.
template <typename Function>
Dependencies<Function> EndAt(Function& function, std::span<const std::string> outputs) {
  std::vector<std::string> names;
  for (const auto& tensor : function.tensors) names.push_back(tensor.name);
  function.outputs = FindTensors(outputs, names);
  Dependencies dependencies(function);
  for (const int output : function.outputs) {
    if (!dependencies.IsComputed(output))
      throw InputError("the model cannot end at '{}', since no operator computes it", names[output]);
  }
  return dependencies;
}

}  // namespace carina
