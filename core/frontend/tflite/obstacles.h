#pragma once

// What keeps a TFLite operator on the CPU whatever its importer could do, and what the user could change about it.

#include <functional>
#include <string_view>
#include <vector>

#include "core/base/error.h"
#include "core/formats/tflite/model.h"

namespace carina {

inline constexpr std::string_view kQuantiseRemedy =
    "convert with full integer quantisation: a representative_dataset, and supported_ops = [TFLITE_BUILTINS_INT8]";

class Obstacles {
 public:
  // The application sees the inputs and outputs of the entry subgraph.
  Obstacles(const tflite::Subgraph& subgraph, bool is_entry);

  // Throws Unsupported if an operator has one. Otherwise it has an importer.
  void Check(int index) const;

 private:
  [[noreturn]] void RefuseFloats(const tflite::Operator& op) const;

  const tflite::Subgraph& subgraph_;
  bool is_entry_;
  std::vector<bool> is_output_;  // By tensor.
  bool is_quantised_;            // Some results have scales, and no layer computes in floating point.
};

// Of its inputs and outputs.
bool AnyOperand(const tflite::Subgraph& subgraph, const tflite::Operator& op,
                const std::function<bool(const tflite::Tensor&)>& holds);
bool UsesFloats(const tflite::Subgraph& subgraph, const tflite::Operator& op);
bool HasWeights(const tflite::Operator& op);
// Whether running it may change more than its results.
bool HasEffects(const tflite::Subgraph& subgraph, const tflite::Operator& op);

}  // namespace carina
