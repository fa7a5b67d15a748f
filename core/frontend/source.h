#pragma once

// The way into the front end: a model's file, and the graph of each of its subgraphs.

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/base/bytes.h"
#include "core/formats/tflite/model.h"
#include "core/frontend/common/imported.h"
#include "core/frontend/tflite/shapes.h"

namespace carina {

namespace tosa {
struct Model;
}

// A verified TFLite or TOSA file. It and its graphs borrow the file's bytes, which must be aligned to 8. Thread-safe.
class Source {
 public:
  // Throws an InputError that says what the file is, or what is wrong with it.
  explicit Source(ByteView file, int64_t max_operators = INT32_MAX);

  // Whether operators can stay on the CPU. TOSA's cannot.
  bool has_cpu() const { return tosa_ == nullptr; }
  // The model. Of a TOSA file it has the entry block's tensors, inputs and outputs, and no operators.
  const tflite::Model& model() const { return model_; }

  int subgraph_count() const { return static_cast<int>(model_.subgraphs.size()); }
  int operator_count(int subgraph) const;
  // All but the reason and the remedy.
  OperatorNote Describe(int subgraph, int op) const;
  std::string TensorName(int subgraph, int tensor) const;
  // The subgraphs that a subgraph's operators call, each once. Calls form no cycle.
  std::vector<int> Callees(int subgraph) const;

  // Throws InputError if an operator's operands do not suit it.
  Imported Import(int subgraph, const ImportOptions& options = {}) const;

  // What a variable holds before the first inference.
  Tensor InitialContents(int subgraph, int tensor) const;

 private:
  tflite::Model model_;
  std::vector<ShapeFindings> findings_;
  std::shared_ptr<const tosa::Model> tosa_;
};

}  // namespace carina
