#pragma once

#include <string_view>

#include "core/formats/tflite/model.h"

namespace carina {

// An operator with its tensors. Nothing has checked that those of a CPU operator suit it, so one that is absent reads
// as a tensor without elements.
struct Operands {
  const tflite::Subgraph& graph;
  const tflite::Operator& op;

  const tflite::Tensor& input(size_t index) const { return At(op.inputs, index); }
  const tflite::Tensor& output(size_t index = 0) const { return At(op.outputs, index); }
  bool has_input(size_t index) const { return index < op.inputs.size() && op.inputs[index] != tflite::kOmitted; }

  // Whether the operator's name is one of `names`, which spaces separate.
  bool Is(std::string_view names) const {
    const std::string& name = op.name();
    for (size_t start = 0; start < names.size();) {
      const std::string_view word = names.substr(start, names.find(' ', start) - start);
      if (word == name) return true;
      start += word.size() + 1;
    }
    return false;
  }

 private:
  const tflite::Tensor& At(const std::vector<int>& tensors, size_t index) const {
    static const tflite::Tensor kAbsent{.shape = {0}};
    return index < tensors.size() && tensors[index] != tflite::kOmitted ? graph.tensors[tensors[index]] : kAbsent;
  }
};

}  // namespace carina
