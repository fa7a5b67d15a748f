#pragma once

// A model's *edges* are the inputs and outputs that the application sees.

#include <cstdint>
#include <string>
#include <vector>

namespace carina {

enum class EdgeType : uint8_t {
  kAsInModel,
  kQuantised,  // For a float edge, the integer type behind it.
  kInt8,
  kUint8,
  kInt16,
  kFloat32,
};

// How the application holds an edge of rank 4. TFLite and TOSA models have them as NHWC, and ONNX models as NCHW.
enum class EdgeLayout : uint8_t { kAsInModel, kNhwc, kNchw };

// What the user wants changed about them.
struct Edges {
  // These concern real numbers, whether float or quantised. Indices and booleans keep their types.
  EdgeType input_type = EdgeType::kAsInModel, output_type = EdgeType::kAsInModel;
  // The tensors at which the model ends, by name or else by number. Empty for its own outputs.
  std::vector<std::string> outputs;

  bool operator==(const Edges&) const = default;
};

}  // namespace carina
