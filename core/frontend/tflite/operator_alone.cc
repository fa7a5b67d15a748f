#include "core/frontend/tflite/operator_alone.h"

#include <map>

#include "core/frontend/tflite/import.h"
#include "core/frontend/tflite/node.h"

namespace carina {

Graph ImportAlone(std::span<const DeclaredTensor> tensors, const tflite::Operator& op,
                  std::span<const Tensor> operands) {
  tflite::Subgraph alone{.operators = {op}};
  tflite::Operator& renumbered = alone.operators.front();
  std::map<int, int> numbers;
  std::vector<int> originals;
  for (std::vector<int>* list : {&renumbered.inputs, &renumbered.outputs, &renumbered.intermediates}) {
    for (int& tensor : *list) {
      if (tensor == tflite::kOmitted) continue;
      if (numbers.try_emplace(tensor, originals.size()).second) {
        originals.push_back(tensor);
        alone.tensors.push_back(tensors[tensor]);
      }
      tensor = numbers[tensor];
    }
  }
  alone.outputs = renumbered.outputs;
  for (size_t k = 0; k < operands.size(); ++k) {
    if (operands[k].bytes().empty()) continue;
    tflite::Tensor& tensor = alone.tensors[renumbered.inputs[k]];
    if (!tensor.is_constant() && !tensor.is_variable) tensor.data = operands[k].bytes();
  }
  const TfliteImporter* importer = FindTfliteImporter(op.type);
  for (tflite::Tensor& tensor : alone.tensors) {
    tensor.shape_signature.clear();
    if (importer != nullptr && importer->only_moves && tensor.type == tflite::ElementType::kFloat32)
      tensor.type = tflite::ElementType::kInt32;
  }
  Graph graph = ImportTflite(alone, 0, {}).graph;
  for (Variable& variable : graph.variables) variable.tensor = originals[variable.tensor];
  return graph;
}

}  // namespace carina
