#pragma once

// The way into the front end: a model's file, and the graph of each of its subgraphs.

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/base/bytes.h"
#include "core/ir/graph.h"
#include "core/report.h"
#include "core/tflite/model.h"

namespace carina {

namespace tosa {
struct Model;
}

// Why an operator cannot run on the NPU, and what the user could change.
struct Refusal {
  std::string reason, remedy;
};

struct ImportOptions {
  bool allow_inexact = false;
  std::vector<std::string> cpu_operator_types;  // As in "CONV_2D".
  // Operators that the back end could not lower, by index. They become Host, or for TOSA an InputError.
  std::map<int, Refusal> kept;
};

struct Imported {
  // Nothing in it is dead. Operators whose operands are all constant are folded, unless they are layers.
  Graph graph;
  std::vector<OperatorNote> inexact;
  std::vector<std::string> warnings;
  // If a warning explains that the subgraph computes in floating point: the CPU operators that it covers.
  std::vector<int> covered_by_warning;
};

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
  std::shared_ptr<const tosa::Model> tosa_;
};

// The type that a tensor has in the graph.
TensorType GraphTypeOf(const tflite::Tensor& tensor);

}  // namespace carina
