#pragma once

// What every importer takes and gives.

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/graph/ir/graph.h"
#include "core/report.h"

namespace carina {

// Why an operator cannot run on the NPU, and what the user could change.
struct Refusal {
  std::string reason, remedy;
};

struct ImportOptions {
  bool allow_inexact = false;
  std::vector<std::string> cpu_operator_types;  // As in "CONV_2D".
  // Operators that the back end could not lower, by index. They become Host, or for TOSA an InputError.
  std::map<int, Refusal> kept;
  bool force_symmetric_weights = false;  // Takes the zero points of signed constant weights as 0.
  // The standard is ONNX's floats, to within a step. So layers, products, sums and rescales round once, where TFLite
  // rounds twice. And a function of int16 data that is too irregular to be had exactly may be interpolated.
  bool follows_onnx = false;
};

inline constexpr std::string_view kSymmetricWeightsWarning =
    "the zero point of its weights is taken as 0, as the options ask, so its results may differ from the model's";

struct Imported {
  // Nothing in it is dead. Operators whose operands are all constant are folded, unless they are layers.
  Graph graph;
  std::vector<OperatorNote> inexact;
  std::vector<std::string> warnings, notes;
  // If a warning explains that the subgraph computes in floating point: the CPU operators that it covers, in order.
  std::vector<int> covered_by_warning;
};

}  // namespace carina
